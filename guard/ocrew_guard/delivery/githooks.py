"""Installing the git hooks, in front of whatever hooks the clone already has."""

from __future__ import annotations

import contextlib
import os
import shutil

from ocrew_guard.core import git
from ocrew_guard.core.files import keep_current, locked, read_bytes, read_text
from ocrew_guard.core.project import OWN_HOOKS, Project
from ocrew_guard.policy.paths import covers
from ocrew_guard.sandbox.git_locks import conditional_includes

SIGNATURE = "# Written by ocrew, which rewrites it."
PASSED_ON = (
    "applypatch-msg pre-applypatch post-applypatch pre-merge-commit prepare-commit-msg post-commit "
    "pre-rebase post-checkout post-merge post-rewrite pre-auto-gc sendemail-validate post-index-change"
)
NO_AGENT = """[ -z "$OCREW_AGENT" ] || {
  echo "ocrew: an agent's shell may not commit, tag, push or move a ref (hook $hook)." >&2
  exit 1
}
"""
CLAIMS = """here=$(git rev-parse --git-dir) && common=$(git rev-parse --git-common-dir) || exit
for operation in MERGE_HEAD SQUASH_MSG rebase-merge rebase-apply; do
  [ ! -e "$here/$operation" ] || OCREW_CHECKED=1
done
[ -n "$OCREW_TREE$OCREW_CHECKED" ] || [ ! -f "$common/ocrew/roots" ] || while IFS= read -r root; do
  guard=$root/.ocrew/guard
  [ -f "$guard/__main__.py" ] || guard=$common/ocrew/spare/guard  # a branch from before the crew
  python3 -I "$guard/__main__.py" -C "$root" pre-commit </dev/null
  case $? in
    0) ;;
    3) exit 1 ;;
    *) echo "
ocrew: THE GUARD IS BROKEN, so claims were not checked and nothing was committed.
  To find the cause:    ocrew doctor
  To commit regardless: git commit --no-verify" >&2
       exit 1 ;;
  esac
done <"$common/ocrew/roots"
export OCREW_CHECKED=1
"""
AS_REVIEWED = """[ -z "$OCREW_TREE" ] || [ "$(git write-tree)" = "$OCREW_TREE" ] || {
  echo "ocrew: a hook changed the files after their review. Format first, then pass the gates." >&2
  exit 1
}
"""
BODIES = {
    "pre-commit": NO_AGENT + CLAIMS,
    "commit-msg": AS_REVIEWED,
    "pre-push": NO_AGENT,
    "reference-transaction": '[ "$1" != prepared ] || ' + NO_AGENT,
}
ALL_HOOKS = (*BODIES, *PASSED_ON.split())
MOVED_ASIDE = 'next=$(dirname "$0")/../hooks-chained\n'
MANAGED = """next=$(git config --type=path --get-all core.hooksPath | grep -v '/ocrew/hooks$' | tail -n 1)
[ -n "$next" ] || next=$(git rev-parse --git-common-dir)/hooks
"""
INCLUDE = "ocrew/hooks.gitconfig"


def script(hook: str, find_next: str) -> str:
    return (
        f"#!/bin/sh\n{SIGNATURE}\nhook={hook}\n{BODIES.get(hook, '')}{find_next}"
        '[ -x "$next/$hook" ] || exit 0\nunset OCREW_UNSET $OCREW_UNSET\nexec "$next/$hook" "$@"\n'
    )


def install(project: Project) -> None:
    with locked(os.path.join(project.shared_dir, "install.lock")):
        _keep_spare(project)
        roots = os.path.join(project.shared_dir, "roots")
        known = {*read_text(roots).splitlines(), "./" + project.prefix}
        keep_current(roots, "".join(f"{root}\n" for root in sorted(known)))
        folder = os.path.join(project.common_dir, "hooks")
        linked = os.path.islink(folder)  # then its files are tracked, or shared, and not ours to move
        if not linked:
            for hook in BODIES:
                _put_in_front(folder, hook)
        paths = git.git(project, "config", "--get-all", "core.hooksPath", check=False).splitlines()
        if linked or any(not path.endswith("/ocrew/hooks") for path in paths):
            _override_hooks_path(project, paths[-1] if paths else "")
        elif paths:
            _drop_override(project)
        _protect_own_hooks(project, [path for path in paths if not path.endswith("/ocrew/hooks")])


def _protect_own_hooks(project: Project, hooks_paths: list[str]) -> None:
    """Hooks run outside the sandbox, so an agent must not edit them, wherever the owner keeps them."""
    folders = [os.path.join(project.top, os.path.expanduser(path)) for path in hooks_paths[-1:]]
    folders += [os.path.join(project.common_dir, name) for name in ("hooks", "hooks-chained")]
    places = {os.path.realpath(f"{folder}/{hook}") for folder in folders for hook in ALL_HOOKS}
    patterns = {
        os.path.relpath(place, top)
        for top in project.worktrees().values()
        for place in places
        if covers(top, place) and not covers(project.common_dir, place)
    }
    keep_current(os.path.join(project.shared_dir, OWN_HOOKS), "".join(f"{p}\n" for p in sorted(patterns)))


def uninstall(project: Project) -> None:
    _drop_override(project)
    folder = os.path.join(project.common_dir, "hooks")
    for hook in BODIES:
        for path in (os.path.join(folder, hook), os.path.join(folder, f"{hook}.legacy")):
            if _ours(path):
                os.remove(path)
                with contextlib.suppress(FileNotFoundError):
                    os.replace(os.path.join(f"{folder}-chained", hook), path)


def _ours(path: str) -> bool:
    return SIGNATURE in read_text(path, 200)


def _put_in_front(folder: str, hook: str) -> None:
    """A hook that was there keeps its name and depth, since many find their helpers by their own path."""
    path, aside = os.path.join(folder, hook), f"{folder}-chained"
    if _ours(f"{path}.legacy") and "pre-commit.com" in read_text(path):
        path += ".legacy"  # pre-commit was installed later, and calls ours
    elif os.path.lexists(path) and not _ours(path):
        os.makedirs(aside, exist_ok=True)
        target = os.path.join(aside, hook)
        if os.path.lexists(target) and read_bytes(target) != read_bytes(path):
            os.replace(target, f"{target}.replaced-{os.urandom(2).hex()}")
        os.replace(path, target)
        for name in os.listdir(folder):
            helper = os.path.join(aside, name)
            if name not in BODIES and not name.endswith(".sample") and not os.path.lexists(helper):
                os.symlink(f"../hooks/{name}", helper)
    keep_current(path, script(hook, MOVED_ASIDE), 0o755)


def _override_hooks_path(project: Project, effective: str) -> None:
    """An include at the end of the config outranks a manager's setting, even when that is written again."""
    folder = os.path.join(project.shared_dir, "hooks")
    for hook in ALL_HOOKS:
        keep_current(os.path.join(folder, hook), script(hook, MANAGED), 0o755)
    if effective != folder:
        _drop_override(project)
        git.git(
            project, "config", "--file", os.path.join(project.common_dir, INCLUDE), "core.hooksPath", folder
        )
        # Conditional, so that a clone that is moved falls back to its own hooks.
        for key in conditional_includes(project):
            git.git(project, "config", "--local", "--add", key, INCLUDE)


def _drop_override(project: Project) -> None:
    keys = git.git(
        project, "config", "--local", "--name-only", "--get-regexp", "^includeif", INCLUDE, check=False
    )
    for key in set(keys.splitlines()):
        git.git(project, "config", "--local", "--unset-all", key, INCLUDE)


def _keep_spare(project: Project) -> None:
    """Copy the project's guard into the git folder, for branches that do not have one."""
    spare = os.path.join(project.shared_dir, "spare", "guard")
    texts = {
        name: read_text(project.absolute(f".ocrew/guard/{name}")) for name in ("source.txt", "__main__.py")
    }
    if not all(texts.values()):
        return
    if os.path.exists(os.path.join(spare, "events.py")):  # 0.1.0 kept a folder of modules here
        shutil.rmtree(spare)
    for name, text in texts.items():
        keep_current(os.path.join(spare, name), text)
