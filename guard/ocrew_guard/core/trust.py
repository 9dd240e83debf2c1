"""What a clone can have OpenCode or git run or call, and which of that the person has already worked with.

The record is kept in the person's own state folder, because a clone could bring a forged one along.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from ocrew_guard.core import git, startup_code
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import keep_current, read_bytes, read_text
from ocrew_guard.core.project import Project

GUARD = ".ocrew/guard"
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
# The record's first line. Each further line is a digest, the newest first.
FORMAT = "format=1"
DIGESTS_KEPT = 2000


class Code(NamedTuple):
    """A file by its absolute path, a git setting by its key, or a router by its address."""

    name: str
    digest: str
    programs: str = ""  # for a settings file, the digest of the part that names programs


def digest(data: bytes) -> str:
    """The same for a checkout with CRLF line ends."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def guard_files(project: Project) -> list[Code]:
    return _read(startup_code.files_under(project.absolute(GUARD)))


def opencode_files(project: Project) -> list[Code]:
    found = _read(startup_code.code_files(project))
    for code in _read(startup_code.settings_files(project)):
        programs = startup_code.programs_in(code.name)
        if programs is None:
            found.append(code)
        elif programs:
            found.append(code._replace(programs=digest(json.dumps(programs, sort_keys=True).encode())))
    return found


def git_programs(project: Project) -> list[Code]:
    """Those in the clone's own configuration. The person's and the system's are theirs."""
    words = git.git(project, "config", "--list", "--show-scope", "-z").split("\0")
    found = []
    for scope, setting in zip(words[::2], words[1::2]):
        key = setting.partition("\n")[0]
        if scope in ("local", "worktree") and harmless_value(key) is not None:
            found.append(Code(key, digest(os.fsencode(setting))))
    return found


def router_at(url: str) -> Code:
    address = url.rstrip("/").removesuffix("/v1")
    return Code(address, digest(f"router {address}".encode()))


def harmless_value(key: str) -> str | None:
    for pattern, value in GIT_PROGRAMS.items():
        if fnmatchcase(key, pattern):
            return value
    return None


def remember(project: Project) -> None:
    """Trust all that the clone holds and names now."""
    files = [*guard_files(project), *opencode_files(project)]
    add(project, [*files, *git_programs(project), router_at(project.settings.router_url)])


def add(project: Project, codes: Iterable[Code]) -> None:
    """A newer ocrew's record is left as it is."""
    words = read_text(_record(project)).split()
    if _is_newer(words):
        return
    lines = dict.fromkeys([FORMAT, *(code.programs or code.digest for code in codes), *words])
    keep_current(_record(project), "".join(f"{line}\n" for line in list(lines)[:DIGESTS_KEPT]))


def unknown(project: Project, codes: Iterable[Code]) -> list[Code]:
    words = set(read_text(_record(project)).split())
    if _is_newer(words):
        raise GuardError(f"A newer ocrew wrote {_record(project)}. Upgrade ocrew, or delete that file.")
    return [code for code in codes if words.isdisjoint({code.digest, code.programs})]


def _is_newer(words: Iterable[str]) -> bool:
    return any(word.startswith("format=") and word != FORMAT for word in words)


def _record(project: Project) -> str:
    """One for a clone and all its worktrees."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "ocrew", "trusted", digest(os.fsencode(project.common_dir)))


def _read(paths: Iterable[str]) -> list[Code]:
    found = []
    for path in paths:
        if os.path.isfile(path):
            found.append(Code(path, digest(read_bytes(path))))
        elif os.path.islink(path) and os.path.isdir(path):
            found.append(Code(path, digest(os.fsencode(os.readlink(path)))))
    return found
