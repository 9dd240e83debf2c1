"""What a render gives."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from ocrew_sync.core.text import decode, with_lf
from ocrew_sync.project.layout import AGENT_FOLDERS

# Sync replaces a managed file whole, merges a merged one with hand edits, and writes a seeded one once.
Kind = Literal["managed", "merged", "seeded"]


def digest(data: bytes) -> str:
    """The same for a CRLF checkout of the same file."""
    return hashlib.sha256(with_lf(data)).hexdigest()


class Rendered:
    def __init__(self, data: bytes, executable: bool, kind: Kind) -> None:
        self.data, self.executable = data, executable
        self.kind: Kind = kind
        if kind == "merged" and b"\0" in data:
            # A binary file cannot be merged.
            self.kind = "managed"

    @cached_property
    def text(self) -> str:
        return decode(self.data)

    @cached_property
    def digest(self) -> str:
        return digest(self.data)


class Render(NamedTuple):
    """`files` has the answers file only if it was asked for. `computed` has what follows from `answers`."""

    answers: dict[str, Any]
    files: dict[str, Rendered]
    computed: Mapping[str, Any]
    former_names: Mapping[str, str] = MappingProxyType({})  # by role id, the names that the last answers gave
    excused: tuple[str, ...] = ()  # complaints about old entries that were rendered nevertheless

    @property
    def house_rules(self) -> list[dict[str, Any]]:
        """The rules as the files have them: with corrected patterns, and roles by their present names."""
        return list(self.computed.get("resolved_rules", self.answers.get("house_rules")) or ())

    @property
    def moves(self) -> dict[str, str]:
        """The new path of each agent file whose role has another name now, by each path that it had."""
        moves = {}
        for role in self.computed.get("team", ()):
            role_id, name = role["id"], role["name"]
            for former in (role_id, self.former_names.get(role_id, role_id)):
                if former != name:
                    moves[f"{AGENT_FOLDERS[0]}/{former}.md"] = f"{AGENT_FOLDERS[0]}/{name}.md"
        return moves


def is_listed(path: str, patterns: Iterable[str]) -> bool:
    """Match as .gitignore does: a pattern with a slash inside is anchored, any other names a part."""
    parts = path.split("/")
    for pattern in patterns:
        wanted = pattern.strip("/").split("/")
        if "/" in pattern.rstrip("/"):
            if len(wanted) <= len(parts) and all(map(fnmatchcase, parts, wanted)):
                return True
        elif any(fnmatchcase(part, wanted[0]) for part in parts):
            return True
    return False


def is_executable(entry: os.DirEntry[str]) -> bool:
    return bool(entry.stat().st_mode & stat.S_IXUSR)


def walk(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name in (".git", "__pycache__"):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry
