"""Create a project, and set up what only its clone has.

It is built in a hidden folder and then moved into place, so a failure leaves no half-made project.
"""

import os
import shutil
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ocrew_guard.core import people
from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import installing
from ocrew_guard.opencode import offline
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git, identity
from ocrew_sync.planning.draft import Change
from ocrew_sync.project.folder import checked

# Inside a folder that already exists, the project is built under the first name and moved out of the second.
BUILDING, BUILT = ".ocrew-building", ".ocrew-built"
FIRST_COMMIT = (
    # The person's global ignore file must not keep the crew out of the commit.
    "core.excludesFile=",
    # Compressing the guard would take a tenth of the command's time. Git does it when it packs or pushes.
    "core.looseCompression=0",
    "maintenance.auto=false",
)


def refuse_occupied(target: Path) -> None:
    if not os.path.lexists(target):
        return
    if not target.is_dir():
        raise OcrewError("this is not a folder", target)
    if not (target / BUILT).is_dir() and set(os.listdir(target)) - {BUILDING}:
        raise OcrewError("the folder is not empty; add a crew to it with ocrew adopt", target)


def create_project(target: Path, changes: Iterable[Change]) -> None:
    if not target.exists():
        building = target.with_name(f".{target.name}{BUILDING}")
        _build(building, changes)
        building.rename(target)
        return
    # The folder may be somebody's current directory, so it cannot be replaced.
    if not (target / BUILT).is_dir():
        _build(target / BUILDING, changes)
        (target / BUILDING).rename(target / BUILT)
    for entry in list((target / BUILT).iterdir()):
        if not os.path.lexists(target / entry.name):
            entry.rename(target / entry.name)
    shutil.rmtree(target / BUILT)


def _build(root: Path, changes: Iterable[Change]) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(root)
    try:
        root.mkdir(parents=True)
        for change in changes:
            _write(root / checked(change.path), change)
        git(root, "init", "--quiet", "--initial-branch=main")
        git(root, "add", "--all", settings=FIRST_COMMIT)
        git(root, "commit", "--quiet", "-m", "Add the crew", settings=FIRST_COMMIT, env=identity(root))
    except BaseException:
        shutil.rmtree(root, ignore_errors=True)
        raise


def _write(path: Path, change: Change) -> None:
    mode = 0o777 if change.executable else 0o666
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(change.after or b"")


def finish_setup(root: Path, answers: dict[str, Any], chosen: Collection[str]) -> None:
    """Install this clone's hooks and remember its servers. `chosen` names the answers that a person gave."""
    _install_hooks(root)
    if "forge_url" in chosen and answers["forge_url"]:
        from ocrew.forge.location import remember

        remember(root, answers.get("forge", "forgejo"), answers["forge_url"])
    if "router_url" in chosen:
        from ocrew.router.consent import remember_router

        remember_router(root, answers["router_url"])


def renew_hooks(root: Path) -> None:
    """Write the git hooks and their spare guard again, if this clone has them."""
    with suppress(GuardError):  # outside a repository there are none
        if os.path.isdir(os.path.join(Project(str(root)).shared_dir, "spare")):
            _install_hooks(root)


def _install_hooks(root: Path) -> None:
    try:
        project = Project(str(root))
        people.require_person(project)
        installing.install(project)
        offline.prepare(project)
    except (GuardError, Refusal, OSError) as error:
        print(f"ocrew: the git hooks are not installed yet: {error}", file=sys.stderr)


def undo_setup(root: Path) -> None:
    try:
        project = Project(str(root))
        people.require_person(project)
        installing.uninstall(project)
    except (GuardError, Refusal) as error:
        raise OcrewError(f"the git hooks could not be removed: {error}", root) from None
    # The guard leaves this empty, to keep OpenCode's npm run short.
    with suppress(OSError):
        os.rmdir(root / ".opencode/node_modules")
