"""Keys and values that OpenCode refuses, or accepts and ignores."""

import re
from collections.abc import Iterator
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.edits import Fix, edit_header, rename_key, set_value
from ocrew_sync.checks.files import tab_indent
from ocrew_sync.checks.project import Project
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.defaults import SYNONYMS, TOOLS
from ocrew_sync.permissions.definitions import Definition, definitions_in
from ocrew_sync.permissions.schema import AGENT_KEYS, NATIVE_KEYS, ONLY_ON_2, Problem
from ocrew_sync.permissions.spelling import closest, letters, tool_meant

AGENT_NAMES = ("permission", "name", *AGENT_KEYS)
CONFIG_NAMES = ("permission", "tools", "agent", "model", "provider", "default_agent", "instructions")
CONFIG_NAMES_ON_2 = ("permissions", "agents", "providers")
RULE_KEYS = ("permission", "tools", "disable")
FOREIGN_KEYS = ("allowedtools", "disallowedtools", "permissionmode", "readonly")
METADATA = (
    *("id", "category", "type", "version", "author", "owner", "tags", "skills", "dependencies"),
    *("fallback_models", "title", "license"),
)
FLAG_WORDS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


def check_keys(project: Project) -> Iterator[Finding]:
    yield from _check_values(project)
    for source in project.sources.files:
        if source.own and not tab_indent(source):
            for definition in definitions_in(source, 1):
                yield from _check_syntax(project, definition)
                yield from _check_names(project, definition)


def _check_values(project: Project) -> Iterator[Finding]:
    effects: dict[object, tuple[Definition, Problem, list[str]]] = {}
    for setup in project.setups:
        for one in setup.definitions:
            for problem in one.problems(setup.line) if not tab_indent(one.source) else ():
                # Two of these have checks of their own.
                bare_model = (
                    problem.path == ("model",) and "provider/" in problem.cause and 1 in project.lines
                )
                if problem.path != ("permissions",) and not bare_model:
                    key = one.source.path, one.path, problem.path
                    effects.setdefault(key, (one, problem, []))[2].append(_effect(setup.line, one))
    for one, problem, consequences in effects.values():
        remedy, fix = _repair(one, problem)
        message = f"{problem.cause[0].upper()}{problem.cause[1:]}. {', and '.join(consequences)}."
        yield found("bad-value", (one.source.path, one.line_of(*problem.path)), message, remedy, fix=fix)


def _effect(line: int, one: Definition) -> str:
    if line == 1 and not one.native and one.source.kind != "mode":
        return "OpenCode 1 does not start"
    return f"OpenCode {line} runs without {'it' if one.name is None else 'this definition of the agent'}"


def _repair(one: Definition, problem: Problem) -> tuple[str, Fix]:
    path = tuple(map(str, problem.path))
    value = value_at(one.raw, path)
    word = str(value).lower()
    if path == ("tools",) and isinstance(value, str | list):
        names = re.findall(r"\w+", value if isinstance(value, str) else " ".join(map(str, value)))
        tools = dict.fromkeys(tool for name in names if (tool := name if name in TOOLS else tool_meant(name)))
        rules = ", ".join(['"*": deny', *(f"{tool}: allow" for tool in tools)])
        return f"To allow only these tools, write `permission: {{{rules}}}`.", None
    if path == ("color",) and value is None and one.source.kind != "config":
        bare = re.compile(r"^(color:[ \t]+)(#[0-9a-fA-F]{6})\b", re.MULTILINE)
        return "Put it in quotes: `#` starts a comment.", edit_header(
            one.source, lambda t: bare.sub(r'\1"\2"', t)
        )
    meant: object = None
    if "must be true or false" in problem.cause:
        meant = FLAG_WORDS.get(word)
    elif "must be allow, ask or deny" in problem.cause:
        meant = word if word in ACTIONS else {"true": "allow", "false": "deny"}.get(word)
    if meant is None:
        return "Give it such a value, or remove the key.", None
    return f"Write `{str(meant).lower()}`.", set_value(one, path, meant)


def _check_syntax(project: Project, one: Definition) -> Iterator[Finding]:
    value, in_json = one.value, one.source.kind == "config"

    def at(key: str) -> tuple[object, int]:
        return one.source.path, one.line_of(key)

    if "permissions" in value and not isinstance(value["permissions"], list):
        if in_json:
            effect = "OpenCode 1 does not start, and OpenCode 2 ignores these rules"
        else:
            effect = "OpenCode 1 runs the agent without these rules, and OpenCode 2 drops the agent"
        fixable = "permission" not in value and not one.native
        fix = rename_key(one, ["permissions"], "permission") if fixable else None
        message = f"`permissions` is OpenCode 2's key for a list of rules. {effect}."
        yield found("misspelt-key", at("permissions"), message, "Rename it to `permission`.", fix=fix)
        return
    if one.native:
        for key in (key for key in RULE_KEYS if key in value):
            message = f"Under `agents`, which is OpenCode 2's syntax, both lines ignore `{key}`."
            yield found("mixed-syntax", at(key), message, "Move the agent under `agent`.")
    elif in_json and one.name is not None and "permissions" in value:
        message = "Under `agent`, a `permissions` list stops OpenCode 1, and OpenCode 2 ignores it."
        yield found("mixed-syntax", at("permissions"), message, "Write a `permission` map.")
        return
    new = next((key for key in ONLY_ON_2 if key in value), None)
    old = next((key for key in RULE_KEYS if key in value), None)
    if new and old and not in_json and 2 in project.lines:
        message = f"Beside `{new}`, OpenCode 2 ignores `{old}`; OpenCode 1 ignores `{new}`."
        fix = rename_key(one, [new], "disable") if new == "disabled" and "disable" not in value else None
        remedy = "Write `disable`." if fix else "Use OpenCode 1's keys alone: they work on both."
        yield found(
            "mixed-syntax", at(new), message, remedy, "warning" if new == "permissions" else None, fix
        )
    elif new == "permissions" and in_json and project.options.line != 2:
        message = "This list is OpenCode 2 (V2) syntax, and OpenCode 1 does not start with it."
        remedy = "For both lines, write a `permission` map. For OpenCode 2 alone, pass --opencode 2."
        yield found("opencode2-only", at(new), message, remedy, None if 1 in project.lines else "note")
    elif new and not in_json and 1 in project.lines:
        message = f"`{new}` is OpenCode 2 (V2) syntax. OpenCode 1 runs the agent without it."
        instead = {"permissions": "a `permission` map", "disabled": "`disable`"}.get(new, "OpenCode 1's keys")
        remedy = f"For both lines, write {instead}. For OpenCode 2 alone, pass --opencode 2."
        yield found("opencode2-only", at(new), message, remedy)


def _check_names(project: Project, one: Definition) -> Iterator[Finding]:
    top_level = one.name is None
    names = CONFIG_NAMES if top_level else tuple(NATIVE_KEYS) if one.native else AGENT_NAMES
    known = (*names, *(("mode", *CONFIG_NAMES_ON_2) if top_level else ("permissions", *AGENT_NAMES)))
    known += ONLY_ON_2 if one.source.kind != "config" else ()
    for key, value in one.value.items():
        if key in known:
            continue
        place = one.source.path, one.line_of(key)
        meant = closest(key, names) or (closest(key, ["permissions"]) and "permission")
        if meant and letters(key) not in ("models", "modes"):
            certain = meant not in one.value and not (isinstance(value, list) and meant in RULE_KEYS)
            yield found(
                "misspelt-key",
                place,
                f"OpenCode has no key `{key}`, and runs without what it says.",
                f"Rename it to `{meant}`.",
                None if meant in RULE_KEYS else "warning",
                rename_key(one, [key], meant) if certain else None,
            )
        elif (key in (*TOOLS, *SYNONYMS, "*") and _looks_like_rules(value)) or letters(key) in FOREIGN_KEYS:
            message = f"`{key}` is no key at this level, so it restricts nothing."
            yield found("misspelt-key", place, message, "Put the rules under `permission`.")
    metadata = [key for key in one.value if key in METADATA]
    if top_level or one.native or 1 not in project.lines:
        return
    if metadata:
        yield found(
            "unknown-key",
            (one.source.path, one.line_of(metadata[0])),
            f"OpenCode 1 sends `{'`, `'.join(metadata)}` to the provider with each request.",
            "Turn them into comments if the provider refuses unknown options.",
        )
    if not one.path and one.name != one.source.name:
        yield found(
            "name-differs",
            (one.source.path, one.line_of("name")),
            f"The agent is `{one.name}` on OpenCode 1 and `{one.source.name}` on OpenCode 2.",
            "Remove `name`, or name the file after it.",
        )


def _looks_like_rules(value: Any) -> bool:
    actions = list(value.values()) if isinstance(value, dict) else [value]
    return bool(actions) and all(action in ACTIONS for action in actions)
