"""What the ledger's events add up to. Nothing here grows with the age of a project."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ocrew_guard.core.processes import Process
from ocrew_guard.ledger import events, workflow_events
from ocrew_guard.ledger.board import Board, Session, Unit
from ocrew_guard.ledger.kinds import WorktreeName


class Claim(NamedTuple):
    path: str
    holder: str
    session: str
    task: str
    task_id: str
    scope: events.Scope
    process: Process | None
    at: float
    worktree: WorktreeName


class Hold(NamedTuple):
    reason: events.HoldReason
    role: str
    before: str  # the digest of the crew's version from before the change that is held back


@dataclass
class Override:
    granted: events.OverrideGranted
    used: bool = False


@dataclass
class CommitRequest:
    filed: events.CommitRequested
    worktree: str  # where its changes are
    applied: bool
    agreed_by: str = ""


@dataclass
class Worktree:
    """The crew's uncommitted changes in one worktree, and where they stand with the gates."""

    authors: dict[str, list[str]] = field(default_factory=dict)  # by path, the roles that changed it
    written: dict[str, str] = field(default_factory=dict)  # by path, its digest when the crew last wrote it
    shared: set[str] = field(default_factory=set)  # the paths that hold a person's edit too
    held: dict[str, Hold] = field(default_factory=dict)  # by path
    tests: events.TestRun | None = None
    red_base: events.RedBaseAccepted | None = None
    shown: dict[str, dict[str, str]] = field(default_factory=dict)  # by reviewer's session, what it has seen
    review: events.Review | None = None
    reformatted: set[str] = field(default_factory=set)  # by a commit hook, since that review
    old_code: events.OldCodeTested | None = None
    refusals: dict[str, events.GitRefused] = field(default_factory=dict)  # by git action
    pause: events.Pause | None = None


@dataclass
class State:
    """The methods that look something up by name give a blank one where there is none."""

    claims: list[Claim] = field(default_factory=list)
    messages: list[events.Message] = field(default_factory=list)
    turns: dict[str, events.TurnStarted] = field(default_factory=dict)  # the open ones, by session
    overrides: list[Override] = field(default_factory=list)
    requests: dict[str, CommitRequest] = field(default_factory=dict)
    requests_filed: int = 0
    commits: list[events.Commit] = field(default_factory=list)
    released_commits: list[str] = field(default_factory=list)  # a person's, which the crew may publish
    refs_moved: list[events.RefMoved] = field(default_factory=list)
    worktrees: dict[str, Worktree] = field(default_factory=dict)
    # Unreadable lines that no person has accepted: a mark made from the line's bytes, and its number.
    damaged: dict[str, int] = field(default_factory=dict)

    boards: dict[str, Board] = field(default_factory=dict)  # by worktree
    units: dict[str, Unit] = field(default_factory=dict)
    sessions: dict[str, Session] = field(default_factory=dict)  # the least recently used first
    escalations: dict[str, workflow_events.Escalation] = field(default_factory=dict)  # the open ones
    model_switches: list[workflow_events.ModelSwitched] = field(default_factory=list)
    serials: dict[str, int] = field(default_factory=dict)  # the highest number given, by an id's prefix

    def worktree(self, name: str) -> Worktree:
        return self.worktrees.get(name) or Worktree()

    def board(self, worktree: str) -> Board:
        return self.boards.get(worktree) or Board()

    def unit(self, name: str) -> Unit:
        return self.units.get(name) or Unit()

    def session(self, name: str) -> Session:
        return self.sessions.get(name) or Session()

    def next_id(self, prefix: str) -> str:
        return f"{prefix}{self.serials.get(prefix, 0) + 1}"

    def note_id(self, name: str) -> None:
        """Ids come from the events, so that a damaged line shifts none of the later ones."""
        prefix, number = name[0], int(name[1:])
        self.serials[prefix] = max(self.serials.get(prefix, 0), number)

    def planned_task(self, worktree: str, session: str) -> str:
        """The id of the plan's task that a subagent was sent to do, or nothing."""
        name = self.session(session).task
        task = self.board(worktree).tasks.get(name)
        return name if task and task.planned else ""

    def waiting_override(self, worktree: str, guard: str) -> Override | None:
        for override in self.overrides:
            if not override.used and (override.granted.worktree, override.granted.guard) == (worktree, guard):
                return override
        return None
