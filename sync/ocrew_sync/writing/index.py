"""Change some entries of the person's git index, and leave all else about it as it is."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git
from ocrew_sync.project.tree import Blob
from ocrew_sync.writing.objects import set_entries


class Index:
    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self.blobs: dict[str, Blob] = {}
        # With these marks people keep local edits, such as a key, out of their commits.
        self.marked: dict[str, list[str]] = {"--skip-worktree": [], "--assume-unchanged": []}
        for row in git(repository, "ls-files", "--stage", "-v", "-z").split("\0")[:-1]:
            fields, path = row.split("\t", 1)
            tag, mode, blob_id, stage = fields.split()
            if stage != "0":
                raise OcrewError("git has a conflict here; settle it, then sync with --commit", path)
            self.blobs[path] = Blob(mode, blob_id)
            if tag in "Ss":
                self.marked["--skip-worktree"].append(path)
            if tag.islower():
                self.marked["--assume-unchanged"].append(path)

    @contextmanager
    def changed(self, entries: Mapping[str, Blob | None]) -> Iterator[None]:
        """Set the entries, and put the old ones back if the `with` block fails."""
        self.set(entries)
        try:
            yield
        except OcrewError:
            self.set({path: self.blobs.get(path) for path in entries})
            raise

    def set(self, entries: Mapping[str, Blob | None]) -> None:
        set_entries(self.repository, entries)
        # Git drops the marks of an entry that it replaces.
        for mark, marked_paths in self.marked.items():
            if paths := [path for path in marked_paths if entries.get(path)]:
                git(
                    self.repository,
                    "update-index",
                    mark,
                    "-z",
                    "--stdin",
                    stdin=os.fsencode("\0".join(paths)),
                )
