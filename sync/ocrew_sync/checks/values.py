"""Values that OpenCode refuses."""

import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS
from ocrew_sync.checks.agent_files import tab_indent
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.consequences import fate_on_2
from ocrew_sync.checks.edits import Edit, SetValue, edit_header, edit_key
from ocrew_sync.checks.project import Project, place_in, sentence
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.defaults import TOOLS
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.shapes import Problem
from ocrew_sync.permissions.spelling import tool_meant

FLAG_WORDS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
ACTION_WORDS = {action: action for action in ACTIONS} | {"true": "allow", "false": "deny"}
BARE_COLOR = re.compile(r"^(color:[ \t]+)(#[0-9a-fA-F]{6})\b", re.MULTILINE)
# OpenCode drops a faulty entry of these as a whole.
ENTRY_NAMES = {"mcp": "MCP server", "provider": "provider", "command": "command"}
TYPE_NAMES = {"stdio": "local", "http": "remote", "sse": "remote", "streamable-http": "remote"}


class Fault(NamedTuple):
    """`effects` has a clause for each major version that stumbles over it."""

    definition: Definition
    problem: Problem
    effects: list[str]


def check_values(project: Project) -> Iterator[Finding]:
    faults: dict[Hashable, Fault] = {}
    for setup in project.setups:
        for definition in setup.definitions:
            for problem in definition.problems(setup.major):
                if not _has_own_check(project, definition, problem):
                    key = definition.file, definition.path, problem.path
                    fault = faults.setdefault(key, Fault(definition, problem, []))
                    fault.effects.append(_effect(project, setup.major, definition, problem))
    for definition, problem, effects in faults.values():
        remedy, fix = _repair(definition, problem)
        message = f"{sentence(problem.cause)} {', and '.join(effects)}."
        yield found("bad-value", place_in(definition, *problem.path), message, remedy, fix=fix)


def _has_own_check(project: Project, definition: Definition, problem: Problem) -> bool:
    is_bare_model = problem.path == ("model",) and "provider/" in problem.cause and 1 in project.majors
    return is_bare_model or problem.path == ("permissions",) or tab_indent(definition.source) is not None


def _effect(project: Project, major: int, definition: Definition, problem: Problem) -> str:
    if major == 1 and problem.is_fatal and not definition.native and definition.source.kind != "mode":
        return "OpenCode 1 does not start"
    if definition.name is not None:
        survival = fate_on_2(project, definition.name) if major == 2 else None
        return survival or f"OpenCode {major} runs without this definition of the agent"
    section, *inside = problem.path
    if inside and section in ENTRY_NAMES:
        return f"OpenCode {major} runs without the {ENTRY_NAMES[str(section)]} `{inside[0]}`"
    return f"OpenCode {major} runs without it"


def _repair(definition: Definition, problem: Problem) -> tuple[str, Edit | None]:
    path = tuple(map(str, problem.path))
    value = value_at(definition.raw, path)
    if path == ("tools",) and isinstance(value, str | list):
        return f"To allow only these tools, write `permission: {{{_rules_for_only(value)}}}`.", None
    if path == ("color",) and value is None and definition.source.kind != "config":
        fix = edit_header(definition.source, lambda header: BARE_COLOR.sub(r'\1"\2"', header))
        return "Put it in quotes: `#` starts a comment.", fix
    if "lacks the key" in problem.cause:
        return "Add the key.", None
    meant = _value_meant(problem, str(value).lower())
    if meant is None:
        return "Give it such a value, or remove the key.", None
    remedy = f"Write `{str(meant).lower()}`."
    if definition.name is None and path[0] not in ("permission", "tools"):
        # This could start a server or share a session, which no rule would show.
        return remedy, None
    return remedy, edit_key(definition, SetValue((*definition.path, *path[:-1]), path[-1], meant))


def _value_meant(problem: Problem, word: str) -> str | bool | None:
    if "must be true or false" in problem.cause:
        return FLAG_WORDS.get(word)
    if "must be allow, ask or deny" in problem.cause:
        return ACTION_WORDS.get(word)
    if "must be local or remote" in problem.cause:
        return TYPE_NAMES.get(word)
    return None


def _rules_for_only(names: str | list[Any]) -> str:
    text = names if isinstance(names, str) else " ".join(map(str, names))
    rules = ['"*": deny']
    for name in re.findall(r"\w+", text):
        if tool := name if name in TOOLS else tool_meant(name):
            rules.append(f"{tool}: allow")
    return ", ".join(dict.fromkeys(rules))
