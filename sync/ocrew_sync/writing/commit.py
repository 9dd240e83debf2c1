"""Commit what sync wrote and nothing else, even where the owner has uncommitted edits in the same files."""

import os
from collections.abc import Sequence
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, commit_id, git, identity
from ocrew_sync.core.text import decode, encode
from ocrew_sync.merging.files import merge_file
from ocrew_sync.planning.baseline import BASELINE_FILE, format_baseline, parse_baseline
from ocrew_sync.planning.draft import Change, Draft
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import ANSWERS_FILES, repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.tree import Content, Tree, list_blobs
from ocrew_sync.writing.index import Index
from ocrew_sync.writing.message import commit_message, signed
from ocrew_sync.writing.objects import commit_tree, store, write_tree

UNFINISHED_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Committer:
    """Made before anything is written, so that a repository that cannot take a commit stays untouched."""

    def __init__(self, folder: Folder) -> None:
        top = repository_top(Path(folder.root))
        if top is None:
            raise OcrewError("--commit needs a git repository")
        # This call comes first, because it passes git's own error on if git refuses the repository.
        git_dir = Path(git(top, "rev-parse", "--absolute-git-dir"))
        head = commit_id(top, "HEAD")
        if head is None:
            raise OcrewError("--commit needs a git repository with a commit")
        if any((git_dir / name).exists() for name in UNFINISHED_OPERATIONS):
            raise OcrewError("a merge or rebase is under way; finish it, then sync with --commit")
        self.folder, self.top, self.head = folder, top, head
        self.prefix = f"{folder.root}/".removeprefix(f"{top}/")

    def commit(self, syncer: Syncer) -> str | None:
        """Commit what the same sync changes in HEAD's own files. Returns the new commit, if there is one."""
        committed = Tree(self.top, list_blobs(self.top, self.head), self.prefix)
        if not committed.blobs.keys() & ANSWERS_FILES:
            raise OcrewError("the crew is not committed yet; commit it once, then sync with --commit")
        draft = syncer.plan_like(committed, self.folder, Path(self.folder.root))
        self.take_records_of_equal_files(draft)
        changes = self.not_ignored(list(draft.changes.values()), committed)
        if not changes:
            return None
        in_commit = self.carry_over(changes, committed)
        tree = write_tree(self.top, self.head, store(self.top, in_commit))
        assert draft.upgrade
        message = commit_message([draft.upgrade], changes, syncer.options.commit_message)
        commit = commit_tree(self.top, tree, self.head, signed(message, tree))
        # The index gets the same change, so that what the owner staged stays staged and nothing else is.
        index = Index(self.top)
        in_index = self.carry_over(changes, Tree(self.top, index.blobs, self.prefix))
        with index.changed(store(self.top, in_index)):
            git(self.top, "update-ref", "-m", "ocrew sync", "HEAD", commit, self.head, env=identity(self.top))
        return commit

    def take_records_of_equal_files(self, draft: Draft) -> None:
        """Where a committed file equals the one in the folder, commit the folder's baseline record for it.

        The records differ if the owner had made, but not committed, an edit that this sync also delivers.
        """
        in_folder, in_commit = self.folder.read(BASELINE_FILE), draft.read(BASELINE_FILE)
        if not in_folder or not in_commit or in_folder == in_commit:
            return
        baseline = parse_baseline(in_commit)
        records = dict(baseline.files)
        for path, record in parse_baseline(in_folder).files.items():
            if path not in records or records[path] == record:
                continue
            place = record.moved_to or path
            if self.folder.read(place) == draft.read(place):
                records[path] = record
        if records != baseline.files:
            draft.write_last(BASELINE_FILE, format_baseline(baseline._replace(files=records)))

    def not_ignored(self, changes: Sequence[Change], tree: Tree) -> list[Change]:
        paths = [self.prefix + tree.resolve(change.path) for change in changes]
        found = ask_git(self.top, "check-ignore", "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))
        ignored = (found or "").split("\0")
        kept = []
        for change, path in zip(changes, paths, strict=True):
            if path not in ignored:
                kept.append(change)
        return kept

    def carry_over(self, changes: Sequence[Change], tree: Tree) -> dict[str, Content]:
        """Each change, made to the version of its file that this tree has."""
        files = {}
        for change in changes:
            path = tree.resolve(change.path)
            present, after = tree.read(path), change.after
            if change.before is not None and present != change.before:
                if present is None:
                    # The owner has deleted the file here.
                    continue
                if after is not None:
                    after = encode(_applied_to(decode(present), change), like=present)
            files[self.prefix + path] = Content(after, change.executable or tree.is_executable(path))
        return files


def _applied_to(text: str, change: Change) -> str:
    before, after = decode(change.before or b""), decode(change.after or b"")
    if change.path in (BASELINE_FILE, *ANSWERS_FILES) or text == before:
        return after
    return merge_file(change.path, before, text, after, (), "template").text
