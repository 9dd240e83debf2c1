"""Units of work that have a worktree and a branch of their own."""

from __future__ import annotations

import contextlib
import filecmp
import os
import re
from typing import NamedTuple

from ocrew_guard.core import files, git, processes, settings
from ocrew_guard.core.errors import GuardError, Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import ledger
from ocrew_guard.opencode import offline
from ocrew_guard.workflow import notes, view
from ocrew_guard.workflow.state import Record, board_of

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
NEEDED = (".ocrew/guard/__main__.py", ".opencode/plugins/ocrew.js", ".opencode/agents/orchestrator.md")
# Ignored files that a tool makes again. Any other may be someone's only copy.
REMADE = re.compile(
    r"(^|/)(__pycache__|node_modules|\.venv|\.next|\.tox|\.\w+_cache|\.hypothesis|[^/]+\.egg-info|target|dist"
    r"|coverage|\.coverage|\.DS_Store|WORKFLOW_STATE\.md|\.opencode/(\.gitignore|package[\w-]*\.json|bun\.lock))(/|$)"
)


class Work(NamedTuple):
    name: str
    branch: str
    base: str
    top: str
    tree: str
    path: str  # of the project in its worktree; "" if that was deleted by hand


def _succeeds(project: Project, *args: str) -> bool:
    return git.run(project, *args).returncode == 0


def _exists(project: Project, revision: str) -> bool:
    return _succeeds(project, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)


def units(project: Project, flow: Record) -> list[Work]:
    roots = {
        tree: os.path.normpath(os.path.join(top, project.prefix)) for tree, top in project.worktrees().items()
    }
    return [
        Work(**board["work"], tree=tree, path=roots[tree] if os.path.isdir(roots.get(tree, "")) else "")
        for tree, board in flow["boards"].items()
        if board["work"]
    ]


def start(project: Project, name: str, base: str | None) -> Work:
    if not NAME.fullmatch(name):
        raise GuardError(
            f"{name!r} will not do as a name. Use up to 64 letters, digits, dashes and underscores."
        )
    if any(work.name == name for work in units(project, ledger.read(project)["workflow"])):
        raise GuardError(f"{name} is already started. `ocrew work list` shows where.")
    base = base or git.branch(project) or git.head(project)
    if not _exists(project, base + "^{commit}"):
        raise GuardError(f"There is no commit {base!r} to start from. Name one with --from.")
    branch = f"work/{name}"
    # HEAD~1 or a tag's name must still mean this commit when the work is finished.
    base = git.git(project, "rev-parse", "--abbrev-ref", base) or git.git(project, "rev-parse", base)
    if base == branch:
        raise GuardError(f"{branch} cannot be its own base. Name the branch that it goes into with --from.")
    resumed = _exists(project, f"refs/heads/{branch}")
    start_point = branch if resumed else base
    for path in NEEDED:
        if not _exists(project, f"{start_point}:{project.prefix}{path}"):
            raise GuardError(
                f"{start_point} lacks {path}, so its agents would run unguarded. Commit the crew first."
            )
    # Beside the repository, since OpenCode would load the outer plugin in a nested worktree.
    top = os.path.join(f"{project.worktrees().get('.', project.top)}.work", name)
    how = [top, branch] if resumed else ["--no-track", "-b", branch, top, base]
    git.git(project, "worktree", "add", "--quiet", *how)
    new = Project(os.path.join(top, project.prefix))
    offline.prepare(new)
    personal = files.read_bytes(project.absolute(settings.PERSONAL))
    if personal:
        files.write_atomically(new.absolute(settings.PERSONAL), personal)
    with ledger.transaction(project) as tx:
        tx.append(
            "work.started", name=name, branch=branch, base=base, top=top, worktree=new.tree, unit=branch
        )
    view.rewrite(new)
    return Work(name, branch, base, top, new.tree, new.root)


def is_merged(project: Project, work: Work, commit: str) -> bool:
    """Whether the base, its upstream or the main worktree's branch has all of `commit`, if only squashed."""
    for target in (work.base, work.base + "@{upstream}", "main-worktree/HEAD"):
        if _succeeds(project, "merge-base", "--is-ancestor", commit, target):
            return True
        merged = git.git(project, "merge-tree", "--write-tree", target, commit, check=False)
        if merged and merged == git.git(project, "rev-parse", target + "^{tree}", check=False):
            return True
    return False


def loose_files(own: Project) -> tuple[list[str], list[str]]:
    """A worktree's uncommitted paths and its ignored ones, from its top."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
    entries = git.git(own, "status", *options).split("\0")[:-1]
    return [one[3:] for one in entries if one[0] != "!"], [one[3:] for one in entries if one[0] == "!"]


def _only_copies(main_top: str, top: str, ignored: list[str]) -> list[str]:
    found = []
    for path in ignored:
        here, there = os.path.join(top, path), os.path.join(main_top, path)
        if REMADE.search(path):
            continue
        if path.endswith("/"):
            inside = [
                path + entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in os.scandir(here)
            ]
            found += _only_copies(main_top, top, inside)
        elif not os.path.islink(here) and not (
            os.path.isfile(there) and filecmp.cmp(here, there, shallow=False)
        ):
            found.append(path)
    return found


def _check_folder(project: Project, work: Work, state: Record, delete_ignored: bool) -> None:
    if any(
        turn["tree"] == work.tree and processes.alive(turn["process"]) for turn in state["turns"].values()
    ):
        raise Refusal(f"Agents are still working in {work.path}. Let them finish, or stop OpenCode there.")
    own = Project(work.path)
    uncommitted, ignored = loose_files(own)
    if uncommitted:
        raise Refusal(f"{work.path} has uncommitted work: {listed(uncommitted)}. Commit or remove it first.")
    if not git.git(own, "for-each-ref", "--contains=HEAD", "refs/heads", "refs/remotes", "refs/tags"):
        raise Refusal(f"{work.path} has commits on no branch. Give them one with `git switch -c NAME`.")
    precious = (
        [] if delete_ignored else _only_copies(project.worktrees().get(".", project.top), own.top, ignored)
    )
    if precious:
        raise Refusal(
            f"{work.path} holds the only copy of ignored files: {listed(precious)}. Move them, "
            "or pass --delete-ignored."
        )


def finish(project: Project, name: str | None, keep_branch: bool, delete_ignored: bool) -> Work:
    state = ledger.read(project)
    flow = state["workflow"]
    name = name or board_of(flow, project.tree)["work"].get("name")
    work = next((one for one in units(project, flow) if one.name == name), None)
    if work is None:
        raise GuardError("Name a unit of work that is started. `ocrew work list` shows them.")
    main = Project(os.path.join(project.worktrees().get(".", project.top), project.prefix))
    if work.path:
        _check_folder(main, work, state, delete_ignored)
    waiting = [number for number, one in flow["escalations"].items() if one["tree"] == work.tree]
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
        _, typed = view.rewrite(Project(work.path))
        if typed:
            view.rewrite(main, f"From {work.name}'s {notes.FILE}:\n\n{typed}")
    # The guard that runs may be this worktree's, so the ledger is opened before its files go.
    with ledger.transaction(main) as tx:
        if os.path.isdir(os.path.join(main.common_dir, "worktrees", work.tree)):
            git.git(main, "worktree", "remove", main.worktrees().get(work.tree, work.top))
        tx.append("work.finished", name=work.name, worktree=work.tree, branch_kept=keep_branch)
    with contextlib.suppress(OSError):  # other units still use the folder
        os.rmdir(os.path.dirname(work.top))
    if drop_branch:
        git.git(main, "branch", "--quiet", "-D", work.branch)
    return work
