"""Units of work that have a worktree and a branch of their own."""

from __future__ import annotations

import contextlib
import filecmp
import os
import re
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import files, generated, git, processes, settings
from ocrew_guard.core.errors import GuardError, Refusal, listed
from ocrew_guard.core.project import MAIN_WORKTREE, Project
from ocrew_guard.ledger.kinds import WorktreeName
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import WorkFinished, WorkStarted
from ocrew_guard.workflow import notes, view

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
NEEDED = (".ocrew/guard/__main__.py", ".opencode/plugins/ocrew.js")
# Ignored files that the guard or OpenCode makes again.
REMADE = re.compile(r"(^|/)(WORKFLOW_STATE\.md|\.opencode/(\.gitignore|package[\w-]*\.json|bun\.lock))(/|$)")


class Work(NamedTuple):
    name: str
    branch: str
    base: str
    top: str
    worktree: WorktreeName
    path: str  # of the project in its worktree; "" if that was deleted by hand


class LooseFiles(NamedTuple):
    """Paths from the top of a worktree."""

    uncommitted: list[str]
    ignored: list[str]
    installed: set[str]  # folders that are nobody's work, whether or not git ignores them


def _main_top(project: Project) -> str:
    return project.worktrees().get(MAIN_WORKTREE, project.top)


def _succeeds(project: Project, *args: str) -> bool:
    return git.run(project, *args).returncode == 0


def _exists(project: Project, revision: str) -> bool:
    return _succeeds(project, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)


def units(project: Project, state: State) -> list[Work]:
    tops = project.worktrees()
    found = []
    for worktree, board in state.boards.items():
        work = board.work
        if work is None:
            continue
        path = ""
        if worktree in tops:
            root = os.path.normpath(os.path.join(tops[worktree], project.prefix))
            if os.path.isdir(root):
                path = root
        found.append(Work(work.name, work.branch, work.base, work.top, worktree, path))
    return found


def start(project: Project, name: str, base: str | None) -> Work:
    if not NAME.fullmatch(name):
        raise GuardError(
            f"{name!r} will not do as a name. Use up to 64 letters, digits, dashes and underscores."
        )
    if any(work.name == name for work in units(project, ledger.read(project))):
        raise GuardError(f"{name} is already started. `ocrew work list` shows where.")
    base = base or git.branch(project) or git.head(project)
    if not _exists(project, base + "^{commit}"):
        raise GuardError(f"There is no commit {base!r} to start from. Name one with --from.")
    branch = f"work/{name}"
    # A relative name such as HEAD~1 would mean another commit by the time the work is finished.
    base = git.git(project, "rev-parse", "--abbrev-ref", base) or git.git(project, "rev-parse", base)
    if base == branch:
        raise GuardError(f"{branch} cannot be its own base. Name the branch that it goes into with --from.")
    # Beside the repository, since OpenCode would load the outer plugin in a nested worktree.
    top = os.path.join(f"{_main_top(project)}.work", name)
    if _exists(project, f"refs/heads/{branch}"):  # an earlier `finish` kept it
        _require_crew(project, branch)
        git.git(project, "worktree", "add", "--quiet", top, branch)
    else:
        _require_crew(project, base)
        git.git(project, "worktree", "add", "--quiet", "--no-track", "-b", branch, top, base)
    new = Project(os.path.join(top, project.prefix))
    personal = files.read_bytes(project.absolute(settings.PERSONAL))
    if personal:
        files.write_atomically(new.absolute(settings.PERSONAL), personal)
    ledger.log(project, WorkStarted(name, branch, base, top, new.worktree, unit=branch))
    view.rewrite(new)
    return Work(name, branch, base, top, new.worktree, new.root)


def _require_crew(project: Project, revision: str) -> None:
    for path in (*NEEDED, f".opencode/agents/{project.settings.lead}.md"):
        if not _exists(project, f"{revision}:{project.prefix}{path}"):
            raise GuardError(
                f"{revision} lacks {path}, so its agents would run unguarded. Commit the crew first."
            )


def is_merged(project: Project, work: Work, commit: str) -> bool:
    """Whether the base, its upstream or the main worktree has all of `commit`. A squash merge counts."""
    for target in (work.base, work.base + "@{upstream}", "main-worktree/HEAD"):
        if _succeeds(project, "merge-base", "--is-ancestor", commit, target):
            return True
        merged = git.git(project, "merge-tree", "--write-tree", target, commit, check=False)
        if merged and merged == git.git(project, "rev-parse", target + "^{tree}", check=False):
            return True
    return False


def loose_files(own: Project) -> LooseFiles:
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
    installed_part = generated.installed_under(own.top)
    loose = LooseFiles([], [], set())
    for entry in git.git(own, "status", *options).split("\0")[:-1]:
        status, path = entry[:2], entry[3:].rstrip("/")
        if status in ("??", "!!") and installed_part(path):
            loose.installed.add(installed_part(path))
        elif status == "!!":
            loose.ignored.append(path)
        else:
            loose.uncommitted.append(path)
    return loose


def _has_copy(file: str, other: str) -> bool:
    return os.path.isfile(other) and filecmp.cmp(file, other, shallow=False)


def _only_copies(main_top: str, top: str, ignored: list[str]) -> list[str]:
    """The ignored files that no tool makes again, and that the main worktree has no copy of."""
    found = []
    for path in ignored:
        here = os.path.join(top, path)
        if REMADE.search(path) or generated.is_remade(here) or os.path.islink(here):
            continue
        if os.path.isdir(here):
            found += _only_copies(main_top, top, [f"{path}/{name}" for name in os.listdir(here)])
        elif not _has_copy(here, os.path.join(main_top, path)):
            found.append(path)
    return found


def _check_folder(project: Project, work: Work, state: State, delete_ignored: bool) -> None:
    for turn in state.turns.values():
        if turn.worktree == work.worktree and processes.alive(turn.process):
            raise Refusal(
                f"Agents are still working in {work.path}. Let them finish, or stop OpenCode there."
            )
    own = Project(work.path)
    uncommitted, ignored, _ = loose_files(own)
    if uncommitted:
        raise Refusal(f"{work.path} has uncommitted work: {listed(uncommitted)}. Commit or remove it first.")
    if not git.git(own, "for-each-ref", "--contains=HEAD", "refs/heads", "refs/remotes", "refs/tags"):
        raise Refusal(f"{work.path} has commits on no branch. Give them one with `git switch -c NAME`.")
    if delete_ignored:
        return
    precious = _only_copies(_main_top(project), own.top, ignored)
    if precious:
        raise Refusal(
            f"{work.path} holds the only copy of ignored files: {listed(precious)}. Move them, "
            "or pass --delete-ignored."
        )


def _empty_folder(main: Project, work: Work) -> None:
    """Keep the person's notes, and delete the installed folders that would stop `git worktree remove`."""
    own = Project(work.path)
    typed = view.rewrite(own).typed
    if typed:
        view.rewrite(main, f"From {work.name}'s {notes.FILE}:\n\n{typed}")
    installed = loose_files(own).installed
    if installed:
        git.git(own, "clean", "-ffdq", "--", *installed, cwd=own.top)


def finish(project: Project, name: str | None, keep_branch: bool, delete_ignored: bool) -> Work:
    state = ledger.read(project)
    current = state.board(project.worktree).work
    if current and not name:
        name = current.name
    work = next((one for one in units(project, state) if one.name == name), None)
    if work is None:
        raise GuardError("Name a unit of work that is started. `ocrew work list` shows them.")
    main = Project(os.path.join(_main_top(project), project.prefix))
    if work.path:
        _check_folder(main, work, state, delete_ignored)
    waiting = [one.id for one in state.escalations.values() if one.worktree == work.worktree]
    if waiting:
        raise Refusal(f"Escalation {listed(waiting)} is still open. Decide it with `ocrew guard resolve`.")
    ref = f"refs/heads/{work.branch}"
    drop_branch = not keep_branch and _exists(main, ref)
    if drop_branch and not is_merged(main, work, ref):
        raise Refusal(
            f"{work.branch} has commits that {work.base} lacks. Merge it first, or pass --keep-branch to "
            "remove only the worktree."
        )
    if work.path:
        _empty_folder(main, work)
    # The guard that runs may be this worktree's, so the ledger is opened before its files go.
    with ledger.transaction(main) as tx:
        if os.path.isdir(os.path.join(main.common_dir, "worktrees", work.worktree)):
            git.git(main, "worktree", "remove", main.worktrees().get(work.worktree, work.top))
        tx.append(WorkFinished(work.name, work.worktree, branch_kept=keep_branch))
    with contextlib.suppress(OSError):  # other units still use the folder
        os.rmdir(os.path.dirname(work.top))
    if drop_branch:
        git.git(main, "branch", "--quiet", "-D", work.branch)
    return work
