"""Sync many projects. One that fails does not stop the others."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.apply import applied, locked, recover
from ocrew_sync.discovery import in_linked_worktree, repository_top
from ocrew_sync.errors import OcrewError
from ocrew_sync.folder import Folder
from ocrew_sync.syncer import Outcome, Syncer, failure, outcome_of

WORKTREE_SKIPPED = "a linked worktree; merge the synced branch into it, or pass --worktrees"


class Mode(NamedTuple):
    dry_run: bool = False
    commit: bool = False
    branch: str | None = None
    undo: bool = False
    worktrees: bool = False


def sync_projects(projects: Sequence[Path], syncer: Syncer, mode: Mode) -> Iterator[Outcome]:
    on_branch: dict[Path | None, list[Path]] = {}
    for project in projects:
        if not mode.worktrees and in_linked_worktree(project):
            yield Outcome(str(project), "skipped", error=WORKTREE_SKIPPED)
        elif mode.branch:
            on_branch.setdefault(repository_top(project), []).append(project)
        else:
            try:
                yield _sync_in_place(project, syncer, mode)
            except (OcrewError, OSError) as error:
                yield failure(str(project), error)
    for top, members in on_branch.items():
        try:
            yield from _sync_on_branch(top, members, syncer, mode)
        except (OcrewError, OSError) as error:
            yield from (failure(str(project), error) for project in members)


def _sync_in_place(project: Path, syncer: Syncer, mode: Mode) -> Outcome:
    folder = Folder(project)
    with locked(folder):
        if not mode.dry_run:
            recover(folder)
        if mode.undo:
            from ocrew_sync.undo import undo

            return undo(str(project), folder, mode.dry_run)
        draft = syncer.plan(folder, Path(folder.root))
        outcome = outcome_of(str(project), draft, written=not mode.dry_run)
        if mode.dry_run or not outcome.changes:
            return outcome
        if not mode.commit:
            with applied(folder, outcome.changes):
                return outcome
        from ocrew_sync.commit import Committer

        committer = Committer(folder)
        with applied(folder, outcome.changes):
            return outcome._replace(commit=committer.commit(outcome.changes))


def _sync_on_branch(top: Path | None, projects: list[Path], syncer: Syncer, mode: Mode) -> list[Outcome]:
    from ocrew_sync.branch import sync_branch

    if top is None:
        raise OcrewError("--branch needs a git repository")
    folders = [f"{project.resolve()}/".removeprefix(f"{top}/") for project in projects]
    result = sync_branch(top, mode.branch or "", "HEAD", syncer, mode.dry_run, folders)
    return [
        outcome._replace(project=str(project), commit=result.commit)
        for project, outcome in zip(projects, result.outcomes, strict=True)
    ]
