"""Sync many projects. One that fails does not stop the others."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.workers import LEAST_FOR_WORKERS, in_parallel
from ocrew_sync.planning.syncer import Outcome, Syncer, failure, outcome_of
from ocrew_sync.project.discovery import in_linked_worktree, repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.writing.apply import applied, last_run, locked, recover

T = TypeVar("T")

WORKTREE_SKIPPED = "a linked worktree; merge the synced branch into it, or pass --worktrees"


class Mode(NamedTuple):
    dry_run: bool = False
    commit: bool = False
    branch: str | None = None
    undo: bool = False
    worktrees: bool = False
    # Names the run that writes, or with `undo` the one to take back.
    run: int = 0


def sync_projects(
    projects: Sequence[Path], syncer: Syncer, mode: Mode, keep: Callable[[Outcome], T]
) -> Iterator[T]:
    """`keep` takes from an outcome what the caller needs, since the whole of it holds the files' contents."""
    mode = mode._replace(
        run=max(last_run(Folder(project)) for project in projects) if mode.undo else time.time_ns()
    )
    # Commits in one repository cannot be made side by side.
    by_repository: dict[Path, list[Path]] = {}
    for project in projects:
        shared = repository_top(project) if mode.commit or mode.branch else None
        by_repository.setdefault(shared or project, []).append(project)

    def sync(group: list[Path]) -> list[T]:
        return list(map(keep, _sync_group(group, syncer, mode)))

    first, *rest = by_repository.values()
    # The first shows a wrong call before any other is touched, and opens the template for all.
    yield from sync(first)
    if len(rest) >= LEAST_FOR_WORKERS:
        syncer.sources.share()
    yield from chain.from_iterable(in_parallel(sync, rest))


def _sync_group(projects: list[Path], syncer: Syncer, mode: Mode) -> Iterator[Outcome]:
    skipped = [project for project in projects if not mode.worktrees and in_linked_worktree(project)]
    yield from (Outcome(str(project), "skipped", error=WORKTREE_SKIPPED) for project in skipped)
    projects = [project for project in projects if project not in skipped]
    for batch in filter(None, [projects] if mode.branch else [[project] for project in projects]):
        try:
            yield from (
                _sync_on_branch(batch, syncer, mode)
                if mode.branch
                else [_sync_in_place(batch[0], syncer, mode)]
            )
        except (OcrewError, OSError) as error:
            for project in batch:
                yield failure(str(project), error)


def _sync_in_place(project: Path, syncer: Syncer, mode: Mode) -> Outcome:
    folder = Folder(project)
    with locked(folder):
        if not mode.dry_run:
            recover(folder)
        if mode.undo:
            from ocrew_sync.writing.undo import undo

            if 0 < last_run(folder) < mode.run:
                return Outcome(str(project), "skipped", error="the last sync changed nothing here")
            return undo(str(project), folder, mode.dry_run)
        draft = syncer.plan(folder, Path(folder.root))
        outcome = outcome_of(str(project), draft, written=not mode.dry_run)
        if mode.dry_run:
            return outcome
        committer = None
        if mode.commit:
            from ocrew_sync.writing.commit import Committer

            committer = Committer(folder)
        with applied(folder, outcome.changes, mode.run):
            return outcome._replace(commit=committer.commit(syncer) if committer else None)


def _sync_on_branch(projects: list[Path], syncer: Syncer, mode: Mode) -> list[Outcome]:
    from ocrew_sync.writing.branch import sync_branch

    top = repository_top(projects[0])
    if top is None:
        raise OcrewError("--branch needs a git repository")
    folders = [f"{project.resolve()}/".removeprefix(f"{top}/") for project in projects]
    result = sync_branch(top, mode.branch or "", "HEAD", syncer, mode.dry_run, folders)
    return [
        outcome._replace(project=str(project), commit=result.commit)
        for project, outcome in zip(projects, result.outcomes, strict=True)
    ]
