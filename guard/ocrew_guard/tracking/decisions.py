"""What one look at a worktree decided, and its events for the ledger."""

from __future__ import annotations

from collections import defaultdict

from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import events
from ocrew_guard.ledger.kinds import Event
from ocrew_guard.ledger.state import Worktree
from ocrew_guard.tracking.losses import Loss

PATHS_IN_AN_EVENT = 50


class Decisions:
    def __init__(self, here: Worktree) -> None:
        self.here = here
        self.written: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by role, each path's digest
        self.held: defaultdict[tuple[str, events.HoldReason], list[str]] = defaultdict(list)
        self.released: list[str] = []  # no longer held
        self.shared: list[str] = []
        self.unshared: list[str] = []
        self.settled: list[str] = []  # no longer an uncommitted change of the crew's
        self.losses: list[Loss] = []

    def record(self, project: Project) -> None:
        new_events = self._events()
        if new_events:
            with ledger.transaction(project) as tx:
                for event in new_events:
                    tx.append(event)

    def _events(self) -> list[Event]:
        found: list[Event] = []
        for role, digests in self.written.items():
            found.append(events.Changed(role, digests, shared=[]))
        if self.released:
            found.append(events.ChangesTaken(self.released))
        for (role, reason), paths in self.held.items():
            found.append(events.ChangesHeld(role, reason, paths))
        newly_shared = set(self.shared) - self.here.shared
        if newly_shared:
            found.append(events.ChangesShared(sorted(newly_shared)))
        if self.settled or self.unshared:
            found.append(events.ChangesSettled(sorted(self.settled), self.unshared))
        lost_by_role = defaultdict(list)
        for loss in self.losses:
            if loss.open:
                lost_by_role[loss.role].append(loss.path)
        for role, paths in lost_by_role.items():
            found.append(events.WorkLost(role, paths[:PATHS_IN_AN_EVENT], len(paths)))
        return found
