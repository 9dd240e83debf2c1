"""Telling a person's moves of a ref from an agent's, where no sandbox keeps agents away from refs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.events import Contents

# In an agent's shell, git signs this clone's reflogs with this name.
AGENT_NAME = "ocrew agent"
MOST_MOVES_READ = 200
ON_A_BRANCH = "ref: refs/heads/"


class Move(NamedTuple):
    commit: str
    name: str
    message: str


def moved_by_agents(project: Project, earlier: Contents, now: Mapping[str, str | None]) -> Contents:
    """The refs that an agent has moved, each with the value that it had after a person last moved it."""
    left = {ref: _as_a_person_left_it(project, ref, old, now.get(ref)) for ref, old in earlier.items()}
    return {ref: value for ref, value in left.items() if value != now.get(ref)}


def _as_a_person_left_it(project: Project, ref: str, earlier: str | None, now: str | None) -> str | None:
    """What a ref would hold had only people moved it since it held `earlier`. None stands for no ref."""
    reflog = ("log", "-g", f"-{MOST_MOVES_READ}", "--no-show-signature", "--format=%H%x00%gn%x00%gs")
    lines = git(project, *reflog, ref, "--", check=False).split("\n")
    moves = [Move(*line.split("\0")) for line in lines if line]
    if now and now.startswith(ON_A_BRANCH):
        # HEAD's reflog names a branch only in its messages.
        branch = now.removeprefix(ON_A_BRANCH)
        for move in moves:
            if move.message.endswith((f" to {branch}", f" to refs/heads/{branch}")):
                return earlier if move.name == AGENT_NAME else now
        return earlier
    for move in moves:
        if move.commit == earlier:
            break
        if move.name != AGENT_NAME:
            return move.commit if move.commit == now or ref != "HEAD" else earlier
    return earlier
