"""Running the project's own git hooks for the crew's git work.

Hooks run code that agents wrote, such as the tests. So git runs none for the crew, and the guard runs them
itself: confined, and in a private copy of the tree, where they can stage and stash as they are used to.
"""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import checkout, confined
from ocrew_guard.delivery.checkout import Checkout
from ocrew_guard.hooks.scripts import is_ours
from ocrew_guard.policy import changes, secrets
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.tool_folders import locate
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox.confinement import Confinement

FOLDERS = ("hooks", "hooks-chained")
MESSAGE_FILE = ".git/COMMIT_EDITMSG"
OUTPUT_SHOWN = 3000
# A person's hooks hold as they are now, also before they have committed them.
HOOK_SETTINGS = (".husky/*", ".pre-commit-config.y*ml", "lefthook*", ".lefthook*", ".lintstagedrc*")
# The guard uploads large files itself, since that needs the person's login.
VARIABLES = {"GIT_EDITOR": ":", "GIT_LFS_SKIP_PUSH": "1"}


class Hook(NamedTuple):
    name: str
    arguments: Sequence[str] = ()
    stdin: str = ""


class Verdict(NamedTuple):
    complaint: str  # empty if every hook agreed
    message: str
    tree: str  # with what the hooks changed
    changed: list[str]  # from the top of the worktree


def find(project: Project, hook: str) -> str:
    """The whole path of the hook that git would run without ocrew, if there is one."""
    configured = _configured_folder(project)
    folders = [configured] if configured else [os.path.join(project.common_dir, name) for name in FOLDERS]
    for folder in folders:
        path = os.path.normpath(os.path.join(project.top, folder, hook))
        if os.access(path, os.X_OK) and not is_ours(path):
            return path
    return ""


def _configured_folder(project: Project) -> str:
    paths = git.git(project, "config", "--type=path", "--get-all", "core.hooksPath", check=False)
    return next((path for path in reversed(paths.splitlines()) if not path.endswith("/ocrew/hooks")), "")


def require_approval(project: Project, commit: str, hook: Hook, outcome: str) -> None:
    """Run a hook that may forbid something. `outcome` opens the refusal."""
    complaint = notify(project, commit, hook)
    if complaint:
        raise Refusal(f"{outcome} {complaint}")


def notify(project: Project, commit: str, hook: Hook) -> str:
    """Run a hook on a commit's files, and return its complaint if it fails."""
    if not commit or not find(project, hook.name):
        return ""
    with checkout.of(project, commit, commit) as copy:
        _furnish(project, copy)
        return _run(project, copy, hook)


def before_a_commit(project: Project, tree: str, message: str, first: str = "pre-commit") -> Verdict:
    hooks = [
        Hook(first),
        Hook("prepare-commit-msg", (MESSAGE_FILE, "message")),
        Hook("commit-msg", (MESSAGE_FILE,)),
    ]
    hooks = [hook for hook in hooks if find(project, hook.name)]
    if not hooks:
        return Verdict("", message, tree, [])
    with checkout.of(project, tree, git.head(project)) as copy:
        _furnish(project, copy)
        message_file = os.path.join(copy.top, MESSAGE_FILE)
        write_atomically(message_file, f"{message}\n")
        for name in ("MERGE_HEAD", "MERGE_MSG") if git.merging(project) else ():
            shutil.copy(os.path.join(project.git_dir, name), copy.git_dir)
        complaint = ""
        for hook in hooks:
            complaint = complaint or _run(project, copy, hook)
        if os.path.realpath(message_file) == message_file and os.path.isfile(message_file):
            message = read_text(message_file)
        new_tree = _tree_as_left(project, copy, tree)
    return Verdict(complaint, message, new_tree, _differing(project, tree, new_tree))


def before_a_push(project: Project, remote: str, ref: str) -> None:
    """Do what git would have the project's pre-push hook do."""
    if not find(project, "pre-push"):
        return
    target, commit = git.git(project, "rev-parse", ref, ref + "^{commit}").split()
    theirs = git.git(project, "ls-remote", "--", remote, ref).partition("\t")[0] or "0" * len(target)
    address = secrets.mask(git.git(project, "remote", "get-url", "--push", remote), secrets.known(project))
    hook = Hook("pre-push", (remote, address), f"{ref} {target} {ref} {theirs}\n")
    require_approval(project, commit, hook, "Nothing was pushed.")
    if os.path.isdir(os.path.join(project.common_dir, "lfs", "objects")):
        git.git(project, "lfs", "push", remote, ref, env=git.without_hooks())


def _differing(project: Project, one: str, other: str) -> list[str]:
    return git.git(project, "diff-tree", "-r", "-z", "--name-only", one, other, cwd=project.top).split("\0")[
        :-1
    ]


def _tree_as_left(project: Project, copy: Checkout, tree: str) -> str:
    """With what the hooks staged, and what they changed in the commit's own files without staging it."""
    base = git.head(project) or git.git(project, "mktree")
    their_index = {"GIT_INDEX_FILE": os.path.join(copy.git_dir, "index"), **git.without_hooks()}
    listing = ("diff-index", "--cached", "-z", "--name-only", tree)
    staged = git.git(project, *listing, env=their_index, cwd=project.top).split("\0")[:-1]
    modified = checkout.git_in(project, copy, "ls-files", "-z", "--modified").split("\0")[:-1]
    paths = {*staged, *set(modified).intersection(_differing(project, base, tree))}
    update = ("update-index", "--add", "--remove", "-z", "--stdin")
    checkout.git_in(project, copy, *update, stdin=git.nul_separated(sorted(paths)))
    return checkout.git_in(project, copy, "write-tree")


def _furnish(project: Project, copy: Checkout) -> None:
    """Give the copy the person's hooks. The check of claims among them finds no claims there."""
    samples = shutil.ignore_patterns("*.sample")
    for name in FOLDERS:
        folder = os.path.join(project.common_dir, name)
        if os.path.isdir(folder):
            shutil.copytree(folder, os.path.join(copy.git_dir, name), symlinks=True, ignore=samples)
    configured = os.path.join(_configured_folder(project) or ".git/hooks", "")
    for name in changes.dirty(project):
        path = os.path.normpath(project.prefix + name)
        source, target = os.path.join(project.top, path), os.path.join(copy.top, path)
        is_setting = matches_path(path, (*HOOK_SETTINGS, f"{configured}*"))
        if is_setting and os.path.isfile(source) and os.path.realpath(target) == target:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copy(source, target)


def _run(project: Project, copy: Checkout, hook: Hook) -> str:
    path = find(project, hook.name)
    if covers(project.common_dir, path):
        program = os.path.join(".git", os.path.relpath(path, project.common_dir))
    elif covers(project.top, path):
        program = os.path.join(".", os.path.relpath(path, project.top))
    else:
        program = path

    def widen(confinement: Confinement) -> Confinement:
        outside = [os.path.dirname(path)] if program == path else []
        return _with_pre_commits_tools(confinement._replace(readable=(*confinement.readable, *outside)))

    variables = {**VARIABLES, **git.identity(project)}
    job = confined.Job(shlex.join([program, *hook.arguments]), variables, stdin=hook.stdin, widen=widen)
    ended = confined.run(project, copy, job)
    return (
        f"The project's {hook.name} hook said:\n{ended.output.strip()[-OUTPUT_SHOWN:]}" if ended.exit else ""
    )


def _with_pre_commits_tools(confinement: Confinement) -> Confinement:
    """pre-commit finds the tools that it installed for the person, and cannot change them."""
    store = os.environ.get("PRE_COMMIT_HOME") or locate("~/.cache/pre-commit")
    if not os.path.isfile(os.path.join(store, "db.db")):
        return confinement
    # It keeps the unstaged edits of every repository there too.
    patches = [os.path.join(store, name) for name in os.listdir(store) if name.startswith("patch")]
    return confinement._replace(
        disposable=(*confinement.disposable, store),
        hidden=(*confinement.hidden, *patches),
        variables={**confinement.variables, "PRE_COMMIT_HOME": store},
    )
