"""The values that each OpenCode line accepts in an agent and in a config's permissions."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS

THEME_COLORS = ("primary", "secondary", "accent", "success", "warning", "error", "info")
ONE_ACTION_ONLY = {
    1: ("todowrite", "question", "webfetch", "websearch", "doom_loop"),
    2: ("question", "websearch", "doom_loop"),
}
# In a Markdown agent, any of these makes OpenCode 2 ignore the keys of OpenCode 1.
ONLY_ON_2 = ("permissions", "request", "system", "disabled")
MODEL = re.compile(r"[^/#]+/[^#]+(#[^#]+)?")

Path = tuple[str | int, ...]
Kind = tuple[str, Callable[[Any], bool]]


class Problem(NamedTuple):
    path: Path
    cause: str


def _is_hex(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"#[0-9a-fA-F]{6}", value))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


TEXT: Kind = ("text", lambda value: isinstance(value, str))
FLAG: Kind = ("true or false", lambda value: isinstance(value, bool))
MAP: Kind = ("a map", lambda value: isinstance(value, dict))
NUMBER: Kind = ("a number", _is_number)
COUNT: Kind = ("a whole number above 0", lambda value: _is_number(value) and value > 0 and value % 1 == 0)
ACTION: Kind = ("allow, ask or deny", lambda value: value in ACTIONS)
NAMES: Kind = ("a list of texts", lambda value: isinstance(value, list) and all(map(TEXT[1], value)))

SHARED_KEYS: dict[str, Kind] = {
    "description": TEXT,
    "mode": ("subagent, primary or all", lambda value: value in ("subagent", "primary", "all")),
    "hidden": FLAG,
    "steps": COUNT,
}
AGENT_KEYS: dict[str, Kind] = SHARED_KEYS | {
    "model": TEXT,
    "variant": TEXT,
    "prompt": TEXT,
    "temperature": NUMBER,
    "top_p": NUMBER,
    "disable": FLAG,
    "options": MAP,
    "maxSteps": COUNT,
    "tools": ("a map of tool names to true or false", MAP[1]),
    "color": ('a quoted "#RRGGBB" or a theme colour', lambda value: _is_hex(value) or value in THEME_COLORS),
}
NATIVE_KEYS: dict[str, Kind] = SHARED_KEYS | {
    "model": ("provider/model", lambda value: isinstance(value, dict) or bool(MODEL.fullmatch(str(value)))),
    "request": MAP,
    "system": TEXT,
    "disabled": FLAG,
    "color": TEXT,
    "permissions": ("a list of action, resource and effect", lambda value: isinstance(value, list)),
}
CONFIG_KEYS: dict[str, Kind] = {
    **dict.fromkeys(("agent", "mode", "provider", "mcp", "command"), MAP),
    **dict.fromkeys(("enabled_providers", "disabled_providers", "instructions"), NAMES),
    **dict.fromkeys(("default_agent", "small_model", "shell"), TEXT),
    "tools": AGENT_KEYS["tools"],
    "share": ("manual, auto or disabled", lambda value: value in ("manual", "auto", "disabled")),
}


def is_native(header: dict[str, Any]) -> bool:
    """Whether OpenCode 2 reads this Markdown header in its own syntax."""
    return any(key in header for key in ONLY_ON_2) or all(k in NATIVE_KEYS or k == "variant" for k in header)


def agent_problems(agent: Any, line: int, native: bool, from_json: bool) -> list[Problem]:
    if not isinstance(agent, dict):
        return list(_expect(MAP, agent, (), from_json))
    if native:
        return [*_keys(NATIVE_KEYS, agent, from_json), *_rule_list(agent.get("permissions"), from_json)]
    # The body of a Markdown file replaces its `prompt`.
    keys = AGENT_KEYS if from_json else {key: kind for key, kind in AGENT_KEYS.items() if key != "prompt"}
    return [*_keys(keys, agent, from_json), *_permissions(agent, ONE_ACTION_ONLY[line], from_json)]


def config_problems(config: dict[str, Any], line: int) -> list[Problem]:
    """Those outside the config's agents."""
    found = [
        *_keys(CONFIG_KEYS, config, True),
        *_permissions(config, ONE_ACTION_ONLY[1] if line == 1 else (), True),
    ]
    if line == 2:
        found += _keys({"permissions": NATIVE_KEYS["permissions"]}, config, True)
        found += _rule_list(config.get("permissions"), True)
    return found


def _expect(kind: Kind, value: Any, path: Path, from_json: bool) -> Iterator[Problem]:
    expands_later = from_json and isinstance(value, str) and ("{env:" in value or "{file:" in value)
    if not kind[1](value) and not expands_later:
        shown = {dict: "a map", list: "a list", type(None): "empty"}.get(type(value)) or json.dumps(value)[
            :60
        ]
        name = f"`{path[-1]}`" if path else "an agent"
        yield Problem(path, f"{name} must be {kind[0]}, but is {shown}")


def _keys(kinds: dict[str, Kind], holder: dict[str, Any], from_json: bool) -> Iterator[Problem]:
    for key, value in holder.items():
        if key in kinds:
            yield from _expect(kinds[key], value, (key,), from_json)


def _permissions(holder: dict[str, Any], one_action: tuple[str, ...], from_json: bool) -> Iterator[Problem]:
    if isinstance(tools := holder.get("tools"), dict):
        for tool, enabled in tools.items():
            yield from _expect(FLAG, enabled, ("tools", tool), from_json)
    permission = holder.get("permission", {})
    if not isinstance(permission, dict):
        yield from _expect(("an action or a map of tools", ACTION[1]), permission, ("permission",), from_json)
        return
    for tool, block in permission.items():
        if isinstance(block, dict) and tool not in one_action:
            for pattern, action in block.items():
                yield from _expect(ACTION, action, ("permission", tool, pattern), from_json)
        else:
            yield from _expect(ACTION, block, ("permission", tool), from_json)


def _rule_list(rules: Any, from_json: bool) -> Iterator[Problem]:
    for index, rule in enumerate(rules if isinstance(rules, list) else []):
        for key, kind in (("action", TEXT), ("resource", TEXT), ("effect", ACTION)):
            value = rule.get(key) if isinstance(rule, dict) else None
            yield from _expect(kind, value, ("permissions", index, key), from_json)
