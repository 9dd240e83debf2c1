"""A project's files as a git commit has them."""

import os
import posixpath
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, git, git_bytes
from ocrew_sync.core.text import refuse_too_large
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import OutsideProject, checked

REGULAR, EXECUTABLE, LINK = "100644", "100755", "120000"
MOST_LINKS = 40
MOST_PAST_COMMITS = 50
# The other side of a merge that is under way, and what a rebase has just replaced.
RECENT_HEADS = ("HEAD", "MERGE_HEAD", "ORIG_HEAD")

# Nearly every path that a plan reads starts with one of these. One git call fetches them all ahead.
LIKELY_READ = (".o", ".forgejo/", ".github/", ".copier")


class Content(NamedTuple):
    """`data` is None for a file that is deleted."""

    data: bytes | None
    executable: bool


Contents = Mapping[str, Content]


class Blob(NamedTuple):
    mode: str
    id: str


def list_blobs(repository: Path, commit: str) -> dict[str, Blob]:
    blobs = {}
    for row in git(repository, "ls-tree", "-rz", "--full-tree", commit).split("\0")[:-1]:
        fields, path = row.split("\t", 1)
        mode, _kind, blob_id = fields.split()
        blobs[path] = Blob(mode, blob_id)
    return blobs


def read_blobs(repository: Path, ids: list[str]) -> dict[str, bytes]:
    request = "".join(f"{blob_id}\n" for blob_id in ids)
    output = git_bytes(repository, "cat-file", "--batch", stdin=request.encode())
    contents = {}
    header_start = 0
    # For each id, git answers with the line "ID TYPE SIZE", the content, and a newline.
    for blob_id in ids:
        start = output.index(b"\n", header_start) + 1
        size = output[header_start:start].split()[-1]
        if not size.isdigit():
            raise OcrewError(f"the repository lacks the object {blob_id}", repository)
        end = start + int(size)
        contents[blob_id] = output[start:end]
        header_start = end + 1
    return contents


def past_versions(folder: Path, path: str) -> list[bytes]:
    """The latest committed contents of a file, from all sides of merges. Empty outside a repository."""
    if repository_top(folder) is None:
        return []
    raw = ("--format=", "--raw", "--no-abbrev", "--no-renames", "--no-show-signature")
    history = ("--full-history", "-m", f"-n{MOST_PAST_COMMITS}", "--ignore-missing", *RECENT_HEADS)
    log = ask_git(folder, "log", *raw, *history, "--", path) or ""
    # A change is listed as ":OLD_MODE NEW_MODE OLD_ID NEW_ID ...", and a deletion's new id is all zeros.
    ids = {line.split()[3] for line in log.splitlines() if line.startswith(":")}
    present = [blob_id for blob_id in ids if blob_id.strip("0")]
    if not present:
        return []
    return list(read_blobs(folder, present).values())


class Tree:
    """The `Files` of the project in the folder `prefix`, which is empty or ends in a slash."""

    is_commit = True

    def __init__(
        self, repository: Path, blobs: Mapping[str, Blob], prefix: str, planned: Contents | None = None
    ) -> None:
        """`planned` has what the same commit is to change in other projects, by path in the repository."""
        self.repository, self.prefix = repository, prefix
        self.all_blobs, self.planned = blobs, planned or {}
        self.blobs: dict[str, Blob] = {}
        for path, blob in blobs.items():
            if path.startswith(prefix):
                self.blobs[path.removeprefix(prefix)] = blob
        likely = [blob.id for path, blob in self.blobs.items() if path.startswith(LIKELY_READ)]
        self.contents = read_blobs(repository, likely)

    def content(self, blob: Blob) -> bytes:
        if blob.id not in self.contents:
            self.contents |= read_blobs(self.repository, [blob.id])
        return self.contents[blob.id]

    def resolve(self, path: str, links_followed: int = 0) -> str:
        folder, _, name = checked(path).rpartition("/")
        if folder:
            folder = self.resolve(folder, links_followed)
        real = posixpath.join(folder, name)
        if real not in self.blobs or self.blobs[real].mode != LINK:
            return real
        if links_followed > MOST_LINKS:
            raise OcrewError("these links form a loop", path)
        target = posixpath.join(posixpath.dirname(real), os.fsdecode(self.content(self.blobs[real])))
        return self.resolve(checked(posixpath.normpath(target), path), links_followed + 1)

    def read(self, path: str) -> bytes | None:
        blob = self.blobs.get(self.resolve(path))
        if blob is None:
            return None
        data = self.content(blob)
        refuse_too_large(len(data), path)
        return data

    def is_executable(self, path: str) -> bool:
        blob = self.blobs.get(self.resolve(path))
        return blob is not None and blob.mode == EXECUTABLE

    def under(self, folder: str) -> list[str]:
        real = self.resolve(folder)
        return [folder + path[len(real) :] for path in self.blobs if path.startswith(f"{real}/")]

    @cached_property
    def whole(self) -> "Tree":
        """The same commit, seen from the top of the repository."""
        return Tree(self.repository, self.all_blobs, "") if self.prefix else self

    def look(self, path: str) -> bytes | None:
        try:
            real = self.whole.resolve(posixpath.normpath(self.prefix + path))
        except OutsideProject:
            return None
        if real in self.planned:
            return self.planned[real].data
        return self.whole.read(real)

    def look_for_markdown(self, folder: str) -> list[str]:
        try:
            real = self.whole.resolve(posixpath.normpath(self.prefix + folder)) + "/"
        except OutsideProject:
            return []
        names = []
        for path in (*self.all_blobs, *self.planned):
            if path.startswith(real) and path.endswith(".md"):
                names.append(path.removeprefix(real))
        return names
