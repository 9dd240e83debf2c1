"""What the workflow sends to the forge, and what it knows of the issues there."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import files, git
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import decode
from ocrew_guard.ledger.workflow_events import Published


class Closing(NamedTuple):
    by: str | None
    decision: str | None


class Issue(NamedTuple):
    number: int | None = None
    closed: dict[str, Any] | None = None  # `ocrew status --json` passes all of it on

    @property
    def closing(self) -> Closing | None:
        return Closing(self.closed.get("by"), self.closed.get("decision")) if self.closed else None


class Mirror(NamedTuple):
    issues: dict[str, Issue]


def publish(tx: ledger.Transaction, event: Published) -> None:
    """`ocrew mcp` follows these events and mirrors them, so a forge that is down loses nothing."""
    tx.append(event._replace(branch=git.branch(tx.project)))


def issues(project: Project) -> dict[str, Issue]:
    """The issue of each plan and escalation, by its uid, as the mirror last saw it."""
    try:
        return decode(
            Mirror, json.loads(files.read_bytes(os.path.join(project.state_dir, "forge.json")))
        ).issues
    except (OSError, ValueError):
        return {}
