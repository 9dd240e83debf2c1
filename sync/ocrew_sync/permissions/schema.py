"""The values that each OpenCode major version accepts in an agent and in a config."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS
from ocrew_sync.permissions.settings_schema import SETTINGS
from ocrew_sync.permissions.shapes import (
    COUNT,
    FLAG,
    LIST,
    MAP,
    NUMBER,
    TEXT,
    KeyPath,
    Kind,
    MapOf,
    Problem,
    Record,
    Shape,
    one_of,
)

THEME_COLORS = ("primary", "secondary", "accent", "success", "warning", "error", "info")
ONE_ACTION_ONLY = {
    1: ("todowrite", "question", "webfetch", "websearch", "doom_loop"),
    2: ("question", "websearch", "doom_loop"),
}
# In a Markdown agent, any of these makes OpenCode 2 ignore the keys of OpenCode 1.
ONLY_ON_2 = ("permissions", "request", "system", "disabled")
MODEL_NAME = re.compile(r"[^/#]+/[^#]+(#[^#]+)?")
HEX_COLOR = re.compile(r"#[0-9a-fA-F]{6}")


def _is_color(value: Any) -> bool:
    return isinstance(value, str) and (value in THEME_COLORS or HEX_COLOR.fullmatch(value) is not None)


def _is_model(value: Any) -> bool:
    return isinstance(value, dict) or MODEL_NAME.fullmatch(str(value)) is not None


ACTION = one_of(*ACTIONS)
SWITCHES = Kind("a map of tool names to true or false", MAP.fits)
RULE_LIST = Kind("a list of action, resource and effect", LIST.fits)
LISTED_RULE = {"action": TEXT, "resource": TEXT, "effect": ACTION}

SHARED_KEYS: dict[str, Shape] = {
    "description": TEXT,
    "mode": one_of("subagent", "primary", "all"),
    "hidden": FLAG,
    "steps": COUNT,
}
AGENT_KEYS: dict[str, Shape] = SHARED_KEYS | {
    "model": TEXT,
    "variant": TEXT,
    "prompt": TEXT,
    "temperature": NUMBER,
    "top_p": NUMBER,
    "disable": FLAG,
    "options": MAP,
    "maxSteps": COUNT,
    "tools": SWITCHES,
    "color": Kind('a quoted "#RRGGBB" or a theme colour', _is_color),
}
NATIVE_KEYS: dict[str, Shape] = SHARED_KEYS | {
    "model": Kind("provider/model", _is_model),
    "request": MAP,
    "system": TEXT,
    "disabled": FLAG,
    "color": TEXT,
    "permissions": RULE_LIST,
}
# The body of a Markdown file replaces its `prompt`.
HEADER_KEYS = {key: shape for key, shape in AGENT_KEYS.items() if key != "prompt"}
CONFIG = Record(SETTINGS | {"tools": SWITCHES})


def is_native(header: dict[str, Any]) -> bool:
    """Whether OpenCode 2 reads this Markdown header in its own syntax."""
    if any(key in header for key in ONLY_ON_2):
        return True
    return all(key in NATIVE_KEYS or key == "variant" for key in header)


def agent_problems(agent: Any, major: int, native: bool, from_json: bool) -> list[Problem]:
    if not isinstance(agent, dict):
        found = list(MAP.problems(agent, ()))
    elif native:
        found = [*Record(NATIVE_KEYS).problems(agent, ()), *_rule_list(agent.get("permissions"))]
    else:
        keys = Record(AGENT_KEYS if from_json else HEADER_KEYS)
        found = [*keys.problems(agent, ()), *_permissions(agent, ONE_ACTION_ONLY[major])]
    return _without_variables(found, agent) if from_json else found


def config_problems(config: dict[str, Any], major: int) -> list[Problem]:
    """Those outside the config's agents."""
    found = list(CONFIG.problems(config, ()))
    if major == 1:
        found += _permissions(config, ONE_ACTION_ONLY[1])
    else:
        found += _permissions(config, ())
        found += Record({"permissions": RULE_LIST}).problems(config, ())
        found += _rule_list(config.get("permissions"))
    return _without_variables(found, config)


def _without_variables(problems: Iterable[Problem], holder: Any) -> list[Problem]:
    """OpenCode expands `{env:}` and `{file:}` before it parses JSON, so these may become anything."""
    return [problem for problem in problems if not _is_variable(holder, problem.path)]


def _is_variable(value: Any, path: KeyPath) -> bool:
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int):
            value = value[key]
        else:
            return False
    return isinstance(value, str) and ("{env:" in value or "{file:" in value)


def _permissions(holder: dict[str, Any], one_action_only: tuple[str, ...]) -> Iterator[Problem]:
    if isinstance(holder.get("tools"), dict):
        yield from MapOf(FLAG).problems(holder["tools"], ("tools",))
    permission = holder.get("permission", {})
    if not isinstance(permission, dict):
        yield from Kind("an action or a map of tools", ACTION.fits).problems(permission, ("permission",))
        return
    for tool, block in permission.items():
        has_patterns = isinstance(block, dict) and tool not in one_action_only
        shape: Shape = MapOf(ACTION) if has_patterns else ACTION
        yield from shape.problems(block, ("permission", tool))


def _rule_list(rules: Any) -> Iterator[Problem]:
    if not isinstance(rules, list):
        return
    for index, rule in enumerate(rules):
        fields = rule if isinstance(rule, dict) else {}
        for key, kind in LISTED_RULE.items():
            yield from kind.problems(fields.get(key), ("permissions", index, key))
