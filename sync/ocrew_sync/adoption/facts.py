"""A configuration as a set of facts, each one value at one place, so that the crew's can be taken out."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from ocrew_sync.documents.nodes import Path
from ocrew_sync.merging.values import MISSING, depth_in_permission


def fact(path: Path, value: Any) -> str:
    """`bash: allow` is short for `bash: {"*": allow}`, so both are the same fact."""
    depth = depth_in_permission(path)
    if isinstance(value, str) and depth in (0, 1):
        path += ("*",) * (2 - depth)
    return json.dumps([*path, value], sort_keys=True)


def facts_of(value: Any, path: Path = ()) -> Iterator[str]:
    if not value or _is_indivisible(value, path):
        yield fact(path, value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from facts_of(item, (*path, key))
    else:
        yield from (fact(path, [item]) for item in value)


def without(value: Any, crews: Collection[str], had: Collection[str], path: Path = ()) -> Any:
    """The value less the crew's facts, or MISSING if nothing is left. Facts that the owner `had` stay."""

    def goes(one: str) -> bool:
        return one in crews and one not in had

    if not value or _is_indivisible(value, path):
        return MISSING if goes(fact(path, value)) else value
    rest: Any
    if isinstance(value, dict):
        parts = {key: without(item, crews, had, (*path, key)) for key, item in value.items()}
        rest = {key: item for key, item in parts.items() if item is not MISSING}
        if len(value) > 1 and list(rest) == ["*"] and depth_in_permission(path) in (0, 1):
            return rest["*"] if isinstance(rest["*"], str) else rest
    else:
        rest = [item for item in value if not goes(fact(path, [item]))]
    return rest if rest or fact(path, rest) in had else MISSING


def _is_indivisible(value: Any, path: Path) -> bool:
    """Half of an MCP server would be of no use."""
    return not isinstance(value, dict | list) or (len(path) == 2 and path[0] == "mcp")
