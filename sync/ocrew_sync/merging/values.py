"""Merge parsed values by key, with the order of keys as data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ocrew_sync.documents.members import members
from ocrew_sync.documents.nodes import KeyPath, same
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.ordering import merged_order
from ocrew_sync.merging.result import Clash, Side
from ocrew_sync.permissions.rules import as_block

# Stands for the value of a key that a side does not have.
MISSING: Any = object()
# The words of a command are a list of texts too, but they must not be merged one by one.
COMMAND_KEYS = frozenset({"command", "cmd", "args", "arguments", "argv", "entrypoint"})


def depth_in_permission(path: KeyPath) -> int | None:
    """0 for a `permission` value, 1 for a tool in it, 2 for a rule; None elsewhere."""
    if path[:1] == ("agent",):
        path = path[2:]
    return len(path) - 1 if path[:1] == ("permission",) else None


def only_repeats_the_default(block: dict[str, Any]) -> bool:
    """Whether this is a block of house denies for a tool that the role does not have anyway.

    The template ends such a block with `"*": deny`, which is the role's default and so no new deny.
    """
    return len(block) > 1 and "*" in block and all(action == "deny" for action in block.values())


class MergedValue(NamedTuple):
    """Either may be MISSING."""

    value: Any
    next_base: Any


class ValueMerge:
    def __init__(self, prefer: Side | None) -> None:
        self.prefer = prefer
        self.clashes: list[Clash] = []

    def merge(self, base: Any, mine: Any, theirs: Any, path: KeyPath = ()) -> MergedValue:
        if same(base, theirs) or same(mine, theirs):
            return MergedValue(mine, theirs)
        if same(base, mine):
            return MergedValue(theirs, theirs)
        depth = depth_in_permission(path)
        if mine is MISSING and (depth is not None or isinstance(theirs, dict)):
            # What the owner took out stays out. A deny that must win is put back by the proof.
            return MergedValue(mine, theirs)
        if depth in (1, 2) and mine == "deny" and theirs is MISSING:
            # Both sides took the same access away.
            return MergedValue(mine, theirs)
        if depth in (0, 1) and any(isinstance(side, dict) for side in (base, mine, theirs)):
            return self.merge_blocks(base, mine, theirs, path)
        if isinstance(mine, dict) and isinstance(theirs, dict):
            return self.merge_maps(base if isinstance(base, dict) else {}, mine, theirs, path)
        if is_set(mine) and is_set(theirs) and COMMAND_KEYS.isdisjoint(path[-1:]):
            old = members(base) if isinstance(base, list) else {}
            merged = self.merge_maps(old, members(mine), members(theirs), path)
            return MergedValue(list(merged.value.values()), theirs)
        if self.prefer is None:
            self.clashes.append(Clash(path, subject_of(path), _shown(mine), _shown(theirs)))
            return MergedValue(mine, base)
        return MergedValue(mine if self.prefer == "mine" else theirs, theirs)

    def merge_blocks(self, base: Any, mine: Any, theirs: Any, path: KeyPath) -> MergedValue:
        """Merge rules, where each side may be a map or a lone action."""
        if mine == "deny":
            return MergedValue(mine, theirs)
        old, own, new = dict(as_block(base)), as_block(mine), as_block(theirs)
        if base is MISSING and only_repeats_the_default(new):
            old = {"*": "deny"}
        elif theirs is MISSING and only_repeats_the_default(old) and own.get("*", "deny") != "deny":
            del old["*"]
        merged, next_base = self.merge_maps(old, own, new, path)
        if same(next_base, new):
            next_base = theirs
        if isinstance(mine, str) and list(merged) == ["*"]:
            return MergedValue(merged["*"], next_base)
        return MergedValue(merged or MISSING, next_base)

    def merge_maps(
        self, base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any], path: KeyPath
    ) -> MergedValue:
        values, next_base = {}, {}
        for key in theirs | base | mine:
            old, own, new = base.get(key, MISSING), mine.get(key, MISSING), theirs.get(key, MISSING)
            merged = self.merge(old, own, new, (*path, key))
            if merged.value is not MISSING:
                values[key] = merged.value
            if merged.next_base is not MISSING:
                next_base[key] = merged.next_base
        ordered = {key: values[key] for key in merged_order(base, mine, theirs, values)}
        return MergedValue(ordered, next_base)


def is_set(value: Any) -> bool:
    """A list of texts merges item by item, unless an option such as `--port` shows it to be a command."""
    return isinstance(value, list) and all(isinstance(item, str) and item[:1] != "-" for item in value)


def subject_of(path: Sequence[str]) -> str:
    return ".".join(map(yaml_text, path))


def _shown(value: Any) -> str:
    return "(removed)" if value is MISSING else yaml_text(value)
