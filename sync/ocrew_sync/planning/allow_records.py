"""A record of each allow that a sync added to a project or withdrew from it.

A sync that changes allows writes one new file, named after its content, and no file is ever changed. A git
merge therefore keeps the records of both branches, even a squashed one, and a shallow clone has them all.
"""

import json
from collections.abc import Collection
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import split_lines
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.folder import Files
from ocrew_sync.rendering.files import digest

RECORDS_FOLDER = ".ocrew/allows"

# The file that the template delivers, and then the keys that lead to the allow in it.
Allow = tuple[str, ...]


def record_files(draft: Draft) -> list[str]:
    paths = {*draft.files.under(RECORDS_FOLDER), *draft.changes}
    return sorted(path for path in paths if path.startswith(f"{RECORDS_FOLDER}/") and path.endswith(".jsonl"))


def read_allows(draft: Draft) -> set[Allow]:
    allows = set()
    for path in record_files(draft):
        for number, line in enumerate(split_lines(draft.text(path) or ""), 1):
            if line.strip():
                allows.add(_parse_allow(line, path, number))
    return allows


def _parse_allow(line: str, path: str, number: int) -> Allow:
    with suppress(ValueError, RecursionError):
        keys = json.loads(line)
        if isinstance(keys, list):
            return tuple(map(str, keys))
    raise OcrewError("this record is damaged; restore it from git, or delete it", path, number)


def write_allows(draft: Draft, allows: Collection[Allow]) -> None:
    data = "".join(f"{json.dumps(allow)}\n" for allow in sorted(allows)).encode()
    draft.write(f"{RECORDS_FOLDER}/{digest(data)[:12]}.jsonl", data)


def copy_records(draft: Draft, synced: Files) -> None:
    """A commit takes the records of its folder, where one change may have arrived in several syncs."""
    for path in record_files(Draft(synced)):
        if draft.read(path) is None:
            draft.write(path, synced.read(path))
