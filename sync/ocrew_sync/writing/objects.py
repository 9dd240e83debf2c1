"""Make git's blobs, trees and commits without a working tree, and without the person's index."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from ocrew_sync.core.git import ask_git, git, identity
from ocrew_sync.project.tree import EXECUTABLE, REGULAR, Contents


def store(repository: Path, files: Contents) -> bytes:
    """Store the contents as blobs, and return the lines for `git update-index --index-info`."""
    present = {path: file.data for path, file in files.items() if file.data is not None}
    with TemporaryDirectory(prefix="ocrew-blobs-") as scratch:
        for number, data in enumerate(present.values()):
            Path(scratch, str(number)).write_bytes(data)
        names = os.fsencode("".join(f"{scratch}/{number}\n" for number in range(len(present))))
        ids = git(repository, "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
    id_of = dict(zip(present, ids, strict=True))
    # An id of zeros deletes a file. Its length depends on the repository's hash function.
    any_id = ids[0] if ids else git(repository, "hash-object", "--stdin")
    null_id = "0" * len(any_id)
    lines = []
    for path, file in files.items():
        if file.data is None:
            lines.append(f"0 {null_id}\t{path}\0")
        else:
            mode = EXECUTABLE if file.executable else REGULAR
            lines.append(f"{mode} {id_of[path]}\t{path}\0")
    return os.fsencode("".join(lines))


def write_tree(repository: Path, parent: str, index_lines: bytes) -> str:
    with TemporaryDirectory(prefix="ocrew-index-") as scratch:
        own_index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git(repository, "read-tree", parent, env=own_index)
        git(repository, "update-index", "-z", "--index-info", stdin=index_lines, env=own_index)
        return git(repository, "write-tree", env=own_index)


def commit_tree(repository: Path, tree: str, parent: str, message: str) -> str:
    signing = ["-S"] if ask_git(repository, "config", "--type=bool", "commit.gpgSign") == "true" else []
    command = ("commit-tree", *signing, "-p", parent, tree)
    return git(repository, *command, stdin=message.encode(), env=identity(repository))
