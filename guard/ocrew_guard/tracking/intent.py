"""What a call says that it will write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import covers


class Replacement(NamedTuple):
    old: str | None  # None if `new` replaces the whole file
    new: str
    everywhere: bool = False


@dataclass
class Intent:
    """Paths count from the project's root. A folder stands for all that it holds."""

    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # also those that it names without saying what for
    opaque: bool = False  # it runs a program that could write anything
    lingers: bool = False  # it may leave a process running
    formats: bool = False
    locks: bool = False  # it may write lock files
    adds_dependencies: bool = False
    only_installs: bool = False
    # For a command: the files whose new text it spells out, as `echo` does, and that text.
    spelled_out: list[str] = field(default_factory=list)
    text: str = ""
    # For an edit: what it replaces, and the checksum of the result where that is certain.
    replacements: list[Replacement] = field(default_factory=list)
    result: str = ""

    @property
    def only_reads(self) -> bool:
        return not (self.opaque or self.written or self.lingers)


def of_edit(project: Project, args: Mapping[str, Any], paths: Sequence[str]) -> Intent:
    """For a call of OpenCode's write, edit or patch tool with these arguments."""
    inside = [path for path in paths if covers(project.top, project.absolute(path))]
    intent = Intent(written=inside, replacements=_replacements(args))
    if len(inside) == 1 and len(intent.replacements) == 1:
        intent.result = changes.checksum(_result(project, inside[0], intent.replacements[0]))
    return intent


def _replacements(args: Mapping[str, Any]) -> list[Replacement]:
    """Empty if the arguments do not say what the files will hold."""
    if isinstance(args.get("content"), str):
        return [Replacement(None, args["content"])]
    if isinstance(args.get("patchText"), str):
        return _of_patch(args["patchText"])
    old, new = args.get("oldString"), args.get("newString")
    if isinstance(old, str) and isinstance(new, str):
        return [Replacement(old or None, new, bool(args.get("replaceAll")))]
    return []


def _of_patch(patch: str) -> list[Replacement]:
    """One replacement for the removed lines and one for the added, whichever files they belong to."""
    if "*** Move to:" in patch or "*** Delete File:" in patch:
        return []
    removed = [line[1:] for line in patch.splitlines() if line.startswith("-")]
    added = [line[1:] for line in patch.splitlines() if line.startswith("+")]
    return [Replacement("\n".join(removed), ""), Replacement("", "\n".join(added))]


def _result(project: Project, path: str, replacement: Replacement) -> bytes:
    new = replacement.new.encode(errors="replace")
    if replacement.old is None:
        return new
    before = changes.version(project, path).content or b""
    return before.replace(replacement.old.encode(errors="replace"), new, -1 if replacement.everywhere else 1)
