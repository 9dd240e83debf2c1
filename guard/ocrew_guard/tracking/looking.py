"""One look at a worktree: find what changed since the last, save it, and record whose it is."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Collection, Sequence

from ocrew_guard import ledger
from ocrew_guard.core import files, generated, git, tree_events
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes, scan
from ocrew_guard.policy.changes import DELETED
from ocrew_guard.policy.paths import REWRITTEN, outermost, within
from ocrew_guard.tracking import inventory, losses, memory, rule_files, saves
from ocrew_guard.tracking.attribution import Attribution, Change
from ocrew_guard.tracking.decisions import Decisions
from ocrew_guard.tracking.inventory import Inventory, Kind, Loose
from ocrew_guard.tracking.keys import KeyFinder
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.memory import Memory, Seen

# Past this, git is quicker at the whole tree than at matching each name.
MOST_PATHS_ASKED = 100
MOST_BYTES_SAVED = 4_000_000_000
# A change to one of these alters what git says of other files.
FAR_REACHING = frozenset({".git", ".gitignore", ".gitattributes", *generated.MARKS})


def look(project: Project, remembered: Memory, edited: Sequence[str] = (), thorough: bool = False) -> None:
    """`edited` are the files of an edit that begins or ends. Other changes can wait for the next look."""
    with tree_events.changed(project.top, "tracking") as reported:
        stamps = _git_stamps(project)
        git_moved = stamps[:1] != remembered.git_stamps[:1]
        if edited and not tree_events.is_watched(project.top):
            _Look(project, remembered, _scope(remembered, edited), thorough).run(git_moved)
            return
        renamed = rule_files.disarm_new(project, remembered)
        scope = None
        if reported is not None and stamps == remembered.git_stamps and not thorough:
            scope = _scope(
                remembered, [*renamed, *(os.path.relpath(full, project.root) for full in reported)]
            )
        if scope is None or scope:
            _Look(project, remembered, scope, thorough).run(git_moved)
        remembered.git_stamps = stamps


def _git_stamps(project: Project) -> list[str]:
    """The first changes when a person commits, switches branches or stashes."""
    own = [os.path.join(project.git_dir, name) for name in ("logs/HEAD", "HEAD", "index", "MERGE_HEAD")]
    shared = [os.path.join(project.common_dir, name) for name in ("info/exclude", "reftable/tables.list")]
    return [*map(files.stamp, own + shared), project.settings.sandbox.mode]


def _scope(remembered: Memory, paths: Sequence[str]) -> set[str] | None:
    """What to ask git about when these paths have changed. None stands for the whole worktree."""
    scope = set()
    folders = set(remembered.data_folders)
    passed_over = {*REWRITTEN, *remembered.unsaved_folders}
    for path in paths:
        if within(passed_over, path):
            continue
        if os.path.basename(path) in FAR_REACHING or path == "." or path.endswith(".."):
            return None
        scope.add(within(folders, path) or path)
    scope = set(outermost(scope))
    return scope if len(scope) <= MOST_PATHS_ASKED else None


class _Look:
    def __init__(self, project: Project, remembered: Memory, scope: set[str] | None, thorough: bool) -> None:
        self.project = project
        self.remembered = remembered
        self.scope = scope
        self.thorough = thorough
        self.files = memory.load_files(project, scope)
        if scope is None:
            remembered.bytes_saved = sum(seen.size for seen in self.files.values() if seen.copied)
        self.staged: list[Loss] = []
        self.keys = KeyFinder(project)

    def run(self, git_moved: bool) -> None:
        project, remembered = self.project, self.remembered
        passed_over = [*remembered.built_folders, *(() if self.thorough else remembered.unsaved_folders)]
        found = inventory.take(project, self.scope, passed_over)
        if self.scope is not None:
            self.scope.update(found.folders)
        here = ledger.read(project).worktree(project.worktree)
        recorded = {*here.authors, *here.held, *here.shared}
        # A rebase puts the crew's changes away until it ends.
        rebasing = any(os.path.exists(os.path.join(project.git_dir, name)) for name in git.REBASING)
        paths = [path for path in {*self.files, *found.files} if self._in_scope(path)]
        paths.sort(key=lambda path: path.count("/"))  # keys are likeliest near the top
        seen = [
            self._see(path, found.files.get(path)) for path in paths if not (rebasing and path in recorded)
        ]
        self._sort_folders(found, passed_over)
        attribution = Attribution(project, here, remembered.calls, git_moved)
        for change in _following_moves(seen):
            judged = attribution.judge(change)
            if change.is_loose:
                self.files[change.path] = judged
            else:
                self.files.pop(change.path, None)
        for path in () if rebasing else recorded:
            if self._in_scope(path) and found.files.get(path, Loose("data")).kind == "data":
                attribution.decided.settled.append(path)
        self._store(attribution.decided, {change.path: change.new.digest for change in seen})

    def _in_scope(self, path: str) -> bool:
        return self.scope is None or bool(within(self.scope, path))

    def _see(self, path: str, loose: Loose | None) -> Change:
        old = self.files.get(path)
        new = self._read(path, old, loose.kind if loose else "tracked")
        if old:
            new = old._replace(
                digest=new.digest,
                mode=new.mode,
                size=new.size,
                inode=new.inode,
                stamp=new.stamp,
                copied=new.copied,
            )
            if new.copied and not old.copied and new.digest == old.digest and old.persons:
                new = new._replace(precious=new.digest, precious_mode=new.mode)
        if loose:
            new = new._replace(kind=loose.kind, base=loose.base, staged=loose.staged)
            if loose.staged and not (old and old.staged == loose.staged):
                self._save_staged(path, loose.staged)
        return Change(path, old, new, is_loose=loose is not None)

    def _read(self, path: str, old: Seen | None, kind: Kind) -> Seen:
        """Reads the file and copies it, unless it has not changed."""
        full = os.path.join(self.project.root, path)
        stamp = files.stamp(full)
        if old and stamp and old.stamp == stamp and (old.copied or not self.thorough):
            return old
        digest, content, status = changes.version(self.project, path)
        if status is None:
            return Seen(digest)
        self.remembered.bytes_saved += status.st_size - (old.size if old and old.copied else 0)
        copied = False
        if content is not None and self.remembered.bytes_saved <= MOST_BYTES_SAVED:
            is_secret = self.keys.by_name(path) or self.keys.by_content(path, kind, content)
            copied = not is_secret and saves.keep(self.project, digest, content)
        if not copied:
            self.remembered.bytes_saved -= status.st_size
        if not scan.settled(status.st_ctime_ns):
            stamp = ""
        return Seen(digest, stat.S_IMODE(status.st_mode), status.st_size, status.st_ino, stamp, copied)

    def _save_staged(self, path: str, blob: str) -> None:
        content = git.run(self.project, "cat-file", "blob", blob).stdout
        digest = changes.digest_of("f", content)
        if not self.keys.by_name(path) and saves.keep(self.project, digest, content):
            self.staged.append(Loss(path, digest, 0o644, "staged", "", time.time(), certain=True, open=False))

    def _sort_folders(self, found: Inventory, passed_over: Collection[str]) -> None:
        """A folder that is too large stays writable only if the crew's commands made it."""
        remembered = self.remembered

        def stays(folder: str) -> bool:
            not_listed = folder in passed_over or not self._in_scope(folder)
            return not_listed and os.path.isdir(self.project.absolute(folder))

        unsaved = list(filter(stays, remembered.unsaved_folders))
        built = list(filter(stays, remembered.built_folders))
        one_moved = not all(os.path.isdir(self.project.absolute(one)) for one in remembered.unsaved_folders)
        for folder in found.too_large:
            was_theirs = any(seen.persons and within([folder], path) for path, seen in self.files.items())
            is_new = not (was_theirs or one_moved or folder in remembered.unsaved_folders)
            if is_new and any(call.could_write(folder) and not call.ended for call in remembered.calls):
                built.append(folder)
            else:
                unsaved.append(folder)
        remembered.unsaved_folders, remembered.built_folders = unsaved, built
        remembered.data_folders = outermost([*filter(stays, remembered.data_folders), *found.folders])

    def _store(self, decided: Decisions, digests: dict[str, str]) -> None:
        """Losses go first, so that a crash cannot leave one unrecorded."""
        project = self.project
        earlier = losses.load(project)
        updated = [
            loss._replace(open=False) if digests.get(loss.path) == loss.digest else loss for loss in earlier
        ]
        updated = [*self.staged, *updated, *decided.losses]
        if updated != earlier or (self.thorough and earlier):
            losses.store(project, updated)
        with ledger.transaction(project) as tx:
            decided.record(tx)
        memory.store_files(project, self.files, self.scope)
        unsaved = [path for path in self.remembered.unsaved_files if not self._in_scope(path)]
        for path, seen in self.files.items():
            is_unsaved = seen.persons and not seen.copied and seen.digest != DELETED
            if is_unsaved and self._in_scope(path) and not self.keys.by_name(path):
                unsaved.append(path)
        self.remembered.unsaved_files = unsaved
        if self.thorough:
            needed = {loss.digest for loss in losses.load(project)}
            for seen in self.files.values():
                needed.update((seen.digest, seen.precious, seen.earlier, seen.beneath))
            saves.prune(project, needed)
            saves.prune_set_aside(project, losses.oldest_kept())
            saves.prune_removed_worktrees(project, losses.oldest_kept())


def _following_moves(seen: list[Change]) -> list[Change]:
    """A person's file is still theirs under a new name."""
    moved = {}
    for change in seen:
        if change.is_gone and change.old and change.old.persons and change.old.size:
            moved[change.old.inode, change.old.size] = change.old
    followed = []
    for change in seen:
        if (change.new.inode, change.new.size) in moved:
            change = change._replace(new=change.new._replace(persons=True))
        followed.append(change)
    return followed
