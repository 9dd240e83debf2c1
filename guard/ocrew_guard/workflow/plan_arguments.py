"""What crew_plan takes, as a model sees it. Every character here is paid for on every request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from ocrew_guard.core.schema import Range
from ocrew_guard.ledger.workflow_events import Assignment, Method
from ocrew_guard.workflow.planfile import Strategy

MOST_VOTERS = 25
ByHand = Sequence[Annotated[str, "For a person to try"]]


class TaskChange(NamedTuple):
    """What is None stays as the task has it."""

    id: Annotated[str, "Such as T1"]
    owner: str | None = None
    title: str | None = None
    paths: list[Annotated[str, "A file or folder that it changes"]] | None = None
    needs: list[str] | None = None
    acceptance: str | None = None
    done: Annotated[bool, "Finished without a report"] = False

    def applied_to(self, task: Assignment) -> Assignment:
        return Assignment(
            id=self.id,
            owner=self.owner or task.owner,
            title=self.title or task.title,
            paths=task.paths if self.paths is None else tuple(self.paths),
            needs=task.needs if self.needs is None else tuple(self.needs),
            acceptance=self.acceptance or task.acceptance,
        )


class Design(NamedTuple):
    """One field for each of planfile.SECTIONS."""

    target: str = ""
    modules: str = ""
    data: str = ""
    contracts: str = ""
    migrations: str = ""
    tests: str = ""
    pull_requests: str = ""
    escalate_when: str = ""

    def given(self) -> dict[str, str]:
        return {section: text for section, text in self._asdict().items() if text}


class NewBallot(NamedTuple):
    id: str
    question: str
    method: Annotated[Method, "A jury scores every option; a majority picks one"]
    options: list[Annotated[str, "A task id or a short name"]]
    voters: Annotated[int, Range(1, MOST_VOTERS)]


class PlanArguments(NamedTuple):
    goal: Annotated[str, "Starts a new plan; leave it out to revise"] = ""
    load: Annotated[str, "A file in docs/plans/ to work from"] = ""
    strategy: Strategy | None = None
    reason: Annotated[str, "Why this strategy"] = ""
    tasks: Sequence[TaskChange] = ()
    drop: Sequence[str] = ()
    design: Design | None = None
    ballots: Sequence[NewBallot] = ()
    epic: Annotated[int, "The epic's issue"] = 0
    issue: Annotated[int, "An existing implementation issue"] = 0
    by_hand: ByHand = ()
    run: Annotated[bool, "Then carry it out by code: tasks, gates, fixes and commit"] = False

    def design_given(self) -> dict[str, str]:
        return self.design.given() if self.design else {}

    def only_adds_checks(self) -> bool:
        """Models fill optional fields with empty lists and zeros, which count as not given."""
        others = self._replace(by_hand=(), design=None)
        return bool(self.by_hand) and not any(others) and not self.design_given()
