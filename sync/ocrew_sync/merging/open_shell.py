"""Carry an owner's hand edits from a shell that lists what is allowed to one that lists what is denied.

In a list of allows, an owner closes a command by deleting its line. A merge by key would take that line
for one that both sides removed, and the new `"*": allow` would open the command again.
"""

from functools import cache
from typing import Any, NamedTuple

from ocrew_guard.rules.rulebook import OUTSIDE
from ocrew_guard.rules.wildcard import contains, overlap
from ocrew_sync.documents.nodes import KeyPath, same, value_at, with_value
from ocrew_sync.merging.incoming import Block
from ocrew_sync.permissions.rules import as_block, permission_paths
from ocrew_sync.rendering.source import builtin_source
from ocrew_sync.rendering.template import Template


class Carried(NamedTuple):
    """The baseline and the owner's value, as if the owner had made their edits to the open shell."""

    base: dict[str, Any]
    mine: dict[str, Any]
    notes: list[str]


def carry_over(base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any]) -> Carried:
    carried = Carried(base, mine, [])
    for path in permission_paths(theirs):
        old, own, new = (as_block(value_at(side, path)) for side in (base, mine, theirs))
        if old and OUTSIDE not in old and OUTSIDE in new and "*" in as_block(own.get(OUTSIDE)):
            # The owner has already said what holds outside the project, so the template's allow is no news.
            carried = carried._replace(base=with_value(carried.base, (*path, OUTSIDE), "allow"))
        if _is_list_of_allows(as_block(old.get("bash"))) and as_block(new.get("bash")).get("*") == "allow":
            carried = _carry_shell(carried, path, old, own, as_block(new["bash"]))
    return carried


def _is_list_of_allows(block: Block) -> bool:
    return "*" not in block and "allow" in block.values()


def _carry_shell(carried: Carried, path: KeyPath, old: Block, own: Block, new_shell: Block) -> Carried:
    old_shell, own_shell = as_block(old["bash"]), as_block(own.get("bash"))
    has_own_default = "*" in own_shell or own.get("*") != old.get("*")
    if same(old_shell, own_shell) and not has_own_default:
        return carried
    # House rules that arrive in the same sync are left out here, so that the merge places them as usual.
    opened = {}
    for pattern, action in new_shell.items():
        if old_shell.get(pattern) == action or (pattern, action) in _template_rules():
            opened[pattern] = action
    base = with_value(carried.base, (*path, "bash"), opened)
    deleted = _deleted_allows(old_shell, own_shell)
    mostly_deleted = 2 * len(deleted) > list(old_shell.values()).count("allow")
    if not own_shell:
        return carried._replace(base=base)
    if has_own_default or mostly_deleted:
        note = "keeps your own rules for `bash`; the template now allows all commands but a few"
        return Carried(base, carried.mine, [*carried.notes, note])
    notes = [f"`{pattern}`, whose allow you had deleted, is now a deny" for pattern in deleted]
    mine = with_value(carried.mine, (*path, "bash"), _edited_anew(old_shell, own_shell, opened, deleted))
    return Carried(base, mine, carried.notes + notes)


@cache
def _template_rules() -> set[tuple[str, str]]:
    """The pattern and action of each shell rule that the built-in template gives any role."""
    crew = Template(builtin_source()).crew()
    groups = [group for group in crew["rules"].values() if group["tool"] == "bash"]
    rules = set()
    for group in groups + crew["protections"]["bash"]:
        for pattern in group["patterns"]:
            rules.add((pattern, group["action"]))
    return rules


def _deleted_allows(old: Block, own: Block) -> list[str]:
    """The allows that the owner deleted, except those that a wider allow still covers."""
    remaining = [pattern for pattern, action in own.items() if action == "allow"]
    deleted = [pattern for pattern, action in old.items() if action == "allow" and pattern not in own]
    return [pattern for pattern in deleted if not any(contains(wider, pattern) for wider in remaining)]


def _edited_anew(old: Block, own: Block, opened: Block, deleted: list[str]) -> Block:
    """The open shell, and after it the owner's rules, which therefore outrank the new denies."""
    edits: Block = dict.fromkeys(deleted, "deny")
    for pattern, action in own.items():
        if old.get(pattern) != action or _overrides_an_edit(pattern, action, edits):
            edits[pattern] = action
    lifted = [pattern for pattern, action in old.items() if action == "deny" and pattern not in own]
    block = {}
    for pattern, action in opened.items():
        is_lifted = action == "deny" and any(contains(deny, pattern) for deny in lifted)
        if pattern not in edits and (pattern in own or not is_lifted):
            block[pattern] = action
    return block | edits


def _overrides_an_edit(pattern: str, action: str, edits: Block) -> bool:
    """Whether a rule of the old template followed one of the owner's and overrode it, as it must go on doing.

    An allow that covers all of an owner's deny does not count. The owner meant that deny, and misplaced it.
    """
    for edited, edited_action in edits.items():
        is_misplaced = action == "allow" and contains(pattern, edited)
        if edited_action != action and not is_misplaced and overlap(pattern, edited) is not None:
            return True
    return False
