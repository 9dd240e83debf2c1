"""The crew's uncommitted change: which paths a commit would take, and what it would lack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import covers
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.tracking import ownership
from ocrew_guard.tracking.ownership import Ownership

# Past this, git is quicker at the whole tree than at matching each name.
MOST_PATHS_ASKED = 100
NO_COMMAND_FOR_ITS_TESTS = (
    "The change has tests, but nothing runs them. A person can set that: ocrew sync -d 'test_command=...'"
)


class Change(NamedTuple):
    """`status` and `owned` may leave out the uncommitted files that the crew has not touched."""

    paths: list[str]  # what a commit would take
    status: dict[str, str]  # by path, the two letters of `git status`
    owned: Ownership


def change_of(project: Project, state: State, wanted: Sequence[str] = ()) -> Change:
    """The crew's change, or the part of it at or under the wanted paths. A merge cannot be split."""
    status = _status(project, state)
    paths = changes.of_crew(project, state, status)
    if paths and wanted and not git.merging(project):
        paths = _chosen(project, paths, wanted)
    return Change(paths, status, ownership.of(project, state, status))


def _status(project: Project, state: State) -> dict[str, str]:
    """Asking git only about the crew's files keeps this quick in a large repository."""
    here = state.worktree(project.worktree)
    touched = {*here.authors, *here.held}
    if git.merging(project) or len(touched) > MOST_PATHS_ASKED:
        return changes.dirty(project)
    if not touched:
        return {}
    return changes.dirty(project, *touched)


def _chosen(project: Project, crew: list[str], wanted: Sequence[str]) -> list[str]:
    chosen = set()
    for name in wanted:
        if name not in crew:  # a link that the crew made must not be followed
            name = project.relative(name)
        inside = [path for path in crew if covers(name, path)]
        if not inside:
            raise Refusal(
                f"The crew has no uncommitted change in {name}. A person's changes are theirs to commit."
            )
        chosen.update(inside)
    return sorted(chosen)


def with_a_persons_edit(project: Project, state: State, change: Change) -> set[str]:
    shared = {held.path for held in change.owned.held if held.reason == "shared"}
    if git.merging(project):
        # What the person resolved, staged or edited since the merge began would go into its commit.
        resolved = _resolved_conflicts(project)
        incoming = set(git.changed_names(project, "HEAD", "MERGE_HEAD", "--"))
        for path in set(change.paths).difference(state.worktree(project.worktree).authors):
            is_edited = change.status[path].endswith("M")
            if is_edited or path in resolved or path not in incoming:
                shared.add(path)
    return shared.intersection(change.paths)


def _resolved_conflicts(project: Project) -> set[str]:
    listing = git.git(project, "ls-files", "--resolve-undo", "-z", cwd=project.top)
    return {git.from_top(project, entry.partition("\t")[2]) for entry in listing.split("\0")[:-1]}


def notes(project: Project, change: Change) -> list[str]:
    """What of the crew's work a commit would lack, and what of the person's was lost."""
    paths = set(change.paths)
    left_out = [held for held in change.owned.held if held.path not in paths]
    lines = change.owned._replace(held=left_out).held_notices()
    if paths:
        lines += _notes_on_files_outside_git(project)
    settings = project.settings
    if not settings.test_command.strip() and any(matches_path(path, settings.test_files) for path in paths):
        lines.append(NO_COMMAND_FOR_ITS_TESTS)
    return lines + change.owned.loss_notices()


def _notes_on_files_outside_git(project: Project) -> list[str]:
    from ocrew_guard.delivery import withholding  # slow to import, and `status` seldom gets here

    paths_by_cause = {
        "git ignores it": withholding.written(project),
        "it lies in a submodule or under skip-worktree": withholding.beyond_git(project),
    }
    lines = []
    for cause, paths in paths_by_cause.items():
        if paths:
            lines.append(f"{listed(paths)}: the crew wrote it, but {cause}, so no commit or test has it.")
    return lines
