"""The folders that a crew has outside its project: a home, scratch space, and the gateway's files."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from typing import NamedTuple

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import keep_current, read_text
from ocrew_guard.core.project import Project
from ocrew_guard.policy.tool_folders import locate

# A file in each crew's folders that names its clone.
CLONE = "clone"


class CrewFolders(NamedTuple):
    lasting: str
    temporary: str

    @property
    def home(self) -> str:
        return os.path.join(self.lasting, "home")

    @property
    def scratch(self) -> str:
        return os.path.join(self.temporary, "scratch")

    @property
    def start_lock(self) -> str:
        return os.path.join(self.temporary, "lock")

    @property
    def empty_file(self) -> str:
        return os.path.join(self.temporary, "empty")


def of(project: Project) -> CrewFolders:
    """All worktrees of a clone share them."""
    name = hashlib.sha256(os.fsencode(project.state_dir)).hexdigest()[:12]
    # Not under TMPDIR, because the path of the gateway's socket has to be short.
    temporary = os.path.join(os.path.realpath("/tmp"), f"ocrew-{os.getuid()}", name)
    return CrewFolders(os.path.join(os.path.realpath(locate("~/.cache/ocrew/crews")), name), temporary)


def create(project: Project) -> CrewFolders:
    folders = of(project)
    for folder in folders:
        all_crews = os.path.dirname(folder)
        os.makedirs(all_crews, 0o700, exist_ok=True)
        if os.path.islink(all_crews) or os.stat(all_crews).st_uid != os.getuid():
            raise GuardError(f"{all_crews} is not a folder of your own. Remove it.")
        keep_current(os.path.join(folder, CLONE), project.common_dir)
    os.makedirs(folders.home, exist_ok=True)
    # OpenCode tells agents to keep their temporary files in /tmp/opencode.
    with contextlib.suppress(FileExistsError):
        os.makedirs(os.path.join(folders.scratch, "opencode"))
    keep_current(folders.empty_file, "")
    return folders


def remove_abandoned(all_crews: str) -> None:
    """Remove the folders of crews whose clone is gone."""
    for name in os.listdir(all_crews):
        clone = read_text(os.path.join(all_crews, name, CLONE))
        if clone and not os.path.exists(clone):
            remove(os.path.join(all_crews, name))


def remove(folder: str) -> None:
    # Go's module cache and the work folders of overlays are closed even to their owner.
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
