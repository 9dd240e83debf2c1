"""Hold the crew to the denies that the repository already had."""

from pathlib import Path
from typing import Any

from ocrew_guard.rules.evaluation import Rule, decide, for_tool
from ocrew_guard.rules.wildcard import contains
from ocrew_sync.merging.incoming import find_leak
from ocrew_sync.merging.result import Note
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import as_block, flatten, witnesses
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.layout import agent_name

CARRIED_TOOLS = ("read", "edit", "bash")
MOST_LISTED = 10


def carry_denies(draft: Draft, shared: list[Rule]) -> None:
    """An agent's allow beats a project-wide deny, so the crew's files repeat the owner's, as hand edits."""
    owners = {tool: Neighbours(for_tool(shared, tool)) for tool in CARRIED_TOOLS}
    # For each deny, the owner's rules that can match the same calls.
    denies = {rule: owners[rule.tool].near(rule.pattern) for rule in shared if _is_carried(rule)}
    carried: set[Rule] = set()
    for change in list(draft.changes.values()):
        is_new_role = change.before is None and agent_name(change.path)
        if not is_new_role or (document := draft.document(change.path)) is None:
            continue
        role = RoleRules(document.value["permission"])
        for deny, overlapping in denies.items():
            if role.add_deny(deny, overlapping):
                carried.add(deny)
        draft.write_value(document, {**document.value, "permission": role.permission})

    not_carried = []
    for rule in shared:
        if rule.action != "allow" and rule.tool != "*" and not _is_carried(rule):
            not_carried.append(f"{rule.tool} `{rule.pattern}` {rule.action}")
    if not_carried:
        limits = _listed(not_carried)
        cause = f"a role's own rules outrank your project-wide {limits}; bind the crew with house_rules"
        draft.notes.append(Note(".opencode/agents", cause))
    if carried:
        patterns = _listed([f"`{deny.pattern}`" for deny in denies if deny in carried])
        cause = f"the crew keeps to your project-wide denies: {patterns}"
        draft.notes.append(Note(".opencode/agents", cause))


class RoleRules:
    def __init__(self, permission: dict[str, Any]) -> None:
        self.permission = dict(permission)
        self.from_template = Neighbours(flatten(permission))
        self.copied: set[str] = set()

    def add_deny(self, deny: Rule, owners: list[Rule]) -> bool:
        """False if the role needs none, as it allows nothing that the deny covers."""
        crews = self.from_template.near(deny.pattern)
        if not find_leak(deny, owners, crews):
            return False
        block = self.block_of(deny.tool)
        for rule in crews:
            # The deny would leave such a rule without effect, and `ocrew check` would report it.
            if rule.tool == deny.tool and rule.action != "deny" and contains(deny.pattern, rule.pattern):
                block.pop(rule.pattern, None)
        added = {portable(deny.pattern): "deny"} | dict.fromkeys(_exceptions(deny, owners, crews), "allow")
        for pattern, action in added.items():
            block.pop(pattern, None)
            block[pattern] = action
        return True

    def block_of(self, tool: str) -> dict[str, Any]:
        """A copy that may be changed, since parsed values are shared."""
        if tool not in self.copied:
            self.copied.add(tool)
            self.permission[tool] = dict(as_block(self.permission.get(tool)))
        block: dict[str, Any] = self.permission[tool]
        return block


def portable(pattern: str) -> str:
    """Loading expands `~` to this person's home folder, which must not be written into a shared file."""
    if pattern.startswith("/"):
        return pattern.replace(f"{Path.home()}/", "~/", 1)
    return pattern


def _exceptions(deny: Rule, owners: list[Rule], crews: list[Rule]) -> list[str]:
    """Those of the owner's exceptions to a deny that the role had anyway."""
    patterns = []
    own = for_tool(crews, deny.tool)
    for rule in for_tool(owners[owners.index(deny) :], deny.tool):
        if rule.action != "allow" or not contains(deny.pattern, rule.pattern):
            continue
        winners = [decide(own, deny.tool, text) for text in witnesses(rule.pattern, own)]
        is_same_rule = Rule(deny.tool, rule.pattern, "allow") in own
        if is_same_rule or all(winner and winner.action == "allow" for winner in winners):
            patterns.append(rule.pattern)
    return patterns


def _is_carried(rule: Rule) -> bool:
    return rule.action == "deny" and rule.pattern != "*" and rule.tool in CARRIED_TOOLS


def _listed(texts: list[str]) -> str:
    shown = ", ".join(texts[:MOST_LISTED])
    if len(texts) > MOST_LISTED:
        shown += f" and {len(texts) - MOST_LISTED} more"
    return shown
