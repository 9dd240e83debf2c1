"""Sync many projects. One that fails does not stop the others."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.workers import LEAST_FOR_WORKERS, in_parallel
from ocrew_sync.planning.guest.untold import notes_on_untold_tools
from ocrew_sync.planning.named_files import names_not_in, unknown_file_error
from ocrew_sync.planning.outcome import Outcome, failure, outcome_of
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import in_linked_worktree, repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.unreadable import may_hide_a_project
from ocrew_sync.writing.apply import applied, locked, recover
from ocrew_sync.writing.journal import last_run
from ocrew_sync.writing.undo import undo

T = TypeVar("T")

WORKTREE_SKIPPED = "a linked worktree; merge the synced branch into it, or pass --worktrees"


class Mode(NamedTuple):
    dry_run: bool = False
    commit: bool = False
    branch: str | None = None
    undo: bool = False
    worktrees: bool = False
    # The start time of this run, which its journals record. With `undo`, that of the run to take back.
    run: int = 0


def sync_projects(
    projects: Sequence[Path], syncer: Syncer, mode: Mode, keep: Callable[[Outcome], T]
) -> Iterator[T]:
    """Yields what `keep` makes of each outcome. Whole outcomes hold the files' contents, and are large."""
    if mode.undo:
        mode = mode._replace(run=max(last_run(Folder(project)) for project in projects))
    else:
        mode = mode._replace(run=time.time_ns())

    def sync(group: list[Path]) -> list[T]:
        return list(map(keep, _sync_group(group, syncer, mode)))

    first, *rest = _groups(projects, mode)
    # One project goes ahead. A wrong option then ends the run before any other project is touched, and
    # the workers start with the template already opened and rendered.
    yield from sync(first)
    if len(rest) >= LEAST_FOR_WORKERS:
        syncer.sources.make_clones_folder()
    yield from chain.from_iterable(in_parallel(sync, rest))


def unreadable_outcome(folder: Path) -> Outcome:
    cause = "this folder cannot be read, so no project in it was synced"
    return Outcome(str(folder), "failed" if may_hide_a_project(folder) else "skipped", error=cause)


def refuse_unknown_files(names: Sequence[str], projects: Sequence[Path]) -> None:
    unknown = [name for name in names if not os.path.isfile(name)]
    for project in projects:
        if unknown:
            unknown = names_not_in(Folder(project), unknown)
    if unknown:
        raise unknown_file_error(unknown[0])


def _groups(projects: Sequence[Path], mode: Mode) -> list[list[Path]]:
    """Group the projects that must be synced one after another, outer ones first.

    Commits in one repository cannot be made side by side. And OpenCode gives a nested project the rules of
    the projects around it, so its denies can be proved only after those are written.
    """
    real = {project: os.path.realpath(project) for project in projects}
    known = set(real.values())
    groups: dict[str, list[Path]] = {}
    for project in projects:
        if mode.commit or mode.branch:
            key = str(repository_top(project) or real[project])
        else:
            key = _outermost(real[project], known)
        groups.setdefault(key, []).append(project)
    for group in groups.values():
        group.sort(key=lambda project: real[project].split("/"))
    return list(groups.values())


def _outermost(project: str, projects: set[str]) -> str:
    outermost = folder = project
    while folder != "/":
        folder = os.path.dirname(folder)
        if folder in projects:
            outermost = folder
    return outermost


def _sync_group(projects: list[Path], syncer: Syncer, mode: Mode) -> list[Outcome]:
    outcomes, for_branch = [], []
    for project in projects:
        try:
            if not mode.worktrees and in_linked_worktree(project):
                outcomes.append(Outcome(str(project), "skipped", error=WORKTREE_SKIPPED))
            elif mode.branch:
                for_branch.append(project)
            else:
                outcomes.append(_sync_in_place(project, syncer, mode))
        except (OcrewError, OSError) as error:
            outcomes.append(failure(str(project), error))
    if for_branch:
        try:
            outcomes += _sync_on_branch(for_branch, syncer, mode)
        except (OcrewError, OSError) as error:
            outcomes += (failure(str(project), error) for project in for_branch)
    return outcomes


def _sync_in_place(project: Path, syncer: Syncer, mode: Mode) -> Outcome:
    folder = Folder(project)
    with locked(folder):
        if not mode.dry_run:
            recover(folder)
        if mode.undo:
            if 0 < last_run(folder) < mode.run:
                return Outcome(str(project), "skipped", error="the last sync changed nothing here")
            return undo(str(project), folder, mode.dry_run)
        draft = syncer.plan(folder, Path(folder.root))
        draft.notes += notes_on_untold_tools(draft, Path(folder.root))
        outcome = outcome_of(str(project), draft, written=not mode.dry_run)
        if mode.dry_run:
            return outcome
        if not mode.commit:
            with applied(folder, outcome.changes, mode.run):
                return outcome
        from ocrew_sync.writing.commit import Committer  # slow to import, and most runs make no commit

        committer = Committer(folder)
        with applied(folder, outcome.changes, mode.run):
            return outcome._replace(commit=committer.commit(syncer))


def _sync_on_branch(projects: list[Path], syncer: Syncer, mode: Mode) -> list[Outcome]:
    from ocrew_sync.writing.branch import sync_branch  # slow to import, like `Committer`

    top = repository_top(projects[0])
    if top is None:
        raise OcrewError("--branch needs a git repository")
    folders = [f"{project.resolve()}/".removeprefix(f"{top}/") for project in projects]
    result = sync_branch(top, mode.branch or "", "HEAD", syncer, mode.dry_run, folders)
    outcomes = []
    for project, outcome in zip(projects, result.outcomes, strict=True):
        outcomes.append(outcome._replace(project=str(project), commit=result.commit))
    return outcomes
