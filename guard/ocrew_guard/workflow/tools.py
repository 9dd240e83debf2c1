"""The workflow's tools as a model sees them. Every character here is paid for on every request."""

from __future__ import annotations

from ocrew_guard.core.schema import Tool, array, boolean, choice, integer, record, text
from ocrew_guard.workflow.ballots import TOP_SCORE
from ocrew_guard.workflow.escalations import AREAS, crew_escalate, crew_resolve
from ocrew_guard.workflow.planfile import SECTIONS, STRATEGIES
from ocrew_guard.workflow.planning import crew_plan
from ocrew_guard.workflow.reports import crew_report, crew_vote

MOST_VOTERS = 25

BY_HAND = array(text("Something that a person should still try by hand"))
TASK = {
    "id": text("Short, such as T1"),
    "owner": text("A subagent"),
    "title": text(),
    "paths": array(text("A file or folder that it changes")),
    "needs": array(text("A task id")),
    "acceptance": text(),
    "done": boolean("Finished without a report"),
}
BALLOT = {
    "id": text(),
    "question": text(),
    "method": choice(["jury", "majority"], "A jury scores every option; a majority picks one"),
    "options": array(text("A task id or a short name")),
    "voters": integer("", 1, MOST_VOTERS),
}
PLAN = {
    "goal": text("Starts a new plan; leave it out to revise"),
    "load": text("A file in docs/plans/ to work from"),
    "strategy": choice(list(STRATEGIES)),
    "reason": text("Why this strategy"),
    "tasks": array(record(TASK, optional=list(TASK)[1:])),
    "drop": array(text("A task id")),
    "design": record({key: text() for key in SECTIONS}, optional=list(SECTIONS)),
    "ballots": array(record(BALLOT)),
    "epic": integer("The epic's issue"),
    "issue": integer("An existing implementation issue"),
    "by_hand": BY_HAND,
}
ESCALATION = {
    "title": text(),
    "area": choice(list(AREAS)),
    "context": text("What you were doing"),
    "assumption": text("What the plan or brief assumed"),
    "found": text("What is true instead"),
    "code": text("Files, lines and a short excerpt"),
    "options": array(text("An option and its cost")),
    "question": text("The decision needed"),
    "paths": array(text("To freeze; by default your task's")),
    "tasks": array(text("To freeze; by default yours")),
}
RESOLUTION = {
    "escalation": text("Its id or issue number"),
    "decision": text(),
    "reason": text("Why, and why not the other options"),
    "resume": text("Where work goes on"),
}
REPORT = {
    "status": choice(["done", "partial", "blocked"]),
    "summary": text("The result, in two sentences"),
    "by_hand": BY_HAND,
}
VOTE = {
    "choice": text("On a majority ballot"),
    "scores": array(record({"option": text(), "score": integer("On a jury", 0, TOP_SCORE)})),
    "reason": text(),
}

TOOLS = [
    Tool(
        "crew_plan",
        "Record or revise the plan. Tasks merge by id. Checks dependencies, paths and budget.",
        record(PLAN, optional=list(PLAN)),
        crew_plan,
    ),
    Tool(
        "crew_escalate",
        "Hand a design question to a person, freezing the paths and tasks that it affects.",
        record(ESCALATION, optional=["paths", "tasks"]),
        crew_escalate,
    ),
    Tool(
        "crew_resolve",
        "Record the decision on an escalation. Only within /resolve-escalation.",
        record(RESOLUTION),
        crew_resolve,
    ),
    Tool(
        "crew_report",
        "Report on your task as your turn ends.",
        record(REPORT, optional=["by_hand"]),
        crew_report,
    ),
    Tool(
        "crew_vote",
        "Cast your one vote, if your brief names a ballot.",
        record(VOTE, optional=["choice", "scores"]),
        crew_vote,
    ),
]
