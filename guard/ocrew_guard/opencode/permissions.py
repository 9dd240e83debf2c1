"""Apply an agent's rules to a call before OpenCode does, whose own denial names no way on."""

from __future__ import annotations

import os

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.opencode.calls import KINDS, Call
from ocrew_guard.policy import commands
from ocrew_guard.policy.denials import REPORT_IT, denial, leave_to_others, shown
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.reading import DO_WITHOUT, denying_rule
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import OUTSIDE, AgentRules, Rulebook
from ocrew_guard.rules.shell import paths_checked, split
from ocrew_guard.sandbox import advice, file_tools

# The key in an agent's file for each kind of call that has another name there.
RULE_KEYS = {"shell": "bash", "delegate": "task"}
# The argument that OpenCode matches against a tool's patterns.
MATCHED_ARGUMENTS = {"glob": "pattern", "grep": "pattern", "skill": "name", "webfetch": "url"}
# OpenCode 1 turns a call that it cannot make into a call of this tool.
INVALID = "invalid"


def rule_key(tool: str) -> str:
    kind = KINDS.get(tool, tool)
    return RULE_KEYS.get(kind, kind)


def require_offered(project: Project, rulebook: Rulebook, role: str, call: Call) -> None:
    """A model may call a tool that it was never given."""
    if rulebook.major == 1 and call.tool != INVALID:
        return
    name = str(call.args.get("tool", INVALID)) if call.tool == INVALID else call.tool
    key, rules = rule_key(name), rulebook.of(role)
    rule = rules.withholding(key)
    if rule:
        way_on = leave_to_others(project, rulebook, role, lambda other: not other.withholding(key))
        raise denial(f"The tool {shown(key)}", rules, rule, way_on)


def require_permitted(project: Project, rulebook: Rulebook, role: str, call: Call, paths: list[str]) -> None:
    """`paths` are where the call's arguments really lead. A command may be rewritten in `call.args`."""
    rules = rulebook.of(role)
    if call.tool == "shell":
        _admit_command(project, rules, call)
    elif call.tool == "delegate":
        _require_delegate(project, rules, call.agent)
    elif call.tool in MATCHED_ARGUMENTS and MATCHED_ARGUMENTS[call.tool] in call.args:
        text = str(call.args[MATCHED_ARGUMENTS[call.tool]])
        rule = rules.decide(call.tool, text)
        if rule.action == "deny":
            raise denial(f"{call.tool} of {shown(text)}", rules, rule)
    for path in paths:
        refusal = _outside_refusal(project, rules, call.tool, project.absolute(path))
        if refusal:
            raise refusal
        if call.tool == "edit":
            require_editable(project, rulebook, rules, path)
        else:
            _require_readable(project, rules, call.tool, path)


def _admit_command(project: Project, rules: AgentRules, call: Call) -> None:
    folder = call.folder(project)
    source = commands.admit(project, rules, call.command, folder)
    call.args["command"] = source
    named = [path for command in split(source, rules.major) for path in paths_checked(command, rules.major)]
    for path in dict.fromkeys([".", *named]):
        full = os.path.normpath(os.path.join(folder, path))
        if not covers(project.top, full) and _outside_rule(rules, full).action == "deny":
            raise denial(f"Leaving the project for {shown(full)}", rules, _outside_rule(rules, full))


def _require_delegate(project: Project, rules: AgentRules, agent: str) -> None:
    rule = rules.decide("task", agent)
    if agent and rule.action == "deny":
        able = [name for name in project.settings.roles if rules.decide("task", name).action != "deny"]
        way_on = f"Delegate to one of: {', '.join(able)}." if able else REPORT_IT
        raise denial(f"Delegating to {shown(agent)}", rules, rule, way_on)


def require_editable(project: Project, rulebook: Rulebook, rules: AgentRules, path: str) -> None:
    rule = rules.decide_path(project, "edit", path)
    if rule.action != "deny":
        return
    full = project.absolute(path)
    if covers(project.top, full):
        way_on = leave_to_others(
            project, rulebook, rules.name, lambda other: other.may(project, "edit", path)
        )
        raise denial(f"Editing {shown(path)}", rules, rule, way_on)
    way_on = REPORT_IT if rules.withholding("bash") else "Write scratch files with a shell command."
    raise denial(f"Editing {shown(full)}", rules, rule, way_on)


def _require_readable(project: Project, rules: AgentRules, tool: str, path: str) -> None:
    rule = denying_rule(project, rules, path)
    if tool == "read" and not rules.may(project, "read", path):
        rule = rules.decide_path(project, "read", path)
    if rule:
        raise denial(f"Reading {shown(path)}", rules, rule, DO_WITHOUT)


def is_closed(project: Project, rules: AgentRules, path: str) -> bool:
    """Whether a file that no argument named, such as one that a search found, is closed to this agent."""
    real = project.absolute(project.relative(path))
    return bool(denying_rule(project, rules, path) or _outside_refusal(project, rules, "read", real))


def _outside_rule(rules: AgentRules, full: str) -> Rule:
    folder = full if os.path.isdir(full) else os.path.dirname(full)
    return rules.decide(OUTSIDE, os.path.join(folder, "*"))


def _outside_refusal(project: Project, rules: AgentRules, tool: str, full: str) -> Refusal | None:
    """Outside the worktree the tools reach what a command can, and what the agent's rules open by name."""
    if covers(project.top, full):
        return None
    rule = _outside_rule(rules, full)
    if rule.action == "deny":
        return denial(f"Leaving the project for {shown(full)}", rules, rule)
    if rule.action == "ask" or rule.pattern != "*":
        return None
    is_open = file_tools.may_write if tool == "edit" else file_tools.may_read
    if is_open(project, rules.name, full):
        return None
    opening = advice.open_command("path", full, rules.name)
    if tool == "edit":
        opening = advice.open_command("path", os.path.dirname(full), rules.name) + " --write"
    return Refusal(
        f"{shown(full)} is closed by the sandbox's rule for paths outside the project. Work in the project "
        f"or in /tmp, or ask the person to run `{opening}`."
    )
