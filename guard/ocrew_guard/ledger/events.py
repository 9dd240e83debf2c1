"""The events of claims, turns, changes, gates and git."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, Optional

from ocrew_guard.core.processes import Process
from ocrew_guard.ledger.kinds import WorktreeName, event

Scope = Literal["task", "turn", "person"]
TestResult = Literal["passed", "failed", "none"]
HoldReason = Literal["unclear", "outside"]
Verdict = Literal["approve", "changes"]
# What a file or a ref held, by its name. None stands for one that did not exist.
Contents = dict[str, Optional[str]]


@event("claim")
class Claimed(NamedTuple):
    paths: list[str]
    session: str
    process: Process | None  # None for a person, whose claim outlives their command
    holder: str = ""
    task: str = ""
    task_id: str = ""
    scope: Scope = "task"


@event("release")
class Released(NamedTuple):
    session: str
    paths: list[str]
    holder: str = ""
    why: str = ""


@event("message")
class Message(NamedTuple):
    to: str
    sender: str
    text: str
    at: float = 0
    worktree: WorktreeName = ""


@event("message.delivered")
class MessagesDelivered(NamedTuple):
    to: str


@event("turn.start")
class TurnStarted(NamedTuple):
    role: str
    session: str
    parent: str
    task: str
    process: Process | None
    worktree: WorktreeName = ""


@event("turn.end")
class TurnEnded(NamedTuple):
    role: str
    session: str
    died: bool | None = None
    worktree: WorktreeName = ""


@event("refusal")
class CallRefused(NamedTuple):
    role: str
    session: str
    tool: str
    reason: str


@event("override")
class OverrideGranted(NamedTuple):
    guard: str
    reason: str
    by: str
    at: float = 0
    worktree: WorktreeName = ""


@event("override.used")
class OverrideUsed(NamedTuple):
    guard: str
    reason: str
    by: str


@event("change")
class Changed(NamedTuple):
    role: str
    paths: dict[str, str]  # each path's digest
    shared: list[str]  # those that already held a person's uncommitted edit


@event("change.shared")
class ChangesShared(NamedTuple):
    """These hold a person's edit as well as the crew's."""

    paths: list[str]


@event("change.held")
class ChangesHeld(NamedTuple):
    """These stay out of commits: they may be a person's, or they are outside the role's edit rules."""

    role: str
    reason: HoldReason
    paths: list[str]


@event("change.taken")
class ChangesTaken(NamedTuple):
    paths: list[str]
    role: str = ""


@event("work.lost")
class WorkLost(NamedTuple):
    role: str
    paths: list[str]  # the first few
    files: int


@event("work.recovered")
class WorkRecovered(NamedTuple):
    paths: list[str]  # the first few
    files: int
    by: str


@event("change.settled")
class ChangesSettled(NamedTuple):
    paths: list[str]
    unshared: Sequence[str] = ()


@event("pause")
class Pause(NamedTuple):
    role: str
    files: Contents
    refs: Contents
    others: list[str]  # changed paths of which the guard has no copy
    at: float = 0
    worktree: WorktreeName = ""

    @property
    def changed(self) -> list[str]:
        return [*self.files, *self.refs, *self.others]


@event("resume")
class Resumed(NamedTuple):
    how: str
    by: str


@event("guard.off")
class GuardSwitchedOff(NamedTuple):
    by: str


@event("guard.on")
class GuardSwitchedOn(NamedTuple):
    by: str


@event("damage.accepted")
class DamageAccepted(NamedTuple):
    marks: list[str]
    by: str


@event("tree.gone")
class WorktreeGone(NamedTuple):
    name: str


@event("tests")
class TestRun(NamedTuple):
    result: TestResult
    exit: int
    command: str
    fingerprint: str
    output: str
    role: str
    hook_only: bool = False  # the pre-commit hook ran, and either objected or left nothing to test
    obstacle: str = ""  # an objection of that hook which the change did not cause


@event("tests.old-code")
class OldCodeTested(NamedTuple):
    """The change's test files, run without the rest of it."""

    result: TestResult
    fingerprint: str
    output: str
    role: str


@event("tests.red-base")
class RedBaseAccepted(NamedTuple):
    base: str
    reason: str
    by: str
    output: str = ""


@event("review.shown")
class ChangeShown(NamedTuple):
    session: str
    digests: dict[str, str]


class Remark(NamedTuple):
    """A finding as one reviewer gave it."""

    severity: Literal["blocking", "minor"]
    file: str
    problem: str
    line: int | None = None


@event("review")
class Review(NamedTuple):
    verdict: Verdict
    summary: str
    findings: Sequence[Remark]
    digests: dict[str, str]
    role: str
    session: str


@event("review.reformatted")
class Reformatted(NamedTuple):
    """A hook changed only the layout of reviewed files, so the verdict holds for their new form."""

    digests: dict[str, str]


@event("request")
class CommitRequested(NamedTuple):
    id: str
    by: str
    message: str
    paths: list[str]
    patch: str  # the name of a stored patch, if the request came from outside the crew
    at: float = 0
    worktree: WorktreeName = ""


@event("request.agreed")
class RequestAgreed(NamedTuple):
    id: str
    by: str


@event("request.applied")
class RequestApplied(NamedTuple):
    id: str
    role: str


@event("request.closed")
class RequestClosed(NamedTuple):
    id: str
    by: str


@event("commit")
class Commit(NamedTuple):
    """A commit by the crew, with the evidence of its gates."""

    role: str
    session: str
    authors: Sequence[str]
    tests: str
    review: str
    test_command: str = ""
    review_summary: str = ""
    findings: Sequence[Remark] = ()
    reformatted: Sequence[str] = ()  # by a hook, after the review
    overrides: Sequence[str] = ()
    requested_by: Sequence[str] = ()
    agreed_by: Sequence[str] = ()
    requests: Sequence[str] = ()
    paths: list[str] | None = None  # the state does not keep them
    commit: str = ""
    branch: str = ""
    subject: str = ""
    at: float = 0
    worktree: WorktreeName = ""


@event("git.refused")
class GitRefused(NamedTuple):
    action: str
    reason: str
    role: str
    session: str = ""
    by_blockers: bool = False  # the status can work out whether its causes still stand
    branch: str = ""  # of a push


@event("commits.released")
class CommitsReleased(NamedTuple):
    """A person let the crew push or merge their commits, up to this one."""

    commit: str
    by: str


@event("ref")
class RefMoved(NamedTuple):
    ref: str
    target: str


@event("tag")
class Tagged(NamedTuple):
    name: str
    commit: str
    role: str


@event("push")
class Pushed(NamedTuple):
    remote: str
    ref: str
    commit: str
    role: str


@event("merge")
class Merged(NamedTuple):
    name: str
    role: str
    commit: str | None = None
    conflicts: list[str] | None = None
