"""What the guard remembers of a worktree from one look to the next."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ocrew_guard.core.files import keep_current, locked, read_text
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import decode, encode
from ocrew_guard.tracking import saves
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.inventory import Kind

PARTS = 128


class Seen(NamedTuple):
    """A file as it was at the last look."""

    digest: str
    mode: int = 0
    size: int = 0
    inode: int = 0
    stamp: str = ""  # empty if the file has to be read again
    copied: bool = False
    kind: Kind = "tracked"
    base: str = ""
    staged: str = ""
    # Whether the person has surely changed it since it was last committed.
    persons: bool = False
    # The version to bring back if the crew destroys it, and the call that may have written that version.
    precious: str = ""
    precious_mode: int = 0
    doubt: str = ""
    # The role that changed it last, and the version before that. No version stands for the one in HEAD.
    changer: str = ""
    earlier: str = ""
    earlier_mode: int = 0
    was_crews: bool = False  # whether the crew had a part in that version
    beneath: str = ""  # the crew's version on which the precious one was made, if not the one in HEAD


@dataclass
class Memory:
    calls: list[OpenCall] = field(default_factory=list)
    git_stamps: list[str] = field(default_factory=list)  # empty before the first look
    protected: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)  # by which those were protected
    # The digest of each file that an agent wrote into an installed or built folder.
    written_builds: dict[str, str] = field(default_factory=dict)
    bytes_saved: int = 0
    data_folders: list[str] = field(default_factory=list)
    unsaved_files: list[str] = field(default_factory=list)
    unsaved_folders: list[str] = field(default_factory=list)
    built_folders: list[str] = field(
        default_factory=list
    )  # too large to save, but the crew's commands made them


def _path(project: Project, name: str) -> str:
    return os.path.join(saves.folder(project), name)


def _read(project: Project, name: str) -> str:
    """A power cut can leave a file full of NULs. Then all that is loose counts as the person's."""
    return read_text(_path(project, name)).strip("\0") or "{}"


def load(project: Project) -> Memory:
    return decode(Memory, json.loads(_read(project, "memory.json")))


@contextlib.contextmanager
def held(project: Project) -> Iterator[Memory]:
    """One process at a time looks at a worktree."""
    with locked(saves.lock_file(project)):
        memory = load(project)
        yield memory
        keep_current(_path(project, "memory.json"), json.dumps(encode(memory)), 0o600)


def load_files(project: Project, scope: Collection[str] | None = None) -> dict[str, Seen]:
    """With a scope, the files in it and some others."""
    files = {}
    for part in _parts(project, scope):
        for path, row in json.loads(_read(project, f"files/{part}")).items():
            files[path] = Seen(*row)
    return files


def store_files(project: Project, files: dict[str, Seen], scope: Collection[str] | None = None) -> None:
    """`scope` is the one with which they were loaded."""
    parts: dict[str, dict[str, Seen]] = {part: {} for part in _parts(project, scope)}
    for path, seen in files.items():
        parts.setdefault(_part_of(path), {})[path] = seen
    for part, content in parts.items():
        keep_current(_path(project, f"files/{part}"), json.dumps(content), 0o600)


def _part_of(path: str) -> str:
    """The list is split by top folder, so that a folder full of data slows no call that leaves it be."""
    return f"{zlib.crc32(os.fsencode(path.partition('/')[0])) % PARTS}.json"


def _parts(project: Project, scope: Collection[str] | None) -> set[str]:
    if scope is not None:
        return set(map(_part_of, scope))
    return set(map(os.path.basename, glob.glob(glob.escape(_path(project, "files")) + "/*.json")))
