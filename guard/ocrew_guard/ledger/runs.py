"""A run is a request, a plan or a script that code carries out. These are its events and its state."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ocrew_guard.core import processes
from ocrew_guard.ledger.kinds import event


@event("run.started")
class RunStarted(NamedTuple):
    name: str
    way_on: str
    session: str
    process: processes.Process  # of the scheduler
    request: str = ""  # what the person asked for, if no plan or script holds that


@event("run.phase")
class PhaseBegan(NamedTuple):
    name: str


@event("run.job")
class JobOpened(NamedTuple):
    session: str
    phase: str
    resumes: bool = False  # the session's last turn was cut off


@event("run.skipped")
class JobSkipped(NamedTuple):
    role: str
    title: str
    outcome: str  # refused or failed
    reason: str


@event("run.ended")
class RunEnded(NamedTuple):
    outcome: str


@dataclass
class Phase:
    name: str
    started: int = 0  # subagents
    ended: int = 0
    tokens: int = 0


@dataclass
class Run:
    name: str
    way_on: str
    process: processes.Process
    request: str = ""
    outcome: str = ""
    phase: str = ""
    skipped: int = 0
    phases: dict[str, Phase] = field(default_factory=dict)
    phase_of: dict[str, str] = field(default_factory=dict)  # by a subagent's session

    def status(self) -> str:
        if self.outcome:
            return self.outcome
        return "running" if processes.alive(self.process) else "interrupted"
