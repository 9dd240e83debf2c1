"""The commands `accept` and `restore`, which end a pause of the crew."""

from __future__ import annotations

from argparse import Namespace

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command
from ocrew_guard.cli.terminal import say
from ocrew_guard.core import people
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.events import DamageAccepted, Pause, Resumed
from ocrew_guard.policy import watch


def _pause(project: Project) -> Pause:
    pause = ledger.read(project).worktree(project.worktree).pause
    if pause is None:
        raise Refusal("The crew is not paused in this worktree.")
    return pause


def _accept(project: Project, args: Namespace) -> int:
    marks = list(ledger.read(project).damaged)
    if marks:
        ledger.log(project, DamageAccepted(marks, by=people.name(project)))
        print("The ledger's damaged lines are ignored from now on.")
        return 0
    pause = _pause(project)
    ledger.log(project, Resumed("accepted", by=people.name(project)))
    print(f"Kept {listed(pause.changed)}. The crew can go on.")
    return 0


def _restore(project: Project, args: Namespace) -> int:
    pause = _pause(project)
    aside = watch.restore(project, pause)
    ledger.log(project, Resumed("restored", by=people.name(project)))
    uncopied = list(pause.others)
    uncopied += [path for path, old in pause.files.items() if old == "present"]
    restored = {*pause.files, *pause.refs} - set(uncopied)
    if restored:
        print(f"Restored {listed(restored)}. What they held is in\n{aside}")
    if uncopied:
        say(f"The guard has no copy of {listed(uncopied)}: use git or `ocrew work restore`.")
    print("The crew can go on.")
    return 0


COMMANDS = [
    Command("accept", "keep the changes that paused the crew", _accept, person_only=True),
    Command("restore", "undo the changes that paused the crew", _restore, person_only=True),
]
