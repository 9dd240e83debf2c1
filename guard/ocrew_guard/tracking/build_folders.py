"""Finding the files in an ignored build folder that a person may have written by hand."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.core.project import Project

# People put their own files near the top, and builds can be huge, so only this much is listed.
LEVELS = 3
MOST_ENTRIES = 1000
LARGEST_FILE = 1_000_000
# A build writes its files in one burst. A file that is this far in time from all others is not part of one.
SECONDS_APART = 30
NOTE_OR_SCRIPT = re.compile(r".*\.(md|txt|rst|sh|py|sql|csv|ya?ml|toml|ini|conf|patch|diff|ipynb)")
MADE_BY_BUILDS = re.compile(r"CMakeCache\.txt|install_manifest\.txt|robots\.txt|.*LICENSE.*", re.IGNORECASE)


class File(NamedTuple):
    modified: float
    size: int
    path: str


def has_handwritten_name(path: str) -> bool:
    name = os.path.basename(path)
    return bool(NOTE_OR_SCRIPT.fullmatch(name)) and not MADE_BY_BUILDS.fullmatch(name)


def handwritten(project: Project, folder: str) -> list[str]:
    """The notes and scripts at the folder's top, Markdown at any level, and files that were written alone."""
    files = sorted(itertools.islice(_files(project, folder), MOST_ENTRIES))
    found = []
    for index, file in enumerate(files):
        neighbours = files[max(index - 1, 0) : index] + files[index + 1 : index + 2]
        gap = min((abs(file.modified - other.modified) for other in neighbours), default=0)
        is_in_usual_place = os.path.dirname(file.path) == folder or file.path.endswith(".md")
        is_note = is_in_usual_place and has_handwritten_name(file.path)
        if file.size <= LARGEST_FILE and (is_note or gap > SECONDS_APART):
            found.append(file.path)
    return found


def _files(project: Project, top_folder: str) -> Iterator[File]:
    """Level by level, so that the top is never what a limit cuts off."""
    folders = [top_folder]
    for _ in range(LEVELS):
        subfolders = []
        for folder in folders[:MOST_ENTRIES]:
            with contextlib.suppress(OSError), os.scandir(project.absolute(folder)) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        subfolders.append(f"{folder}/{entry.name}")
                    elif entry.is_file(follow_symlinks=False):
                        status = entry.stat()
                        yield File(status.st_mtime, status.st_size, f"{folder}/{entry.name}")
        folders = subfolders
