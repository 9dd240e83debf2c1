"""What one look at a worktree decided, and its events for the ledger."""

from __future__ import annotations

from collections import defaultdict

from ocrew_guard.ledger import Transaction, events
from ocrew_guard.tracking.losses import Loss

PATHS_IN_AN_EVENT = 50


class Decisions:
    def __init__(self) -> None:
        self.written: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by role, each path's digest
        self.held: defaultdict[tuple[str, events.HoldReason], list[str]] = defaultdict(list)
        self.released: list[str] = []  # held no longer
        self.shared: list[str] = []
        self.unshared: list[str] = []
        self.settled: list[str] = []  # the crew's no longer
        self.losses: list[Loss] = []

    def record(self, tx: Transaction) -> None:
        for role, digests in self.written.items():
            tx.append(events.Changed(role, digests, shared=[]))
        if self.released:
            tx.append(events.ChangesTaken(self.released))
        for (role, reason), paths in self.held.items():
            tx.append(events.ChangesHeld(role, reason, paths))
        newly_shared = set(self.shared) - tx.state.worktree(tx.project.worktree).shared
        if newly_shared:
            tx.append(events.ChangesShared(sorted(newly_shared)))
        if self.settled or self.unshared:
            tx.append(events.ChangesSettled(sorted(self.settled), self.unshared))
        for role in sorted({loss.role for loss in self.losses if loss.open}):
            paths = [loss.path for loss in self.losses if loss.open and loss.role == role]
            tx.append(events.WorkLost(role, paths[:PATHS_IN_AN_EVENT], len(paths)))
