"""The words for a call that a rule denies: the part refused, the rule, and the way on."""

from __future__ import annotations

from collections.abc import Callable

from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import AgentRules, Rulebook

MAX_SHOWN = 120
REPORT_IT = "Go on without it, and say in your report what is left to do."


def abridged(text: str) -> str:
    """A part of a call, cut to fit in one line."""
    line = " ".join(text[: 4 * MAX_SHOWN].split())
    if len(line) > MAX_SHOWN:
        line = line[:MAX_SHOWN] + "..."
    return line


def shown(text: str) -> str:
    return f"`{abridged(text)}`"


def cited(rules: AgentRules, rule: Rule) -> str:
    if rule.tool == "*":
        return f'{rules.name}\'s rule "*": {rule.action}, as no other rule allows it'
    return f'{rules.name}\'s {rule.tool} rule "{rule.pattern}": {rule.action}'


def denial(part: str, rules: AgentRules, rule: Rule, way_on: str = REPORT_IT) -> Refusal:
    return Refusal(f"{part} is denied by {cited(rules, rule)}. {way_on}")


def leave_to_others(
    project: Project, rulebook: Rulebook, role: str, may: Callable[[AgentRules], bool]
) -> str:
    """The way on that names the roles which may make the call."""
    crew = [rulebook.agents[name] for name in project.settings.roles if name in rulebook.agents]
    able = [rules.name for rules in crew if may(rules)]
    if not able:
        return REPORT_IT
    if role == project.settings.lead:
        return f"Delegate it to a role that may: {listed(able)}."
    return f"Say in your report what is needed; that is work for {listed(able)}."
