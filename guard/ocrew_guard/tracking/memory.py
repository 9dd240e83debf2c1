"""What the guard remembers of a worktree as a whole, from one look to the next."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from ocrew_guard.core.project import Project
from ocrew_guard.core.records import decode, encode
from ocrew_guard.tracking import saves
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.losses import Loss


@dataclass
class Memory:
    calls: list[OpenCall] = field(default_factory=list)
    git_stamps: list[str] = field(default_factory=list)  # empty before the first look
    last_thorough_look: float = 0
    last_command_ended: float = 0
    protected: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)  # the setting by which those paths were protected
    # The digest of each file that an agent wrote into an installed or built folder.
    written_builds: dict[str, str] = field(default_factory=dict)
    bytes_saved: int = 0
    # Git names only these folders, so the guard lists their files itself.
    data_folders: list[str] = field(default_factory=list)
    # What is or may be the person's, and has no copy. It is read-only for the crew.
    unsaved_files: list[str] = field(default_factory=list)
    unsaved_folders: list[str] = field(default_factory=list)
    # Those of them that appeared during a command, so that an agent may take them as its own.
    unclear_data: list[str] = field(default_factory=list)
    # Data that is too large to save and is the crew's own. It stays writable, and looks leave it out.
    built_folders: list[str] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)  # only the person's
    # Versions that were written while commands ran, by the person or by those commands.
    midcall_versions: list[Loss] = field(default_factory=list)


def load(project: Project) -> Memory:
    return decode(Memory, saves.read_json(project, saves.MEMORY))


@contextlib.contextmanager
def editing(project: Project, drops_earlier: bool = False) -> Iterator[Memory]:
    """Holds the worktree's lock, and stores the memory unless the block raises. See `saves.write_json`."""
    with saves.locked(project):
        memory = load(project)
        yield memory
        saves.write_json(project, saves.MEMORY, encode(memory), drops_earlier)
