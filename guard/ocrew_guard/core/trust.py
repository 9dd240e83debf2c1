"""What a clone can have OpenCode or git run, and which of that the person has already worked with.

The record is kept in the person's own state folder, because a clone could bring a forged one along.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.files import keep_current, read_bytes, read_text
from ocrew_guard.core.project import Project

GUARD = ".ocrew/guard"
OPENCODE_CODE = (".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools")
# npm reads the first two when OpenCode starts. The others can name plugins and servers.
OPENCODE_SETTINGS = (
    ".opencode/package.json",
    ".opencode/.npmrc",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
)
# Git's settings that name a program or switch one on, each with a value that makes it harmless.
GIT_PROGRAMS = {
    "core.fsmonitor": "false",
    "core.alternaterefscommand": "true",
    "diff.external": "true",
    "diff.*.command": "true",
    "diff.*.textconv": "cat",
    "filter.*.clean": "",
    "filter.*.process": "",
    "filter.*.required": "false",
    "filter.*.smudge": "",
    "gpg.*program": "false",
    "hook.*.command": "true",
    "merge.*.driver": "false",
    "trailer.*.cmd": "true",
    "trailer.*.command": "true",
}
DIGESTS_KEPT = 2000


class Code(NamedTuple):
    """A file by its absolute path, or a git setting by its key."""

    name: str
    digest: str


def digest(data: bytes) -> str:
    """The same for a checkout with CRLF line ends."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def guard_files(project: Project) -> list[Code]:
    return _read(_files_under(project.absolute(GUARD)))


def opencode_files(project: Project) -> list[Code]:
    """OpenCode loads from the project's folder, and from each one above it in the repository."""
    folders = [project.root]
    while folders[-1] != project.top:
        folders.append(os.path.dirname(folders[-1]))
    paths = []
    for folder in folders:
        paths += [os.path.join(folder, name) for name in OPENCODE_SETTINGS]
        for name in OPENCODE_CODE:
            paths += _files_under(os.path.join(folder, name))
    return _read(paths)


def git_programs(project: Project) -> list[Code]:
    """Those in the clone's own configuration. The person's and the system's are theirs."""
    words = git.git(project, "config", "--list", "--show-scope", "-z").split("\0")
    found = []
    for scope, setting in zip(words[::2], words[1::2]):
        key = setting.partition("\n")[0]
        if scope in ("local", "worktree") and harmless_value(key) is not None:
            found.append(Code(key, digest(os.fsencode(setting))))
    return found


def harmless_value(key: str) -> str | None:
    for pattern, value in GIT_PROGRAMS.items():
        if fnmatchcase(key, pattern):
            return value
    return None


def remember(project: Project) -> None:
    """Trust all that the clone holds now."""
    present = [*guard_files(project), *opencode_files(project), *git_programs(project)]
    digests = dict.fromkeys([*(code.digest for code in present), *_remembered(project)])
    keep_current(_record(project), "".join(f"{one}\n" for one in list(digests)[:DIGESTS_KEPT]))


def unknown(project: Project, codes: Iterable[Code]) -> list[Code]:
    remembered = set(_remembered(project))
    return [code for code in codes if code.digest not in remembered]


def _remembered(project: Project) -> list[str]:
    return read_text(_record(project)).split()


def _record(project: Project) -> str:
    """One for a clone and all its worktrees."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "ocrew", "trusted", digest(os.fsencode(project.common_dir)))


def _files_under(top: str) -> Iterator[str]:
    for folder, inner, names in os.walk(top):
        # The launcher is run by its file name, so Python takes nothing from __pycache__.
        inner[:] = [name for name in inner if name != "__pycache__"]
        yield from (os.path.join(folder, name) for name in (*names, *inner))


def _read(paths: Iterable[str]) -> list[Code]:
    found = []
    for path in paths:
        if os.path.isfile(path):
            found.append(Code(path, digest(read_bytes(path))))
        elif os.path.islink(path) and os.path.isdir(path):
            found.append(Code(path, digest(os.fsencode(os.readlink(path)))))
    return found
