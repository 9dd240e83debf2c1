"""The events of the gates that go beyond a test run, a verdict and a commit."""

from __future__ import annotations

from typing import NamedTuple

from ocrew_guard.ledger.events import TestResult
from ocrew_guard.ledger.kinds import event


@event("tests.old-code")
class OldCodeTested(NamedTuple):
    """The change's test files, run without the rest of it."""

    result: TestResult
    fingerprint: str
    output: str
    role: str


@event("review.reformatted")
class Reformatted(NamedTuple):
    """A hook changed only the layout of reviewed files, so the verdict holds for their new form."""

    digests: dict[str, str]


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
