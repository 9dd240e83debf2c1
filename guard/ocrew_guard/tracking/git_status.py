"""What git says of the uncommitted files, and how to know that of a single file without `git status`."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.files import load_cache, save_cache, stamp
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import within
from ocrew_guard.tracking.file_records import FileRecord, Kind

STATUS = ("status", "--porcelain=v2", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames")
UNCHANGED = "."
# In `git ls-files -v --stage`: an ordinary file, and a submodule or a file whose edits git must overlook.
ORDINARY = re.compile(r"H 100(644|755) (\w+) 0")
OVERLOOKED = re.compile(r"\0(?:. 160000|[a-zS] \d+) (\w+) \d\t([^\0]+)")
SHA1_LENGTH = 40
NOT_IGNORED = 1  # the exit status of `git check-ignore`


class GitStatus(NamedTuple):
    """The fields mean what they do in a FileRecord."""

    kind: Kind
    head_blob: str = ""
    staged_blob: str = ""
    is_staged: bool = False


# By the name from the worktree's top, which for a folder ends in a slash. A committed file is left out.
Statuses = dict[str, GitStatus]


class Index(NamedTuple):
    listing: str  # of `git ls-files -v --stage -z`; searching it is quicker than parsing it
    overlooked: dict[str, str]  # the id of each path that `git status` does not examine


# The index that this process read last, by its path and stamp.
_indexes: dict[tuple[str, str], Index] = {}


def ask(project: Project, scope: Collection[str] | None) -> Statuses:
    """For the files at or under the paths in `scope`, or with None for all of the worktree."""
    names = {_from_top(project, path) for path in scope or ()}
    listing = git.git(project, *STATUS, "--ignore-submodules=all", "--", *names, cwd=project.top)
    merging = git.merging(project)
    found: Statuses = {}
    for entry in listing.split("\0"):
        if entry.startswith("1 "):
            found[entry.split(" ", 8)[-1]] = _of_tracked(entry, merging)
        elif entry.startswith("u "):
            found[entry.split(" ", 10)[-1]] = GitStatus("merged", is_staged=True)
        elif entry.startswith("? "):
            found.setdefault(entry[2:], GitStatus("untracked"))
        elif entry.startswith("! "):
            found.setdefault(entry[2:], GitStatus("data"))
    for name, blob in _index(project).overlooked.items():
        if scope is None or within(names, name):
            if os.path.isdir(os.path.join(project.top, name)):
                found[name + "/"] = GitStatus("data", blob)
            elif os.path.lexists(os.path.join(project.top, name)):
                found.setdefault(name, GitStatus("data", blob))
    return found


def predict(project: Project, path: str, record: FileRecord | None, is_edited: bool) -> Statuses | None:
    """What `ask` would answer for this one path, or None if only git can tell.

    The index, HEAD and the ignore rules must be as they were when the records were made. Git's filters can
    make a file that differs from HEAD count as unchanged, so a first difference is believed only if
    `is_edited` says that an agent is editing the file.
    """
    name, version = _from_top(project, path), changes.version(project, path)
    if record:
        if record.is_staged or record.kind not in ("tracked", "untracked") or version.content is None:
            return None
        if _is_blob(version.content, record.head_blob):
            return None
        return {name: GitStatus(record.kind, record.head_blob)}

    listing = _index(project).listing
    entry_end = listing.find(f"\t{name}\0")
    if entry_end < 0:
        if f"\t{name}/" in listing:
            return None
        if not os.path.lexists(project.absolute(path)):
            return {}
        if is_edited and version.content is not None and not _may_be_ignored(project, path):
            return {name: GitStatus("untracked")}
        return None

    entry = ORDINARY.fullmatch(listing[listing.rfind("\0", 0, entry_end) + 1 : entry_end])
    if entry is None or version.content is None:
        return None
    mode, blob = entry.groups()
    if not _is_blob(version.content, blob):
        return {name: GitStatus("tracked", blob)} if is_edited else None
    committed_kind = changes.PROGRAM if mode == "755" else changes.FILE
    return {} if version.digest.startswith(committed_kind) and b"\r\n" not in version.content else None


def is_overlooked(project: Project, path: str) -> bool:
    """Whether the file lies in a submodule, or git was told to overlook its edits."""
    return bool(within(_index(project).overlooked, _from_top(project, path)))


def is_committed_though_overlooked(project: Project, path: str, content: bytes) -> bool:
    """Whether a commit holds this content for a file of which `is_overlooked` is true."""
    name, overlooked = _from_top(project, path), _index(project).overlooked
    entry = within(overlooked, name)
    if entry == name:
        return _is_blob(content, overlooked[name])
    # The submodule's own folder is not asked, because an agent can write there.
    env = {"GIT_DIR": os.path.join(project.git_dir, "modules", entry)}
    wanted = f"{overlooked[entry]}:{name.removeprefix(entry + '/')}"
    return _is_blob(content, git.git(project, "rev-parse", "--verify", "-q", wanted, env=env, check=False))


def _from_top(project: Project, path: str) -> str:
    return os.path.normpath(project.prefix + path)


def _of_tracked(entry: str, merging: bool) -> GitStatus:
    _, letters, *_, in_head, in_index, _ = entry.split(" ", 8)
    staged, unstaged = letters[0], letters[1]
    status = GitStatus("tracked", is_staged=staged != UNCHANGED)
    if in_head.strip("0"):
        status = status._replace(head_blob=in_head)
    if staged in "AMT" and unstaged != UNCHANGED:
        status = status._replace(staged_blob=in_index)
    if merging and unstaged == UNCHANGED:
        status = status._replace(kind="merged")
    return status


def _index(project: Project) -> Index:
    path = os.path.join(project.git_dir, "index")
    key = (path, stamp(path))
    if key not in _indexes:
        stored = load_cache(project.cache("index"), key)
        if stored is None:
            listing = "\0" + git.git(project, "ls-files", "-v", "--stage", "-z", cwd=project.top)
            stored = (listing, {name: blob for blob, name in OVERLOOKED.findall(listing)})
            save_cache(project.cache("index"), key, stored)
        _indexes.clear()
        _indexes[key] = Index(*stored)
    return _indexes[key]


def _may_be_ignored(project: Project, path: str) -> bool:
    """Unlike `git status`, this does not read the index, so it is as quick in a large repository."""
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    return (
        git.run(project, "check-ignore", "--no-index", "-q", f"./{path}", env=env).returncode != NOT_IGNORED
    )


def _is_blob(content: bytes, blob: str) -> bool:
    """Whether git has this content under that id, as it is or with LF in place of CRLF."""
    algorithm = "sha1" if len(blob) == SHA1_LENGTH else "sha256"
    for stored in {content, content.replace(b"\r\n", b"\n")}:
        if hashlib.new(algorithm, b"blob %d\0" % len(stored) + stored).hexdigest() == blob:
            return True
    return False
