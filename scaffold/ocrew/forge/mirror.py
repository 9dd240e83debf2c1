"""Keeps the forge in step with the workflow. The guard never waits for it, and only writes its ledger."""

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

SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_BETWEEN_RETRIES = 30
# Long enough for a passing rate limit, but not for an hour's: agents wait for the same outbox.
BY_HAND = HURRIED._replace(longest_wait=90)


class Delivery(NamedTuple):
    topic: str
    title: str
    url: str = ""
    error: str = ""


class Mirror:
    """`url` and `repository` are what a person typed. `for_person` is False when agents use it."""

    def __init__(self, root: Path, url: str = "", repository: str = "", for_person: bool = False):
        self.root = root
        self._named = url, repository
        self._for_person = for_person
        self._followed = -1
        self._retry_at: float | None = None

    @cached_property
    def repo(self) -> Repository:
        kind, url, name = locate(self.root, *self._named)
        if not name:
            raise OcrewError(f"No remote of this clone is on {url}. A person sets it up: ocrew forge")
        if self._for_person:
            return connect(kind, url, persons_token(kind, url), BY_HAND).repository(name)
        return connect(kind, url, crew_token(kind, url), HURRIED).repository(name)

    @cached_property
    def _project(self) -> Project:
        return handover.open_project(self.root)

    def catch_up(self, patient: bool = False) -> list[Delivery]:
        """Deliver what is waiting. A patient caller leaves a failed delivery alone for a while."""
        address = self.repo.url
        size = outbox.ledger_size(self._project)
        retry = self._retry_at is not None and (not patient or time.monotonic() >= self._retry_at)
        if size == self._followed and not retry:
            return []
        with outbox.opened(self._project, address) as box:
            deliveries = Round(self, box).deliver()
            self._note_waiting(box)
        self._followed = size
        return deliveries

    def look_back(self) -> None:
        """Let `ocrew status` know of escalations whose issue has been closed."""
        with outbox.opened(self._project, self.repo.url) as box:
            Publisher(self.repo, box.issues).note_closings()

    def waiting(self) -> list[Delivery]:
        with outbox.opened(self._project, self.repo.url) as box:
            items = [Delivery(item.topic, item.title) for item in box.pending]
            return items + [Delivery("pull request", pull.title) for pull in box.pulls.values()]

    def _note_waiting(self, box: Outbox) -> None:
        self._retry_at = time.monotonic() + SECONDS_BETWEEN_RETRIES if box.pending or box.pulls else None

    def submit(self, box: Outbox, wanted: Proposal) -> str:
        return proposal.submit(self.repo, wanted, box.issues, ledger.read(self._project).commits)

    def propose(self, wanted: Proposal) -> str:
        board = ledger.read(self._project).board(self._project.worktree)
        by_hand = list(dict.fromkeys([*wanted.by_hand, *board.by_hand]))
        wanted = wanted._replace(plan=board.plan.id if board.plan else "", by_hand=by_hand)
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
        last, look_back_at = False, 0.0
        while True:
            pause = SECONDS_BETWEEN_LOOKS
            try:
                errors = {delivery.error for delivery in self.catch_up(patient=True) if delivery.error}
                if not (errors or last) and time.monotonic() >= look_back_at:
                    look_back_at = time.monotonic() + SECONDS_BETWEEN_RETRIES
                    with suppress(ForgeError):  # Nothing is lost, and the next look may work.
                        self.look_back()
            except (OcrewError, GuardError, OSError) as error:
                errors, pause = {str(error)}, SECONDS_BETWEEN_RETRIES
            for message in errors - reported:
                print(f"ocrew: {message}", file=sys.stderr)
            reported |= errors
            if last:
                return
            last = stop.wait(pause)


class Round:
    """One attempt at all that waits, in order. A refusal holds up only what depends on the refused item,
    and an outage holds up everything."""

    def __init__(self, mirror: Mirror, box: Outbox):
        self.mirror = mirror
        self.box = box
        self.publisher = Publisher(mirror.repo, box.issues)
        self.outage = ""
        self.without_issue: set[str] = set()

    def deliver(self) -> list[Delivery]:
        deliveries = []
        for item in list(self.box.pending):
            error = self._publish(item)
            link = self.box.issues.get(item.id)
            deliveries.append(Delivery(item.topic, item.title, link.url if link else "", error))
        for wanted in list(self.box.pulls.values()):
            deliveries.append(self._submit(wanted))
            if deliveries[-1].url or not has_branch(self.mirror.root, wanted.branch):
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
            return delivery._replace(url=self.mirror.submit(self.box, wanted))
        except ForgeError as error:
            return delivery._replace(error=str(error))
