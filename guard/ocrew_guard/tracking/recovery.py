"""Bringing the person's work back. Whatever is in its place is moved aside, and never overwritten."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.events import ChangesSettled, WorkRecovered
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import within
from ocrew_guard.tracking import file_records, losses, memory, saves
from ocrew_guard.tracking.decisions import PATHS_IN_AN_EVENT
from ocrew_guard.tracking.looking import look
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.memory import Memory

SECONDS_OFFERED = 86400


class Recovered(NamedTuple):
    paths: list[str]
    displaced: list[str]
    aside: str  # the folder that now holds what was displaced


def recover(project: Project, only: Sequence[str], version: str, by: str) -> Recovered:
    """With no `version`, each file gets the last version that was surely the person's."""
    aside = os.path.join(saves.set_aside_folder(project), f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    with memory.editing(project) as remembered:
        look(project, remembered)
        chosen = _chosen(losses.load(project), only, version)
        displaced = []
        for loss in chosen:
            displaced += _put_back(project, loss, aside)
        paths = [loss.path for loss in chosen]
        _close(project, paths)
        if paths:
            ledger.log(project, WorkRecovered(paths[:PATHS_IN_AN_EVENT], len(paths), by))
            _end_crews_changes(project, [loss.path for loss in chosen if loss.certain])
            _note_as_the_persons(project, remembered)
    return Recovered(paths, displaced, aside)


def dismiss(project: Project, only: Sequence[str]) -> list[str]:
    with memory.editing(project):
        paths = [loss.path for loss in _chosen(losses.load(project), only, "")]
        _close(project, paths)
    return paths


def destroyed_midcall(project: Project, only: Sequence[str]) -> list[str]:
    """The files of which a version was lately written and destroyed during one command."""
    since = time.time() - SECONDS_OFFERED
    paths = {loss.path for loss in losses.load(project) if loss.how == "midcall" and loss.at > since}
    return sorted(path for path in paths if not only or within(only, path))


def _chosen(known: list[Loss], only: Sequence[str], version: str) -> list[Loss]:
    chosen: dict[str, Loss] = {}
    for loss in sorted(known, key=lambda loss: loss.certain):
        is_wanted = loss.id == version if version else loss.open
        if is_wanted and (not only or within(only, loss.path)):
            chosen[loss.path] = loss
    if version and not chosen:
        raise GuardError(f"No saved version has the id {version!r}. `ocrew work recover --list` shows them.")
    return sorted(chosen.values())


def _close(project: Project, paths: list[str]) -> None:
    """Their 30 days count from now."""
    closed, updated = set(paths), []
    for loss in losses.load(project):
        if loss.open and loss.path in closed:
            loss = loss._replace(open=False, at=time.time())
        updated.append(loss)
    losses.store(project, updated)


def _put_back(project: Project, loss: Loss, aside: str) -> list[str]:
    """Returns the path that had to be moved aside, if one had."""
    if not saves.is_intact(project, loss.digest):
        raise GuardError(
            f"The saved copy of {loss.path} is missing or damaged. Name the other paths to recover."
        )
    in_the_way = obstacle(project, loss.path)
    if in_the_way == loss.path and _is_back(project, loss):
        return []
    if in_the_way:
        kept = os.path.join(aside, os.path.normpath(project.prefix + in_the_way))
        os.makedirs(os.path.dirname(kept), exist_ok=True)
        shutil.move(project.absolute(in_the_way), kept)
    saves.write_out(project, loss.path, loss.digest, loss.mode)
    full = project.absolute(loss.path)
    if "/.git/" in full:  # git needs this folder in a repository, even when it is empty
        os.makedirs(full.rpartition("/.git/")[0] + "/.git/refs", exist_ok=True)
    return [in_the_way] if in_the_way else []


def _is_back(project: Project, loss: Loss) -> bool:
    if loss.digest == changes.EMPTY_FOLDER:
        return os.path.isdir(project.absolute(loss.path))
    return changes.digest(project, loss.path) == loss.digest


def obstacle(project: Project, path: str) -> str:
    """Whatever is at this path, or is a file or a link in the place of one of its folders."""
    parts = path.split("/")
    for depth in range(1, len(parts)):
        folder = "/".join(parts[:depth])
        full = project.absolute(folder)
        if os.path.islink(full) or (os.path.lexists(full) and not os.path.isdir(full)):
            return folder
    return path if os.path.lexists(project.absolute(path)) else ""


def _end_crews_changes(project: Project, paths: list[str]) -> None:
    """A recovered file is the person's alone again, unless they had made their edit on the crew's."""
    records = file_records.load(project, paths)
    with ledger.transaction(project) as tx:
        here = tx.state.worktree(project.worktree)
        ended = []
        for path in paths:
            if path in here.shared and path in records and not records[path].latest_edit_base:
                ended.append(path)
        if ended:
            tx.append(ChangesSettled(ended))


def _note_as_the_persons(project: Project, remembered: Memory) -> None:
    """Look with no call open, so that a command that is running is not taken for the files' writer."""
    calls, remembered.calls = remembered.calls, []
    look(project, remembered)
    remembered.calls = calls
