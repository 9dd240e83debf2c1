"""The workflow's tools as a model sees them. Every character here is paid for on every request."""

from __future__ import annotations

import functools

from ocrew_guard.core.schema import Tool, tool
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.workflow.escalations import Decision, EscalateArguments, crew_escalate, crew_resolve
from ocrew_guard.workflow.plan_arguments import PlanArguments
from ocrew_guard.workflow.planning import crew_plan
from ocrew_guard.workflow.reports import ReportArguments, VoteArguments, crew_report, crew_vote


def plan_tool(rulebook: Rulebook | None) -> Tool:
    """The rules say which role may edit a task's paths."""
    text = "Record or revise the plan. Tasks merge by id; `needs` and `drop` list task ids."
    return tool("crew_plan", text, PlanArguments, functools.partial(crew_plan, rulebook=rulebook))


TOOLS = [
    plan_tool(None),
    tool(
        "crew_escalate",
        "Put a design question to a person: what was assumed, what you found in which code, and two or more "
        "options with their costs. Freezes `paths` and `tasks`, by default your planned task's.",
        EscalateArguments,
        crew_escalate,
    ),
    tool(
        "crew_resolve",
        "Record the decision on an escalation. Only within /resolve-escalation.",
        Decision,
        crew_resolve,
    ),
    tool(
        "crew_report",
        "Report on your task as your turn ends.",
        ReportArguments,
        crew_report,
    ),
    tool(
        "crew_vote",
        "Cast your one vote on the ballot.",
        VoteArguments,
        crew_vote,
    ),
]
