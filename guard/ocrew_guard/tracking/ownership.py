"""Which uncommitted changes the crew may commit, which are held back, and what the person has lost."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes
from ocrew_guard.tracking import file_records, losses
from ocrew_guard.tracking.calls import Findings
from ocrew_guard.tracking.contents import Difference
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.rule_files import ENDING
from ocrew_guard.tracking.versions import Versions

TAKE = "crew_claim with `take: true`"
RECOVER = "`ocrew work recover`"
HELD_NOTICES = {
    "shared": "{paths}: not committed, since it holds a person's edit as well as the crew's. They can commit "
    "only their lines (`git commit -p`), take them out again, or let the crew commit both: "
    '`ocrew guard override shared --reason "..."`.',
    "unclear": "{paths}: not committed, since it changed during a command of {role} and may be a person's. "
    f"If the crew made it, a role that may edit it calls {TAKE}.",
    "outside": "{paths}: not committed, since {role} changed it and may not edit it. A role that may can "
    f"call {TAKE}, or a person can commit it.",
}


class Held(NamedTuple):
    path: str
    reason: Literal["shared", "unclear", "outside"]
    role: str


class Ownership(NamedTuple):
    """Each uncommitted path is in exactly one of the first three lists."""

    crew: list[str]
    held: list[Held]
    persons: list[str]
    lost: list[Loss]

    def held_notices(self) -> list[str]:
        groups: dict[tuple[str, str], list[str]] = {}
        for held in self.held:
            groups.setdefault((held.reason, held.role), []).append(held.path)
        return [
            HELD_NOTICES[reason].format(paths=listed(paths), role=role)
            for (reason, role), paths in groups.items()
        ]

    def loss_notices(self) -> list[str]:
        return loss_notices(self.lost)


def of(project: Project, state: State, status: dict[str, str] | None = None) -> Ownership:
    """Writes nothing. `status` is the result of `changes.dirty`, for a caller that has it already."""
    if status is None:
        status = changes.dirty(project)
    here, merging = state.worktree(project.worktree), git.merging(project)
    found = Ownership([], [], [], losses.still_open(project))
    for path, code in sorted(status.items()):
        hold = here.held.get(path)
        if path in here.shared and (path in here.authors or hold):
            found.held.append(Held(path, "shared", ""))
        elif hold:
            found.held.append(Held(path, hold.reason, hold.role))
        elif path in here.authors and here.written[path] != changes.digest(project, path):
            found.held.append(Held(path, "shared", ""))  # saved since the guard last looked
        elif path in here.authors or (merging and changes.is_staged(code)):
            found.crew.append(path)
        else:
            found.persons.append(path)
    return found


def persons_lines(project: Project, path: str) -> Difference:
    """The stripped lines that the person added and removed in their latest edit. Empty if that is unknown."""
    record = file_records.load(project, [path]).get(path)
    if record is None or not record.persons_version or record.suspect:
        return Difference(set(), set())
    return Versions(project).latest_persons_edit(record)


def loss_notices(lost: Iterable[Loss]) -> list[str]:
    groups: dict[tuple[str, str], set[str]] = {}
    for loss in lost:
        groups.setdefault((loss.how, loss.role), set()).add(loss.path)
    return [
        f"A person's uncommitted work in {listed(paths)} was {how} during a call of {role}. {RECOVER} "
        "brings it back."
        for (how, role), paths in groups.items()
    ]


def notes(findings: Findings) -> list[str]:
    """One line for each thing that an agent has to know of its call."""
    lines = []
    if findings.lost:
        lines.append(
            f"The person's uncommitted work in {listed(set(findings.lost))} was removed or overwritten "
            "during this call. Do not recreate it. If your task does not need that change, call crew_claim "
            f"with `undo: true` and those `paths`. Otherwise report that {RECOVER} brings it back."
        )
    if findings.outside:
        lines.append(
            f"{listed(set(findings.outside))} changed during this call, and your edit rules do not cover it, "
            "so it will not be committed. If you did it, report it, or call crew_claim with `undo: true`."
        )
    proposed = [path + ENDING for path in findings.disarmed]
    unclear = {path for path in findings.unclear if not path.startswith(tuple(proposed))}
    if unclear:
        lines.append(
            f"{listed(unclear, 20)} changed during a command, and may be the person's, so it stays out of "
            f"commits. For what you alone made, call {TAKE} and those `paths` or their folder."
        )
    background = {path for path in findings.background if not path.startswith(tuple(proposed))}
    if background:
        lines.append(
            f"{listed(background, 20)} changed between your commands, most likely by the person, so it "
            "stays out of commits. Only for a file that you know your background process writes, call "
            f"{TAKE} and its exact path."
        )
    if findings.too_large:
        lines.append(
            f"{listed(set(findings.too_large))} appeared during this call, is too large to save and may be "
            f"the person's, so it is now read-only. If your command made it, call {TAKE}."
        )
    persons = set(findings.persons) - set(findings.lost)
    if persons:
        lines.append(
            f"{listed(persons)} changed during this call, and holds the person's edits, so it stays out of "
            "commits. If your command changed it, say so in your report."
        )
    if findings.disarmed:
        lines.append(
            f"Only a person adds a protected file, so {listed(set(findings.disarmed))} now has the ending "
            f"{ENDING}. Go on, and mention it in your report."
        )
    return lines
