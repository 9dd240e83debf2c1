"""A person's choice to have plain OpenCode in their clone, with no crew and no guard."""

from __future__ import annotations

import os

from ocrew_guard import ledger
from ocrew_guard.core import people
from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.events import GuardSwitchedOff, GuardSwitchedOn

NOTICE = (
    "The crew and its guard are off in this clone, so OpenCode is plain. `ocrew guard on` brings them back."
)
WAY_OUT = (
    "For plain OpenCode in this clone, the person can run `ocrew guard off` "
    "(without ocrew: `python3 .ocrew/guard off`)."
)


def is_off(project: Project) -> bool:
    return os.path.exists(_marker(project))


def with_way_out(project: Project, actor: Actor, refusal: str) -> str:
    """Somebody who talks to `build` or to an agent of their own may not want the crew's rules at all."""
    if actor.role in project.settings.roles or actor.parent:
        return refusal
    return f"{refusal} {WAY_OUT}"


def switch(project: Project, off: bool) -> None:
    if off == is_off(project):
        return
    if off:
        ledger.log(project, GuardSwitchedOff(people.name(project)))
        write_atomically(_marker(project), "")
    else:
        os.remove(_marker(project))
        ledger.log(project, GuardSwitchedOn(people.name(project)))


def _marker(project: Project) -> str:
    """It lies in git's own folder, where no commit can put it and no agent may write."""
    return os.path.join(project.state_dir, "off")
