"""A configuration as a set of facts, so that the crew's part can be taken out of it.

A fact is a path of keys followed by its value, written as JSON: `["permission", "bash", "rm *", "deny"]`.
Each item of a list is a fact of its own.
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

from ocrew_sync.documents.nodes import KeyPath
from ocrew_sync.merging.values import MISSING, depth_in_permission


def fact(path: KeyPath, value: Any) -> str:
    """`bash: allow` is short for `bash: {"*": allow}`, so both are the same fact."""
    depth = depth_in_permission(path)
    if isinstance(value, str) and depth in (0, 1):
        path += ("*",) * (2 - depth)
    return json.dumps([*path, value], sort_keys=True)


def facts_of(value: Any, path: KeyPath = ()) -> Iterator[str]:
    if not value or _is_indivisible(value, path):
        yield fact(path, value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from facts_of(item, (*path, key))
    else:
        for item in value:
            yield fact(path, [item])


def without(value: Any, crews: Collection[str], had: Collection[str], path: KeyPath = ()) -> Any:
    """The value less the crew's facts, or MISSING if nothing is left. Facts that the owner `had` stay."""

    def is_only_crews(part: Any) -> bool:
        one = fact(path, part)
        return one in crews and one not in had

    if not value or _is_indivisible(value, path):
        return MISSING if is_only_crews(value) else value
    rest: Any
    if isinstance(value, dict):
        rest = {}
        for key, item in value.items():
            kept = without(item, crews, had, (*path, key))
            if kept is not MISSING:
                rest[key] = kept
        # Adoption had to expand `bash: ask` into a map to add to it. This gives the short form back.
        was_expanded = len(value) > 1 and list(rest) == ["*"] and depth_in_permission(path) in (0, 1)
        if was_expanded and isinstance(rest["*"], str):
            return rest["*"]
    else:
        rest = [item for item in value if not is_only_crews([item])]
    if rest or fact(path, rest) in had:
        return rest
    return MISSING


def _is_indivisible(value: Any, path: KeyPath) -> bool:
    """Half of an MCP server would be of no use."""
    return not isinstance(value, dict | list) or (len(path) == 2 and path[0] == "mcp")
