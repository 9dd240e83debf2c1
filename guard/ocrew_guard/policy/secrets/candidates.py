"""Which of the files that git does not track are examined for secrets without being asked for."""

from __future__ import annotations

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator

from ocrew_guard.core import generated
from ocrew_guard.core.project import Project

# Folders that installers fill. No file in one of them counts as the person's secret.
INSTALLED = frozenset((*generated.INSTALLED, *generated.BUILT_PACKAGES, ".opencode", ".ocrew"))
SETTINGS_FILE = re.compile(
    r"^\.|\.(?:ini|cfg|cnf|conf|toml|ya?ml|properties|tfvars|tfstate|env|sh|crt|cert?|pub)(?:\.|$)"
    r"|secret|cred|passw|config|setting|token|key|auth|account|login"
)
# Any other file is taken for data, of which there can be millions.
MOST_DATA_FILES = 2000
MOST_DATA_FILES_OF_A_FOLDER = 200


def is_settings_file(path: str) -> bool:
    return bool(SETTINGS_FILE.search(path.rpartition("/")[2].lower()))


def chosen(paths: Iterable[str], most_data_files: int) -> list[str]:
    """Every file whose name suggests settings, and then the first of the others."""
    settings: list[str] = []
    data: list[str] = []
    for path in paths:
        if is_settings_file(path):
            settings.append(path)
        elif len(data) < most_data_files:
            data.append(path)
    return settings + data


def among_ignored(project: Project, files: Iterable[str], folders: list[str]) -> list[str]:
    """From the ignored files and the files in the ignored folders, those nearest to the root first."""
    found = sorted(files, key=depth)
    for folder in sorted(folders, key=depth):
        found += chosen(files_in(project, folder), MOST_DATA_FILES_OF_A_FOLDER)
    return chosen(found, MOST_DATA_FILES)


def files_in(project: Project, top_folder: str) -> Iterator[str]:
    """Nearest first, without the folders of installers, builds and other repositories."""
    pending = deque([top_folder])
    while pending:
        folder = pending.popleft()
        if os.path.basename(folder) in INSTALLED or generated.is_built(project.absolute(folder)):
            continue
        entries = entries_of(project, folder)
        if any(entry.name == ".git" or entry.name in generated.MARKS for entry in entries):
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{folder}/{entry.name}")
            else:
                yield f"{folder}/{entry.name}"


def entries_of(project: Project, folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(project.absolute(folder)) as entries:
        return list(entries)
    return []


def depth(path: str) -> int:
    return path.count("/")
