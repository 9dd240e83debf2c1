"""Giving a clone the check of claims, and giving the clone back as it was."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator

from ocrew_guard.core import claim_hook
from ocrew_guard.core.files import keep_current, locked, read_text, stamp
from ocrew_guard.core.project import OWN_HOOKS, Project
from ocrew_guard.hooks import chaining, redirection, scripts
from ocrew_guard.policy.paths import covers

# Present if the clone had no .git/hooks.
MADE_FOLDER = "made-hooks-folder"
GUARD_FILES = ("source.txt", "__main__.py")

# By the clone's git folder, the stamps of what a hook manager changes, as this process last left it.
_left_as: dict[str, list[str]] = {}


def install(project: Project) -> None:
    """It runs before every turn and claim, because a hook manager may have displaced the check since."""
    with locked(os.path.join(project.shared_dir, "install.lock")):
        _keep_spare(project)
        prefixes = _register(project)
        keep_current(os.path.join(project.shared_dir, scripts.CHECK_FILE), scripts.CHECK)
        _mark_claims_of_0_1_0(project)
        folder = os.path.join(project.common_dir, "hooks")
        if not os.path.lexists(folder):
            keep_current(os.path.join(project.shared_dir, MADE_FOLDER), "")
        _put_in(project, folder)
        config = redirection.read(project, project.top)
        if redirection.is_needed(project, config):
            redirection.put_in(project, config, prefixes)
        else:
            redirection.take_out(project, config)
        _protect_own_hooks(project, config.folder)
        _left_as[project.common_dir] = _stamps(project)


def repair(project: Project) -> None:
    """Install again if a hook manager has been at work. Otherwise this starts no program."""
    if _left_as.get(project.common_dir) != _stamps(project):
        install(project)


def uninstall(project: Project) -> None:
    """Needs none of the project's files."""
    redirection.take_out(project, redirection.read(project, project.top))
    folder = os.path.join(project.common_dir, "hooks")
    _stop_waiting(project)
    if not os.path.islink(folder):
        chaining.take_out(folder)
    with contextlib.suppress(OSError):
        os.remove(os.path.join(project.shared_dir, MADE_FOLDER))
        os.rmdir(folder)


def _mark_claims_of_0_1_0(project: Project) -> None:
    """That version made claims without a mark."""
    if os.path.exists(os.path.join(project.state_dir, "ledger.jsonl")):
        # Imported here, because `ocrew new` has no ledger and the import takes a seventh of its time.
        from ocrew_guard.ledger import claim_mark, transaction

        with transaction(project) as tx:
            claim_mark.update(project, tx.state)


def _put_in(project: Project, folder: str) -> None:
    if os.path.islink(folder):  # it holds tracked or shared files, which must not be moved
        _stop_waiting(project)
    elif chaining.has_others(folder) or _is_unsandboxed(project):
        _stop_waiting(project)
        chaining.put_in(folder)
    else:
        keep_current(os.path.join(project.shared_dir, claim_hook.WAITING_HOOK), scripts.IN_FRONT)
        if not chaining.is_in_place(folder):
            chaining.take_out(folder)  # what an older guard installed
        claim_hook.follow_marks(project)


def _is_unsandboxed(project: Project) -> bool:
    """Without a sandbox, a hook that came or went during a command would be blamed on that command."""
    return project.settings.sandbox.mode == "off"


def _stop_waiting(project: Project) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(os.path.join(project.shared_dir, claim_hook.WAITING_HOOK))


def _stamps(project: Project) -> list[str]:
    return [stamp(f"{project.common_dir}/{name}") for name in ("config", "hooks", f"hooks/{chaining.HOOK}")]


def _register(project: Project) -> list[str]:
    """Add this project to those whose claims the hook checks, and return the folders of all."""
    path = os.path.join(project.shared_dir, "roots")
    roots = sorted({*read_text(path).splitlines(), "./" + project.prefix})
    keep_current(path, "".join(f"{root}\n" for root in roots))
    return [root.removeprefix("./") for root in roots]


def _protect_own_hooks(project: Project, hooks_path: str) -> None:
    """A person's git runs hooks outside the sandbox, so an agent must not edit them, wherever they are."""
    folders = [os.path.join(project.top, os.path.expanduser(hooks_path))] if hooks_path else []
    folders += [os.path.join(project.common_dir, name) for name in ("hooks", "hooks-chained")]
    worktrees = project.worktrees().values()
    lines = set()
    for place in _real_hooks(folders):
        for top in worktrees:
            if covers(top, place) and not covers(project.common_dir, place):
                lines.add(os.path.relpath(place, top) + "\n")
    keep_current(os.path.join(project.shared_dir, OWN_HOOKS), "".join(sorted(lines)))


def _real_hooks(folders: list[str]) -> Iterator[str]:
    """Where each hook of these folders is or would be, with links followed."""
    for folder in map(os.path.realpath, folders):
        for hook in scripts.ALL_HOOKS:
            path = f"{folder}/{hook}"
            yield os.path.realpath(path) if os.path.islink(path) else path


def _keep_spare(project: Project) -> None:
    """Copy the project's guard into the git folder, for branches that do not have one."""
    spare = os.path.join(project.shared_dir, "spare", "guard")
    stamps = [stamp(project.absolute(f".ocrew/guard/{name}")) for name in GUARD_FILES]
    copied_from = os.path.join(spare, "copied-from")
    if not all(stamps) or read_text(copied_from) == repr(stamps):
        return
    if os.path.exists(os.path.join(spare, "events.py")):  # 0.1.0 kept a folder of modules here
        shutil.rmtree(spare)
    for name in GUARD_FILES:
        keep_current(os.path.join(spare, name), read_text(project.absolute(f".ocrew/guard/{name}")))
    keep_current(copied_from, repr(stamps))
