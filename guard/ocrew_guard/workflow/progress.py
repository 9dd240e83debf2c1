"""How far the worktree's run has come, as the state file and `ocrew status` show it."""

from __future__ import annotations

from typing import NamedTuple

from ocrew_guard.ledger.runs import Phase, Run


class Progress(NamedTuple):
    name: str
    way_on: str
    status: str
    phase: str
    skipped: int
    phases: list[Phase]
    request: str

    @property
    def is_unfinished(self) -> bool:
        return self.status in ("interrupted", "stopped")

    def headline(self) -> str:
        text = f"{self.name}, {self.status}"
        if self.phase and self.status != "finished":
            text += f" in the phase {self.phase}"
        if self.skipped:
            text += f"; subagents refused or failed: {self.skipped}"
        if self.is_unfinished:
            text += f"; {self.way_on} goes on with it"
        return text

    def phase_lines(self) -> list[str]:
        lines = []
        for phase in self.phases:
            name = phase.name or "unnamed"
            counts = f"{phase.ended} of {phase.started} subagents ended, {phase.tokens:,} tokens"
            lines.append(f"{name}: {counts}" if phase.started else name)
        return lines


def of(run: Run | None) -> Progress | None:
    if run is None:
        return None
    phases = list(run.phases.values())
    return Progress(run.name, run.way_on, run.status(), run.phase, run.skipped, phases, run.request)
