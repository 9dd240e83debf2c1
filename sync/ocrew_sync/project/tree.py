"""A project's files as a git commit has them, and new commits made without a working tree."""

import os
import posixpath
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, git, git_bytes, identity
from ocrew_sync.core.text import MAX_FILE_BYTES
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import OutsideProject, checked

REGULAR, EXECUTABLE, LINK = "100644", "100755", "120000"
MOST_LINKS = 40
MOST_PAST_COMMITS = 50
# The other side of a merge that is under way, and what a rebase has just replaced.
RECENT_HEADS = ("HEAD", "MERGE_HEAD", "ORIG_HEAD")

# By path, a file's content (None if it is deleted) and whether it is executable.
Contents = Mapping[str, tuple[bytes | None, bool]]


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
    output = git_bytes(repository, "cat-file", "--batch", stdin="".join(f"{id}\n" for id in ids).encode())
    contents, at = {}, 0
    for id in ids:
        start = output.index(b"\n", at) + 1
        size = output[at:start].split()[-1]
        if not size.isdigit():
            raise OcrewError(f"the repository lacks the object {id}", repository)
        contents[id], at = output[start : start + int(size)], start + int(size) + 1
    return contents


def past_versions(folder: Path, path: str) -> list[bytes]:
    """The latest committed contents of a file, from all sides of merges. Empty outside a repository."""
    if repository_top(folder) is None:
        return []
    raw = ("--format=", "--raw", "--no-abbrev", "--no-renames", "--no-show-signature")
    history = ("--full-history", "-m", f"-n{MOST_PAST_COMMITS}", "--ignore-missing", *RECENT_HEADS)
    log = ask_git(folder, "log", *raw, *history, "--", path) or ""
    ids = {line.split()[3] for line in log.splitlines() if line.startswith(":")}
    present = [id for id in ids if id.strip("0")]
    return list(read_blobs(folder, present).values()) if present else []


class Tree:
    is_commit = True

    def __init__(
        self, repository: Path, blobs: Mapping[str, Blob], prefix: str, planned: Contents | None = None
    ) -> None:
        """`planned` has what the same commit is to change in other projects, by path in the repository."""
        self.repository, self.prefix = repository, prefix
        self.all_blobs, self.planned = blobs, planned or {}
        self.blobs = {path[len(prefix) :]: blob for path, blob in blobs.items() if path.startswith(prefix)}
        # One git call for nearly all that a plan will ask for.
        likely = (
            blob.id
            for path, blob in self.blobs.items()
            if path.startswith((".o", ".forgejo/", ".github/", ".copier"))
        )
        self.contents = read_blobs(repository, list(likely))

    def content(self, blob: Blob) -> bytes:
        if blob.id not in self.contents:
            self.contents |= read_blobs(self.repository, [blob.id])
        return self.contents[blob.id]

    def resolve(self, path: str, links_followed: int = 0) -> str:
        folder, _, name = checked(path).rpartition("/")
        real = posixpath.join(folder and self.resolve(folder, links_followed), name)
        if real not in self.blobs or self.blobs[real].mode != LINK:
            return real
        if links_followed > MOST_LINKS:
            raise OcrewError("these links form a loop", path)
        target = posixpath.join(posixpath.dirname(real), os.fsdecode(self.content(self.blobs[real])))
        return self.resolve(checked(posixpath.normpath(target), path), links_followed + 1)

    def read(self, path: str) -> bytes | None:
        blob = self.blobs.get(self.resolve(path))
        if blob and len(self.content(blob)) > MAX_FILE_BYTES:
            raise OcrewError(f"the file is larger than the limit of {MAX_FILE_BYTES // 10**6} MB", path)
        return blob and self.content(blob)

    def is_executable(self, path: str) -> bool:
        blob = self.blobs.get(self.resolve(path))
        return blob is not None and blob.mode == EXECUTABLE

    def under(self, folder: str) -> list[str]:
        real = self.resolve(folder)
        return [folder + path[len(real) :] for path in self.blobs if path.startswith(f"{real}/")]

    @cached_property
    def whole(self) -> "Tree":
        return Tree(self.repository, self.all_blobs, "") if self.prefix else self

    def look(self, path: str) -> bytes | None:
        try:
            real = self.whole.resolve(posixpath.normpath(self.prefix + path))
        except OutsideProject:
            return None
        return self.planned[real][0] if real in self.planned else self.whole.read(real)

    def look_for_markdown(self, folder: str) -> list[str]:
        try:
            real = self.whole.resolve(posixpath.normpath(self.prefix + folder)) + "/"
        except OutsideProject:
            return []
        paths = [*self.all_blobs, *self.planned]
        return [path.removeprefix(real) for path in paths if path.startswith(real) and path.endswith(".md")]


def store(repository: Path, files: Contents) -> bytes:
    """Store contents (with their run bits) as blobs, and return the lines that put them in an index."""
    present = {path: data for path, (data, _) in files.items() if data is not None}
    with TemporaryDirectory(prefix="ocrew-blobs-") as scratch:
        for number, data in enumerate(present.values()):
            Path(scratch, str(number)).write_bytes(data)
        names = os.fsencode("".join(f"{scratch}/{number}\n" for number in range(len(present))))
        ids = git(repository, "hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names).split()
    id_of = dict(zip(present, ids, strict=True))
    nothing = "0" * len(ids[0] if ids else git(repository, "hash-object", "--stdin"))
    lines = []
    for path, (_, executable) in files.items():
        if path in id_of:
            lines.append(f"{EXECUTABLE if executable else REGULAR} {id_of[path]}\t{path}\0")
        else:
            lines.append(f"0 {nothing}\t{path}\0")
    return os.fsencode("".join(lines))


def write_tree(repository: Path, parent: str, index_lines: bytes) -> str:
    with TemporaryDirectory(prefix="ocrew-index-") as scratch:
        own_index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git(repository, "read-tree", parent, env=own_index)
        git(repository, "update-index", "-z", "--index-info", stdin=index_lines, env=own_index)
        return git(repository, "write-tree", env=own_index)


def commit_tree(repository: Path, tree: str, parent: str, message: str) -> str:
    signing = ["-S"] if ask_git(repository, "config", "--type=bool", "commit.gpgSign") == "true" else []
    return git(
        repository,
        "commit-tree",
        *signing,
        "-p",
        parent,
        tree,
        stdin=message.encode(),
        env=identity(repository),
    )
