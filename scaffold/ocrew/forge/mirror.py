"""Keeps the forge in step with the workflow. The guard never waits for it, and only writes its ledger."""

import json
import sys
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ocrew import handover
from ocrew.forge import outbox, proposal
from ocrew.forge.checkout import has_branch
from ocrew.forge.client import Forge, ForgeDown, ForgeError, Json
from ocrew.forge.keys import token_from_environment
from ocrew.forge.location import locate
from ocrew.forge.proposal import Proposal
from ocrew.forge.publishing import Publisher
from ocrew.forge.repository import Repository
from ocrew_sync.core.errors import OcrewError, describe

SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_BETWEEN_RETRIES = 30


class Delivery(NamedTuple):
    topic: str
    title: str
    url: str = ""
    error: str = ""


class Mirror:
    def __init__(self, root: Path, url: str = "", repository: str = ""):
        self.root = root
        self._named = url, repository
        self._followed = -1
        self._retry_at: float | None = None

    @cached_property
    def repo(self) -> Repository:
        location = locate(self.root, *self._named)
        if not location.repository:
            raise OcrewError(
                f"No remote of this clone is on {location.url}. A person sets it up: ocrew forge"
            )
        # An agent is waiting, and OpenCode gives up on a tool after a minute.
        forge = Forge(location.url, token_from_environment(), timeout=10, attempts=2)
        return Repository(forge, location.repository)

    def _ask_guard(self, *command: str) -> Json:
        answer = handover.capture(self.root, *command)
        if answer.returncode:
            raise OcrewError(f"The guard failed; run `ocrew doctor`.\n{answer.stderr.strip()}")
        return dict(json.loads(answer.stdout))

    @cached_property
    def _ledger(self) -> Path:
        return Path(self._ask_guard("evidence")["ledger"])

    def catch_up(self, patient: bool = False) -> list[Delivery]:
        """Deliver what is waiting. A patient caller leaves a failed delivery alone for a while."""
        repo, ledger = self.repo, self._ledger
        size = outbox.size(ledger)
        retry = self._retry_at is not None and (not patient or time.monotonic() >= self._retry_at)
        if size == self._followed and not retry:
            return []
        with outbox.opened(ledger, repo.url) as state:
            deliveries = self._deliver(state)
            self._note_waiting(state)
        self._followed = size
        return deliveries

    def look_back(self) -> None:
        """Let `ocrew status` know of escalations whose issue has been closed."""
        with outbox.opened(self._ledger, self.repo.url) as state:
            Publisher(self.repo, state["issues"]).note_closings()

    def waiting(self) -> list[Delivery]:
        with outbox.opened(self._ledger, self.repo.url) as state:
            events = [Delivery(event["topic"], event["title"]) for event in state["pending"]]
            return events + [Delivery("pull request", pull["title"]) for pull in state["pulls"].values()]

    def _note_waiting(self, state: Json) -> None:
        waiting = state["pending"] or state["pulls"]
        self._retry_at = time.monotonic() + SECONDS_BETWEEN_RETRIES if waiting else None

    def _deliver(self, state: Json) -> list[Delivery]:
        """In order. A refusal holds up only what depends on it; an outage holds up everything."""
        publisher = Publisher(self.repo, state["issues"])
        deliveries, outage, held = [], "", set[str]()
        for event in list(state["pending"]):
            error = outage or ("waits for an earlier item" if held & {event["id"], event.get("plan")} else "")
            try:
                if not error:
                    publisher.publish(event)
                    state["pending"].remove(event)
            except ForgeError as failure:
                error = str(failure)
                outage = error if isinstance(failure, ForgeDown) else ""
                if event["id"] not in state["issues"]:
                    held.add(event["id"])
            url = state["issues"].get(event["id"], {}).get("url", "")
            deliveries.append(Delivery(event["topic"], event["title"], url, error))
        for branch, fields in list(state["pulls"].items()):
            error, url = outage, ""
            try:
                if not error:
                    url = self._open(state, Proposal(**fields))
            except ForgeError as failure:
                error = str(failure)
            if url or not has_branch(self.root, branch):
                del state["pulls"][branch]
            deliveries.append(Delivery("pull request", fields["title"], url, error))
        return deliveries

    def _open(self, state: Json, wanted: Proposal) -> str:
        return proposal.submit(self.repo, wanted, state["issues"], self._ask_guard("evidence")["commits"])

    def propose(self, wanted: Proposal) -> str:
        status = self._ask_guard("status", "--json")
        by_hand = list(dict.fromkeys([*wanted.by_hand, *status["by_hand"]]))
        wanted = wanted._replace(plan=status["plan_id"] or "", by_hand=by_hand)
        with outbox.opened(self._ledger, self.repo.url) as state:
            state["pulls"].pop(wanted.branch, None)
            try:
                return f"The pull request is at {self._open(state, wanted)}"
            except ForgeDown as error:
                state["pulls"][wanted.branch] = wanted._asdict()
                self._note_waiting(state)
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
            except (OcrewError, OSError) as error:
                errors, pause = {describe(error)}, SECONDS_BETWEEN_RETRIES
            for message in errors - reported:
                print(f"ocrew: {message}", file=sys.stderr)
            reported |= errors
            if last:
                return
            last = stop.wait(pause)
