"""Show which files change, as a list or as a diff."""

from collections.abc import Iterator, Sequence
from difflib import unified_diff
from functools import lru_cache
from typing import NamedTuple

from ocrew.output import count, paint
from ocrew_sync.core.text import decode, split_lines
from ocrew_sync.planning.allow_records import RECORDS_FOLDER
from ocrew_sync.planning.baseline import BASELINE_FILE
from ocrew_sync.planning.draft import Change

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
MOST_FILES_LISTED = 20


class FileChange(NamedTuple):
    """`kind` is `added`, `changed` or `removed`."""

    path: str
    kind: str
    diff: str | None

    def as_json(self) -> dict[str, str]:
        fields = {"path": self.path, "change": self.kind}
        if self.diff is not None:
            fields["diff"] = self.diff
        return fields


def file_changes(changes: Sequence[Change], with_diffs: bool) -> list[FileChange]:
    """Sync's own records are listed only when nothing else changes."""
    files = []
    for change in changes:
        if not change.path.startswith((BASELINE_FILE, RECORDS_FOLDER)) or len(changes) == 1:
            files.append(FileChange(change.path, _kind(change), _diff(change) if with_diffs else None))
    return files


def _kind(change: Change) -> str:
    if change.before is None:
        return "added"
    return "removed" if change.after is None else "changed"


@lru_cache(maxsize=32)
def _diff(change: Change) -> str:
    """Remembered, because a fleet's projects share their largest change, which is that to the guard."""
    if change.path == BASELINE_FILE:
        return ""
    before, after = split_lines(decode(change.before or b"")), split_lines(decode(change.after or b""))
    lines = unified_diff(before, after, f"a/{change.path}", f"b/{change.path}")
    return "".join(line.removesuffix("\n") + "\n" for line in lines)


def diff_lines(files: Sequence[FileChange]) -> Iterator[str]:
    for file in files:
        for line in split_lines(file.diff or ""):
            yield paint(line[:-1], DIFF_STYLES.get(line[0]))


def file_lines(files: Sequence[FileChange]) -> Iterator[str]:
    """A long list of added or removed files is given by folder; the owner's files are always named."""
    is_long = len(files) > MOST_FILES_LISTED
    paths_by_folder: dict[tuple[str, str], list[str]] = {}
    for file in files:
        if is_long and file.kind != "changed" and "/" in file.path:
            paths_by_folder.setdefault((file.kind, file.path.partition("/")[0]), []).append(file.path)
        else:
            yield f"  {file.kind:8}{file.path}"
    for (kind, folder), paths in paths_by_folder.items():
        yield f"  {kind:8}{count(len(paths), 'file')} in {folder}/"
