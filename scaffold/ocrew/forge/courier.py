"""Delivers plans, escalations and pull requests to the forge.

The guard only records them in its ledger, so it never has to wait for the forge.
"""

import sys
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ocrew import handover
from ocrew.forge import outbox, proposal
from ocrew.forge.backends import connect
from ocrew.forge.backends.http import HURRIED
from ocrew.forge.checkout import has_branch
from ocrew.forge.errors import ForgeDown, ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.keys import crew_token, persons_token
from ocrew.forge.location import locate
from ocrew.forge.outbox import Outbox, Proposal
from ocrew.forge.publishing import Publisher
from ocrew_guard import ledger
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.workflow_events import Published
from ocrew_sync.core.errors import OcrewError

SECONDS_BETWEEN_POLLS = 0.25
SECONDS_BETWEEN_RETRIES = 30
# A delivery by hand holds the outbox's lock, which agents need too, so it does not wait out a long limit.
BY_HAND = HURRIED._replace(longest_wait=90)


class Delivery(NamedTuple):
    topic: str
    title: str
    url: str = ""
    error: str = ""


class Courier:
    """`url` and `repository` are what a person typed. `for_person` is False when agents use it."""

    def __init__(self, root: Path, url: str = "", repository: str = "", for_person: bool = False):
        self.root = root
        self._given_url = url
        self._given_repository = repository
        self._for_person = for_person
        self._ledger_size_seen = -1
        self._retry_at: float | None = None

    @cached_property
    def repo(self) -> Repository:
        kind, url, name = locate(self.root, self._given_url, self._given_repository)
        if not name:
            raise OcrewError(f"No remote of this clone is on {url}. A person sets it up: ocrew forge")
        if self._for_person:
            return connect(kind, url, persons_token(kind, url), BY_HAND).repository(name)
        return connect(kind, url, crew_token(kind, url), HURRIED).repository(name)

    @cached_property
    def _project(self) -> Project:
        return handover.open_project(self.root)

    def catch_up(self, retry_now: bool = True) -> list[Delivery]:
        """Deliver what is waiting. Without `retry_now`, a failed delivery waits for its pause to end."""
        address = self.repo.url
        size = outbox.ledger_size(self._project)
        is_retry_due = self._retry_at is not None and (retry_now or time.monotonic() >= self._retry_at)
        if size == self._ledger_size_seen and not is_retry_due:
            return []
        with outbox.opened(self._project, address) as box:
            deliveries = Round(self, box).deliver()
            self._note_waiting(box)
        self._ledger_size_seen = size
        return deliveries

    def note_closed_escalations(self) -> None:
        """Let `ocrew status` know of escalations whose issue has been closed."""
        with outbox.opened(self._project, self.repo.url) as box:
            Publisher(self.repo, box.issues).note_closings()

    def waiting(self) -> list[Delivery]:
        with outbox.opened(self._project, self.repo.url) as box:
            items = [Delivery(item.topic, item.title) for item in box.pending]
            return items + [Delivery("pull request", pull.title) for pull in box.pulls.values()]

    def _note_waiting(self, box: Outbox) -> None:
        if box.pending or box.pulls:
            self._retry_at = time.monotonic() + SECONDS_BETWEEN_RETRIES
        else:
            self._retry_at = None

    def submit(self, box: Outbox, wanted: Proposal) -> str:
        return proposal.submit(self.repo, wanted, box.issues, ledger.read(self._project).commits)

    def propose(self, wanted: Proposal) -> str:
        board = ledger.read(self._project).board(self._project.worktree)
        wanted = wanted._replace(by_hand=list(dict.fromkeys([*wanted.by_hand, *board.by_hand])))
        if board.plan:
            wanted = wanted._replace(plan=board.plan.id)
        with outbox.opened(self._project, self.repo.url) as box:
            box.pulls.pop(wanted.branch, None)
            try:
                return f"The pull request is at {self.submit(box, wanted)}"
            except ForgeDown as error:
                box.pulls[wanted.branch] = wanted
                self._note_waiting(box)
                return f"{error} The pull request is queued: it opens once the branch is on the forge."

    def follow(self, stop: threading.Event) -> None:
        """Catch up until told to stop, and once more after that."""
        reported: set[str] = set()
        is_last_round = False
        check_closed_at = 0.0
        while True:
            pause = SECONDS_BETWEEN_POLLS
            try:
                errors = {delivery.error for delivery in self.catch_up(retry_now=False) if delivery.error}
                if not errors and not is_last_round and time.monotonic() >= check_closed_at:
                    check_closed_at = time.monotonic() + SECONDS_BETWEEN_RETRIES
                    with suppress(ForgeError):  # Nothing is lost, and the next try may work.
                        self.note_closed_escalations()
            except (OcrewError, GuardError, OSError) as error:
                errors = {str(error)}
                pause = SECONDS_BETWEEN_RETRIES
            for message in errors - reported:
                print(f"ocrew: {message}", file=sys.stderr)
            reported |= errors
            if is_last_round:
                return
            is_last_round = stop.wait(pause)


class Round:
    """One attempt to deliver everything that waits, in order.

    A refusal holds up only the items that depend on the refused one. An outage holds up all the rest.
    """

    def __init__(self, courier: Courier, box: Outbox):
        self.courier = courier
        self.box = box
        self.publisher = Publisher(courier.repo, box.issues)
        self.outage = ""
        self.without_issue: set[str] = set()

    def deliver(self) -> list[Delivery]:
        deliveries = []
        for item in list(self.box.pending):
            delivery = Delivery(item.topic, item.title, error=self._publish(item))
            if item.id in self.box.issues:
                delivery = delivery._replace(url=self.box.issues[item.id].url)
            deliveries.append(delivery)
        for wanted in list(self.box.pulls.values()):
            delivery = self._submit(wanted)
            deliveries.append(delivery)
            if delivery.url or not has_branch(self.courier.root, wanted.branch):
                del self.box.pulls[wanted.branch]
        return deliveries

    def _publish(self, item: Published) -> str:
        """Returns why the item still waits, if it does."""
        if self.outage:
            return self.outage
        if self.without_issue & {item.id, item.plan}:
            return "waits for an earlier item"
        try:
            self.publisher.publish(item)
        except ForgeError as error:
            if isinstance(error, ForgeDown):
                self.outage = str(error)
            if item.id not in self.box.issues:
                self.without_issue.add(item.id)
            return str(error)
        self.box.pending.remove(item)
        return ""

    def _submit(self, wanted: Proposal) -> Delivery:
        delivery = Delivery("pull request", wanted.title)
        if self.outage:
            return delivery._replace(error=self.outage)
        try:
            return delivery._replace(url=self.courier.submit(self.box, wanted))
        except ForgeError as error:
            return delivery._replace(error=str(error))
