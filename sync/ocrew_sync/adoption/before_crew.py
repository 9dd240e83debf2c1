"""The owner's files as they were before the crew came, for a project that has no record of them."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, commit_id
from ocrew_sync.project.discovery import ANSWERS_FILES, repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.tree import Tree, list_blobs
from ocrew_sync.writing.journal import last_changes


class BeforeCrew:
    """Reads them from the adoption's undo journal, or else from the commit before the crew's first."""

    def __init__(self, folder: Folder) -> None:
        self.journal: dict[str, bytes | None] = {}
        self.root = Path(folder.root)
        with suppress(OcrewError):
            changes = last_changes(folder)
            if any(change.path in ANSWERS_FILES and change.before is None for change in changes):
                self.journal = {change.path: change.before for change in changes}

    @cached_property
    def tree(self) -> Tree | None:
        return _tree_before_crew(self.root)

    @property
    def is_known(self) -> bool:
        return bool(self.journal) or self.tree is not None

    def read(self, path: str) -> bytes | None:
        if path in self.journal or self.tree is None:
            return self.journal.get(path)
        return self.tree.read(path)


def last_commit(root: Path, path: str, kinds: str) -> str | None:
    """The last one that changed the file in one of these ways: A for added, M for modified."""
    only_the_id = ("--format=%H", "-s", "--no-show-signature", "--no-renames")
    return ask_git(root, "log", "-1", *only_the_id, f"--diff-filter={kinds}", "--", path)


def _tree_before_crew(root: Path) -> Tree | None:
    top = repository_top(root)
    if top is None:
        return None
    arrival = last_commit(root, ".ocrew/README.md", "A")
    commit = commit_id(root, f"{arrival}^" if arrival else "HEAD")
    if commit is None:
        return None
    return Tree(top, list_blobs(top, commit), f"{root}/".removeprefix(f"{top}/"))
