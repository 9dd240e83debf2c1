"""One look at a worktree: find what changed since the last, save it, and record whose it is."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence

from ocrew_guard import ledger
from ocrew_guard.core import files, generated, git, tree_events
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.state import Worktree
from ocrew_guard.policy.paths import REWRITTEN, outermost, within
from ocrew_guard.tracking import (
    command_times,
    empty_folders,
    file_records,
    git_status,
    inventory,
    losses,
    reading,
    rule_files,
    unsaved,
)
from ocrew_guard.tracking.attribution import Attribution
from ocrew_guard.tracking.decisions import Decisions
from ocrew_guard.tracking.file_records import NEVER_COMMITTED
from ocrew_guard.tracking.git_status import Statuses
from ocrew_guard.tracking.inventory import Inventory
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.makers import Change, Makers
from ocrew_guard.tracking.memory import Memory

# Past this, git is quicker at the whole tree than at matching each name.
MOST_PATHS_ASKED = 100
MOST_PATHS_PREDICTED = 8
# A change to one of these alters what git says of other files.
FAR_REACHING = frozenset({".git", ".gitignore", ".gitattributes", *generated.MARKS})
# Some changes reach no watcher, such as one to the person's global ignore file.
SECONDS_BETWEEN_THOROUGH_LOOKS = 600


def look(project: Project, memory: Memory, at_prompt: bool = False) -> None:
    """Look at all that has changed. Where the kernel reports changes, git is asked only about those.

    At a person's prompt, it also tries again to save what has no copy.
    """
    command_times.note(project, memory.calls)
    with tree_events.changed(project.top, "tracking") as reported:
        stamps = _git_stamps(project)
        changed = rule_files.disarm_new(project, memory)
        changed += [os.path.relpath(full, project.root) for full in reported or ()]
        is_overdue = time.time() - memory.last_thorough_look > SECONDS_BETWEEN_THOROUGH_LOOKS
        is_thorough = at_prompt and (reported is None or is_overdue)
        scope = None
        if reported is not None and stamps == memory.git_stamps and not is_thorough:
            scope = _scope(memory, changed, retries=at_prompt)
        _Look(project, memory, scope, retries=at_prompt).run(stamps)
        losses.add(project, empty_folders.forget_changed(project, memory))
        if is_thorough:
            changed = empty_folders.untracked_folders(project)
            memory.last_thorough_look = time.time()
        empty_folders.remember_new(project, memory, changed)
        memory.git_stamps = stamps


def look_at(project: Project, memory: Memory, paths: Sequence[str]) -> None:
    _Look(project, memory, _scope(memory, paths, retries=False), retries=False).run(_git_stamps(project))


def _git_stamps(project: Project) -> list[str]:
    """The first of them changes when a person commits, switches branches or stashes."""
    own = ("logs/HEAD", "HEAD", "index", "MERGE_HEAD")
    shared = ("info/exclude", "reftable/tables.list")
    paths = [f"{project.git_dir}/{name}" for name in own]
    paths += [f"{project.common_dir}/{name}" for name in shared]
    return [*map(files.stamp, paths), project.settings.sandbox.mode]


def _scope(memory: Memory, paths: Iterable[str], retries: bool) -> set[str] | None:
    """What to ask git about when these paths have changed. None stands for the whole worktree."""
    scope = set()
    data_folders = set(memory.data_folders)
    left_out = set(REWRITTEN)
    if retries:
        paths = [*paths, *memory.unsaved_files, *memory.unsaved_folders]
    else:
        left_out.update(memory.unsaved_folders)
    for path in paths:
        if within(left_out, path):
            continue
        if os.path.basename(path) in FAR_REACHING or path == "." or path.endswith(".."):
            return None
        scope.add(within(data_folders, path) or path)
    scope = set(outermost(scope))
    return scope if len(scope) <= MOST_PATHS_ASKED else None


class _Look:
    def __init__(self, project: Project, memory: Memory, scope: set[str] | None, retries: bool) -> None:
        self.project = project
        self.memory = memory
        self.scope = scope
        self.records = file_records.load(project, scope)
        self.reader = reading.Reader(project, memory, retries)
        self.left_out = list(memory.built_folders)
        if not retries:
            self.left_out += memory.unsaved_folders
        if scope is None:
            memory.bytes_saved = sum(record.size for record in self.records.values() if record.copied)

    def run(self, git_stamps: list[str]) -> None:
        if self.scope == set():
            return
        project, memory = self.project, self.memory
        statuses = self._predicted() if git_stamps == memory.git_stamps else None
        if statuses is None:
            statuses = git_status.ask(project, self.scope)
        found = inventory.take(project, statuses, self.left_out)
        if self.scope is not None:
            self.scope.update(found.folders)
        here = ledger.read(project).worktree(project.worktree)
        # A rebase puts the crew's changes away until it ends, so they are left as they were last seen.
        put_away = _in_ledger(here) if _is_rebasing(project) else set()
        paths = [path for path in {*self.records, *found.files} - put_away if self._in_scope(path)]
        paths.sort(key=lambda path: path.count("/"))  # keys are likeliest near the top
        seen = [self.reader.read(path, self.records.get(path), found.files.get(path)) for path in paths]
        self._note_folders(found)

        head_moved = git_stamps[:1] != memory.git_stamps[:1]
        attribution = Attribution(project, here, Makers(project, memory, head_moved))
        judged = [change._replace(new=attribution.judge(change)) for change in _following_moves(seen)]
        for path in _in_ledger(here) - put_away:
            can_be_committed = path in found.files and found.files[path].kind not in NEVER_COMMITTED
            if self._in_scope(path) and not can_be_committed:
                attribution.decided.settled.append(path)
        self._store(judged, attribution.decided)

    def _predicted(self) -> Statuses | None:
        """Most calls write a file or two, and need not wait for `git status`."""
        if self.scope is None or len(self.scope) > MOST_PATHS_PREDICTED:
            return None
        if any(self._in_scope(path) for path in self.records.keys() - self.scope):
            return None  # one of the paths is or was a folder
        statuses: Statuses = {}
        for path in self.scope:
            is_edited = any(call.is_edit and call.names(path) for call in self.memory.calls)
            predicted = git_status.predict(self.project, path, self.records.get(path), is_edited)
            if predicted is None:
                return None
            statuses.update(predicted)
        return statuses

    def _in_scope(self, path: str) -> bool:
        return self.scope is None or bool(within(self.scope, path))

    def _was_listed(self, path: str) -> bool:
        return self._in_scope(path) and path not in self.left_out

    def _note_folders(self, found: Inventory) -> None:
        unsaved.update_folders(self.project, self.memory, found.too_large, self.records, self._was_listed)
        folders = list(found.folders)
        for folder in self.memory.data_folders:
            if not self._was_listed(folder) and os.path.isdir(self.project.absolute(folder)):
                folders.append(folder)
        self.memory.data_folders = outermost(folders)

    def _store(self, judged: list[Change], decided: Decisions) -> None:
        """Losses go first, so that a crash cannot leave one unrecorded."""
        self._store_losses(judged, decided.losses)
        decided.record(self.project)
        for change in judged:
            if change.is_uncommitted:
                self.records[change.path] = change.new
            else:
                self.records.pop(change.path, None)
        if any(change.old != self.records.get(change.path) for change in judged):
            file_records.store(self.project, self.records, self.scope)
        unsaved.update_files(self.project, self.memory, judged, self._in_scope)

    def _store_losses(self, judged: list[Change], new: list[Loss]) -> None:
        earlier = losses.load(self.project)
        present = {(change.path, change.new.digest) for change in judged}
        updated = list(self.reader.staged_versions)
        for loss in earlier:
            is_back = (loss.path, loss.digest) in present
            updated.append(loss._replace(open=False) if is_back else loss)
        if new or updated != earlier:
            losses.store(self.project, [*updated, *new])


def _in_ledger(here: Worktree) -> set[str]:
    return {*here.authors, *here.held, *here.shared}


def _is_rebasing(project: Project) -> bool:
    return any(os.path.exists(os.path.join(project.git_dir, name)) for name in git.REBASING)


def _following_moves(changes: list[Change]) -> list[Change]:
    """A person's file is still theirs under a new name. It is recognised by its inode and size."""
    gone = {}
    for change in changes:
        if change.new.is_gone and change.old and change.old.is_persons and change.old.size:
            gone[change.old.inode, change.old.size] = (change, change.old)
    followed = {change.path: change for change in changes}
    for change in changes:
        if (change.new.inode, change.new.size) not in gone:
            continue
        source, record = gone[change.new.inode, change.new.size]
        new = change.new._replace(is_persons=True)
        # To rename source is ordinary work, and git shows where it went. So that is no loss.
        if (
            record.kind == "tracked"
            and new.kind == "untracked"
            and new.copied
            and new.digest == record.digest
        ):
            new = new.with_persons_version()
            followed[source.path] = source._replace(
                old=record._replace(persons_version=""), new=source.new._replace(persons_version="")
            )
        followed[change.path] = change._replace(new=new)
    return list(followed.values())
