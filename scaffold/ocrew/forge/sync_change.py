"""Sync, as a change to roll out to a fleet."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from ocrew.forge.rollout import Description
from ocrew.forge.sync_description import describe_branch
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.named_files import names_not_in
from ocrew_sync.planning.outcome import Outcome
from ocrew_sync.planning.syncer import Options, Syncer
from ocrew_sync.project.folder import Files
from ocrew_sync.writing.branch import sync_branch
from ocrew_sync.writing.message import SYNCED_BY


class SharedSyncer(Syncer):
    """A syncer that several threads share. They plan one at a time, as its caches have no locks."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.turn = threading.RLock()
        # The names given with --file that no project has had so far.
        self.unknown_files = list(options.resolution.files)

    def plan(self, files: Files, root: Path) -> Draft:
        with self.turn:
            if self.unknown_files:
                self.unknown_files = names_not_in(files, self.unknown_files)
            return super().plan(files, root)


class SyncChange:
    mark = SYNCED_BY
    label = "crew-sync"
    section = "sync"
    why_absent = "no crew"

    def __init__(self, syncer: SharedSyncer, branch: str) -> None:
        self.syncer = syncer
        self.branch = branch

    def commit(self, clone: Path, base: str, dry_run: bool) -> tuple[Sequence[Outcome], str | None]:
        return sync_branch(clone, self.branch, base, self.syncer, dry_run)

    def describe(self, clone: Path, base: str, commit: str, outcomes: Mapping[str, Outcome]) -> Description:
        return describe_branch(clone, base, commit, outcomes, self.syncer.options.commit_message)
