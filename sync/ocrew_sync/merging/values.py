"""Merge parsed values by key, with the order of keys as data."""

from collections.abc import Sequence
from typing import Any

from ocrew_sync.documents.members import members
from ocrew_sync.documents.nodes import Path, same
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.ordering import merged_order
from ocrew_sync.merging.result import Clash, Side
from ocrew_sync.permissions.rules import as_block

MISSING: Any = object()


def depth_in_permission(path: Path) -> int | None:
    """0 for a `permission` value, 1 for a tool in it, 2 for a rule; None elsewhere."""
    if path[:1] == ("agent",):
        path = path[2:]
    return len(path) - 1 if path[:1] == ("permission",) else None


def only_repeats_the_default(block: dict[str, Any]) -> bool:
    """House denies for a tool that the role never had end in `"*": deny`, which says nothing new."""
    return len(block) > 1 and "*" in block and all(action == "deny" for action in block.values())


class ValueMerge:
    def __init__(self, prefer: Side | None) -> None:
        self.prefer = prefer
        self.clashes: list[Clash] = []

    def merge(self, base: Any, mine: Any, theirs: Any, path: Path = ()) -> tuple[Any, Any]:
        """The merged value and the next base; either may be MISSING."""
        if same(base, theirs) or same(mine, theirs):
            return mine, theirs
        if same(base, mine):
            return theirs, theirs
        depth = depth_in_permission(path)
        sides = (base, mine, theirs)
        if mine is MISSING and (depth is not None or isinstance(theirs, dict)):
            # What the owner took out stays out. A deny that must win is put back by the rule check.
            return mine, theirs
        if depth in (1, 2) and mine == "deny" and theirs is MISSING:
            # Both sides took the same access away.
            return mine, theirs
        if depth in (0, 1) and any(isinstance(side, dict) for side in sides):
            if mine == "deny":
                return mine, theirs
            return self.merge_blocks(base, mine, theirs, path)
        if all(isinstance(side, dict) for side in (mine, theirs)):
            return self.merge_maps(base if isinstance(base, dict) else {}, mine, theirs, path)
        if all(map(is_set, (mine, theirs))) and path[-1:] != ("command",):
            old = members(base) if isinstance(base, list) else {}
            return list(self.merge_maps(old, members(mine), members(theirs), path)[0].values()), theirs
        if self.prefer is None:
            self.clashes.append(Clash(path, subject_of(path), _shown(mine), _shown(theirs)))
            return mine, base
        chosen = mine if self.prefer == "mine" else theirs
        return chosen, theirs

    def merge_blocks(self, base: Any, mine: Any, theirs: Any, path: Path) -> tuple[Any, Any]:
        old, own, new = (dict(as_block(side)) for side in (base, mine, theirs))
        if base is MISSING and only_repeats_the_default(new):
            old = {"*": "deny"}
        elif theirs is MISSING and only_repeats_the_default(old) and own.get("*", "deny") != "deny":
            del old["*"]
        merged, next_base = self.merge_maps(old, own, new, path)
        held = theirs if same(next_base, new) else next_base
        if isinstance(mine, str) and list(merged) == ["*"]:
            return merged["*"], held
        return merged or MISSING, held

    def merge_maps(
        self, base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any], path: Path
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        values, next_base = {}, {}
        for key in theirs | base | mine:
            value, held = self.merge(
                base.get(key, MISSING), mine.get(key, MISSING), theirs.get(key, MISSING), (*path, key)
            )
            if value is not MISSING:
                values[key] = value
            if held is not MISSING:
                next_base[key] = held
        return {key: values[key] for key in merged_order(base, mine, theirs, values)}, next_base


def is_set(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def subject_of(path: Sequence[str]) -> str:
    return ".".join(map(yaml_text, path))


def _shown(value: Any) -> str:
    return "(removed)" if value is MISSING else yaml_text(value)
