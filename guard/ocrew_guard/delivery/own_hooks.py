"""Running the project's own git hooks for the crew's git work.

Hooks run code that agents wrote, such as the tests. So git runs none for the crew, and the guard runs them
itself: confined, and in a private copy of the tree, where they can stage and stash as they are used to.
"""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import checkout, confined, hook_files, trees
from ocrew_guard.delivery.checkout import Checkout, CopyGit
from ocrew_guard.policy import changes, secrets
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.tool_folders import locate
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox.confinement import Confinement

MESSAGE_FILE = ".git/COMMIT_EDITMSG"
OUTPUT_SHOWN = 3000
# Without this file, Lefthook tries to install itself again, and buries its findings under warnings.
LEFTHOOK_MARK = "info/lefthook.checksum"
# The person's uncommitted changes to these files apply, as they would at a commit of their own.
HOOK_SETTINGS = (".husky/*", ".pre-commit-config.y*ml", "lefthook*", ".lefthook*", ".lintstagedrc*")
# The guard uploads large files itself, since that needs the person's login.
VARIABLES = {"GIT_EDITOR": ":", "GIT_LFS_SKIP_PUSH": "1"}


class Hook(NamedTuple):
    name: str
    arguments: Sequence[str] = ()
    stdin: str = ""


PRE_COMMIT = Hook("pre-commit")
MESSAGE_HOOKS = (Hook("prepare-commit-msg", (MESSAGE_FILE, "message")), Hook("commit-msg", (MESSAGE_FILE,)))
AT_A_COMMIT = (PRE_COMMIT, *MESSAGE_HOOKS)
AT_A_MERGE = (Hook("pre-merge-commit"), *MESSAGE_HOOKS)


class Draft(NamedTuple):
    """A commit that has not been made."""

    tree: str
    message: str = ""
    branch: str = ""  # if it goes on a new one


class Answer(NamedTuple):
    objection: str  # empty if every hook agreed
    draft: Draft  # with what the hooks changed


def run_on_commit(project: Project, commit: str, hook: Hook) -> str:
    """Run a hook on a commit's files. Returns its objection, or nothing if it succeeds."""
    if not commit or not hook_files.find(project, hook.name):
        return ""
    with checkout.of(project, commit, commit) as copy:
        _copy_hooks(project, copy)
        return _run(project, copy, hook)


def run_on_draft(project: Project, hooks: Sequence[Hook], draft: Draft) -> Answer:
    """Run those of the hooks that the project has, up to the first that objects."""
    present = [hook for hook in hooks if hook_files.find(project, hook.name)]
    if not present:
        return Answer("", draft)
    with checkout.of(project, draft.tree, git.head(project), draft.branch) as copy:
        _copy_hooks(project, copy)
        if git.merging(project):
            for name in ("MERGE_HEAD", "MERGE_MSG"):
                shutil.copy(os.path.join(project.git_dir, name), copy.git_dir)
        message_file = os.path.join(copy.top, MESSAGE_FILE)
        write_atomically(message_file, f"{draft.message}\n")
        for hook in present:
            objection = _run(project, copy, hook)
            if objection:
                break
        # A hook may have replaced the file with a link to one that it cannot read itself.
        if os.path.realpath(message_file) == message_file and os.path.isfile(message_file):
            draft = draft._replace(message=read_text(message_file))
        return Answer(objection, draft._replace(tree=_tree_as_left(project, copy, draft.tree)))


def before_a_push(project: Project, remote: str, ref: str) -> None:
    """Run the pre-push hook with the input that git would give it."""
    if not hook_files.find(project, "pre-push"):
        return
    target, commit = git.git(project, "rev-parse", ref, ref + "^{commit}").split()
    on_remote = git.git(project, "ls-remote", "--", remote, ref).partition("\t")[0] or "0" * len(target)
    address = secrets.mask(git.git(project, "remote", "get-url", "--push", remote), secrets.known(project))
    hook = Hook("pre-push", (remote, address), f"{ref} {target} {ref} {on_remote}\n")
    objection = run_on_commit(project, commit, hook)
    if objection:
        raise Refusal(f"Nothing was pushed. {objection}")
    if os.path.isdir(os.path.join(project.common_dir, "lfs", "objects")):
        git.git(project, "lfs", "push", remote, ref, env=git.without_hooks())


def _tree_as_left(project: Project, copy: Checkout, tree: str) -> str:
    """With what the hooks staged, and what they changed in the commit's own files without staging it."""
    ours = CopyGit(project, project.git_dir, copy.top, copy.index_file)
    staged = set(_with_the_hooks_index(project, copy).listing("diff-index", "--cached", "--name-only", tree))
    modified = set(ours.listing("ls-files", "--modified"))
    in_the_commit = set(trees.differing(project, trees.of_head(project), tree))
    paths = sorted(staged | (modified & in_the_commit))
    if not paths:
        return tree
    ours.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=git.nul_separated(paths))
    return ours.run("write-tree")


def _copy_hooks(project: Project, copy: Checkout) -> None:
    """ocrew's own hook is copied too. It finds no claims in the copy, and passes on to the person's."""
    samples = shutil.ignore_patterns("*.sample")
    for name in hook_files.FOLDERS:
        folder = os.path.join(project.common_dir, name)
        if os.path.isdir(folder):
            shutil.copytree(folder, os.path.join(copy.git_dir, name), symlinks=True, ignore=samples)
    mark = read_text(os.path.join(project.common_dir, LEFTHOOK_MARK))
    write_atomically(os.path.join(copy.git_dir, LEFTHOOK_MARK), mark)
    _copy_uncommitted_settings(project, copy)


def _copy_uncommitted_settings(project: Project, copy: Checkout) -> None:
    copied = []
    patterns = (*HOOK_SETTINGS, os.path.join(hook_files.configured_folder(project) or ".git/hooks", "*"))
    for name in changes.dirty(project):
        path = os.path.normpath(project.prefix + name)
        source = os.path.join(project.top, path)
        target = os.path.join(copy.top, path)
        if matches_path(path, patterns) and os.path.isfile(source) and os.path.realpath(target) == target:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copy(source, target)
            copied.append(path)
    if copied:
        # pre-commit will not run while git shows an unstaged change to its settings.
        hooks_git = _with_the_hooks_index(project, copy)
        tracked = git.nul_separated(hooks_git.listing("ls-files", "--", *copied))
        hooks_git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=tracked)


def _with_the_hooks_index(project: Project, copy: Checkout) -> CopyGit:
    return CopyGit(project, project.git_dir, copy.top, os.path.join(copy.git_dir, "index"))


def _run(project: Project, copy: Checkout, hook: Hook) -> str:
    program = hook_files.find(project, hook.name)
    outside_folders = []
    if covers(project.common_dir, program):
        program = os.path.join(".git", os.path.relpath(program, project.common_dir))
    elif covers(project.top, program):
        program = os.path.join(".", os.path.relpath(program, project.top))
    else:
        outside_folders.append(os.path.dirname(program))
    job = confined.Job(
        command=shlex.join([program, *hook.arguments]),
        variables={**VARIABLES, **git.identity(project)},
        stdin=hook.stdin,
        widen=partial(_widened, outside_folders),
    )
    ended = confined.run(project, copy, job)
    if not ended.exit:
        return ""
    return f"The project's {hook.name} hook said:\n{ended.output.strip()[-OUTPUT_SHOWN:]}"


def _widened(hook_folders: list[str], confinement: Confinement) -> Confinement:
    """Hooks can read their own folder, and use the tools that pre-commit has installed for the person."""
    confinement = confinement._replace(readable=(*confinement.readable, *hook_folders))
    store = os.environ.get("PRE_COMMIT_HOME") or locate("~/.cache/pre-commit")
    if not os.path.isfile(os.path.join(store, "db.db")):
        return confinement
    # pre-commit also keeps the unstaged edits of every repository there.
    patches = [os.path.join(store, name) for name in os.listdir(store) if name.startswith("patch")]
    return confinement._replace(
        disposable=(*confinement.disposable, store),
        hidden=(*confinement.hidden, *patches),
        variables={**confinement.variables, "PRE_COMMIT_HOME": store},
    )
