"""Sync onto a branch, from commit to commit, so that no working tree is touched."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError, WrongCall
from ocrew_sync.core.git import ask_git, commit_id, git, identity
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.outcome import Outcome, failure, outcome_of
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import ANSWERS_FILE, ANSWERS_FILES, OWN_ANSWERS_FILE
from ocrew_sync.project.tree import Blob, Content, Tree, list_blobs
from ocrew_sync.writing.message import commit_message, signed, trailer
from ocrew_sync.writing.objects import commit_tree, store, write_tree


class BranchResult(NamedTuple):
    """`commit` is the branch's tip if it has anything that the start lacks."""

    outcomes: list[Outcome]
    commit: str | None


class BranchWork(NamedTuple):
    """How to plan one project's changes, and how to word the commit for all of them."""

    plan: Callable[[Tree, Path], Draft]
    message: Callable[[list[Outcome]], str]


def sync_branch(
    repository: Path,
    branch: str,
    start: str,
    syncer: Syncer,
    dry_run: bool = False,
    only: list[str] | None = None,
) -> BranchResult:
    def plan(tree: Tree, root: Path) -> Draft:
        if not tree.blobs.keys() & ANSWERS_FILES:
            raise OcrewError("the crew is not committed yet; commit it once, then sync with --branch")
        if not tree.under(".opencode"):
            raise OcrewError("git does not track .opencode/ here, so a branch cannot carry its rules")
        return syncer.plan(tree, root)

    work = BranchWork(plan, lambda outcomes: _message(outcomes, syncer.options.commit_message))
    return change_branch(repository, branch, start, work, dry_run, only)


def change_branch(
    repository: Path, branch: str, start: str, work: BranchWork, dry_run: bool, only: list[str] | None
) -> BranchResult:
    """Change every project in `start`, or those whose folders `only` names (`""` is the top, else `sub/`).

    A branch that holds only sync's commits is made anew on `start`; one with a person's commits is added to.
    """
    ref = f"refs/heads/{branch}"
    if ask_git(repository, "check-ref-format", ref) is None:
        raise WrongCall(f"{branch!r} is not a valid branch name")
    if f"branch {ref}" in git(repository, "worktree", "list", "--porcelain").split("\n"):
        raise OcrewError(f"the branch {branch} is checked out; sync there with --commit")
    start_id, tip = commit_id(repository, start), commit_id(repository, ref)
    if start_id is None:
        raise OcrewError(f"there is no commit {start} to start the branch from")
    parent = tip if tip and _has_persons_commits(repository, start_id, tip) else start_id

    blobs = list_blobs(repository, parent)
    outcomes = []
    files: dict[str, Content] = {}
    prefixes = _project_folders(blobs) if only is None else only
    for prefix in prefixes:
        project = repository / prefix
        try:
            tree = Tree(repository, blobs, prefix, files)
            draft = work.plan(tree, project.absolute())
        except (OcrewError, OSError) as error:
            outcomes.append(failure(str(project), error))
            continue
        outcomes.append(outcome_of(str(project), draft, written=not dry_run))
        for change in draft.changes.values():
            executable = change.executable or tree.is_executable(change.path)
            files[prefix + tree.resolve(change.path)] = Content(change.after, executable)
    if dry_run or not files:
        return BranchResult(outcomes, None if parent == start_id else parent)

    tree_id = write_tree(repository, parent, store(repository, files))
    message = signed(work.message(outcomes), tree_id)
    if tip and _is_same_commit(repository, tip, tree_id, parent, message):
        return BranchResult(outcomes, tip)
    commit = commit_tree(repository, tree_id, parent, message)
    git(repository, "update-ref", ref, commit, tip or "", env=identity(repository))
    return BranchResult(outcomes, commit)


def _message(outcomes: list[Outcome], chosen: str | None) -> str:
    upgrades, changes = [], []
    for outcome in outcomes:
        changes += list(outcome.changes)
        if outcome.upgrade and outcome.changes:
            upgrades.append(outcome.upgrade)
    return commit_message(upgrades, changes, chosen)


def _is_same_commit(repository: Path, commit: str, tree: str, parent: str, message: str) -> bool:
    shown = git(repository, "log", "-1", "--no-show-signature", "--format=%T %P%n%B", commit)
    return shown.strip() == f"{tree} {parent}\n{message}".strip()


def _project_folders(blobs: dict[str, Blob]) -> list[str]:
    folders = set()
    for path in blobs:
        if f"/{path}".endswith(f"/{OWN_ANSWERS_FILE}"):
            folders.add(path.removesuffix(OWN_ANSWERS_FILE))
        elif f"/{path}".endswith(f"/{ANSWERS_FILE}"):
            folder = path.removesuffix(ANSWERS_FILE)
            if any(other.startswith(f"{folder}.ocrew/") for other in blobs):
                folders.add(folder)
    # Sorted, a project comes before those inside it, whose proof depends on its files.
    return sorted(folders)


def _has_persons_commits(repository: Path, start: str, tip: str) -> bool:
    log = git(repository, "log", "-z", "--no-show-signature", "--format=%T%n%B", f"{start}..{tip}")
    for entry in filter(None, log.split("\0")):
        tree, _, message = entry.partition("\n")
        if trailer(tree) not in message:
            return True
    return False
