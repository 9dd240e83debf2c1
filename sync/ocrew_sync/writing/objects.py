"""Make git's blobs, trees and commits without a working tree."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from ocrew_sync.core.git import ask_git, git, identity
from ocrew_sync.project.tree import EXECUTABLE, REGULAR, Blob, Contents


def store(repository: Path, files: Contents) -> dict[str, Blob | None]:
    """Store the contents as blobs. A file that is deleted has None."""
    present = {path: file.data for path, file in files.items() if file.data is not None}
    with TemporaryDirectory(prefix="ocrew-blobs-") as scratch:
        for number, data in enumerate(present.values()):
            Path(scratch, str(number)).write_bytes(data)
        names = os.fsencode("".join(f"{scratch}/{number}\n" for number in range(len(present))))
        ids = git(repository, "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
    entries: dict[str, Blob | None] = dict.fromkeys(files)
    for path, blob_id in zip(present, ids, strict=True):
        entries[path] = Blob(EXECUTABLE if files[path].executable else REGULAR, blob_id)
    return entries


def set_entries(
    repository: Path, entries: Mapping[str, Blob | None], env: dict[str, str] | None = None
) -> None:
    """Put the entries into the index in one step. `env` may name another index than the person's."""
    removal = None
    if None in entries.values():
        # The mode 0 removes an entry. Git ignores its id, but wants one of the right length.
        removal = Blob("0", git(repository, "hash-object", "--stdin"))
    lines = ""
    for path, entry in entries.items():
        if blob := entry or removal:
            lines += f"{blob.mode} {blob.id}\t{path}\0"
    git(repository, "update-index", "-z", "--index-info", stdin=os.fsencode(lines), env=env)


def write_tree(repository: Path, parent: str, entries: Mapping[str, Blob | None]) -> str:
    with TemporaryDirectory(prefix="ocrew-index-") as scratch:
        own_index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git(repository, "read-tree", parent, env=own_index)
        set_entries(repository, entries, own_index)
        return git(repository, "write-tree", env=own_index)


def commit_tree(repository: Path, tree: str, parent: str, message: str) -> str:
    signing = ["-S"] if ask_git(repository, "config", "--type=bool", "commit.gpgSign") == "true" else []
    command = ("commit-tree", *signing, "-p", parent, tree)
    return git(repository, *command, stdin=message.encode(), env=identity(repository))
