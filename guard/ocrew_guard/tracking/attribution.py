"""What follows from a change for the crew's commits and for the person's work, given who made it."""

from __future__ import annotations

import time

from ocrew_guard.core.project import Project
from ocrew_guard.ledger.state import Worktree
from ocrew_guard.policy.paths import is_protected, is_secret
from ocrew_guard.tracking import build_folders, contents, losses
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.decisions import Decisions
from ocrew_guard.tracking.file_records import NEVER_COMMITTED, FileRecord
from ocrew_guard.tracking.losses import How, Loss
from ocrew_guard.tracking.makers import Change, Makers

CONFLICT_MARKER = b"<<<<<<< "


class Attribution:
    """Judges the changes of one look, and collects what has to be recorded.

    Each method that judges a change returns the file's new record.
    """

    def __init__(self, project: Project, here: Worktree, makers: Makers) -> None:
        self.project = project
        self.here = here
        self.makers = makers
        self.versions = makers.versions
        self.decided = Decisions(here)

    def judge(self, change: Change) -> FileRecord:
        path, old = change.path, change.old
        if old and old.digest == change.new.digest:
            return self._same_content(change, old)
        change = change._replace(new=change.new._replace(last_role=""))
        if change.new.kind == "merged" and not self.makers.naming(change):
            return self._by_merge(change)
        if old and self._person_undid_their_edit(change, old):
            self._keep_as_crews(change)
            self.decided.unshared.append(path)
            return change.new.without_person()._replace(first_edit_base="", latest_edit_base="")
        if self.here.written.get(path) == change.new.digest:
            return self._matching_the_ledger(change)
        makers = self.makers.certain(change)
        if makers:
            return self._by_crew(change, makers)
        if old and self._head_changed_under_crew(change, old):
            return self._after_head_changed(change, old)
        suspects = self.makers.possible(change)
        if suspects:
            return self._by_unknown(change, suspects)
        return self._by_person(change)

    def _same_content(self, change: Change, old: FileRecord) -> FileRecord:
        if old.kind == "data" and change.new.kind != "data" and not old.may_be_persons:
            # The crew wrote it while git ignored it, and has now changed .gitignore.
            running = [call for call in self.makers.calls if not call.ended]
            return self._by_crew(change, running[:1]) if running else change.new
        if self._head_changed_under_crew(change, old):
            return self._after_head_changed(change, old)
        return change.new

    def _person_undid_their_edit(self, change: Change, old: FileRecord) -> bool:
        """If so, a file that held both their edit and the crew's is the crew's alone again."""
        path = change.path
        if path not in self.here.shared or path not in self.here.authors:
            return False
        if old.head_blob != change.new.head_blob or not old.persons_version or change.new.is_gone:
            return False
        if any(not call.ended for call in self.makers.possible(change)):
            return False
        if any(loss.path == path for loss in losses.load(self.project)):
            return False  # a part of an earlier edit of theirs may be left in the file
        return self.versions.undoes_persons_edit(old, change.new)

    def _matching_the_ledger(self, change: Change) -> FileRecord:
        """One of the guard's own tools wrote this content, or somebody has put the crew's version back."""
        hold = self.here.held.get(change.path)
        if hold and hold.before == change.new.digest:
            self.decided.released.append(change.path)
        elif hold:
            return change.new
        if change.new.is_persons and change.path in self.here.authors:
            self.decided.shared.append(change.path)
        suspects = self.makers.possible(change)
        if suspects and change.old and not change.old.suspect:
            return self._note_loss(change, suspects, is_crews=True)
        return change.new._replace(persons_version="")

    def _by_crew(self, change: Change, makers: list[OpenCall]) -> FileRecord:
        path, new = change.path, self._note_loss(change, makers, is_crews=True)
        new = self._with_undo(change, new, makers[0].role)
        if not self._is_committable(change):
            return new
        hold = self.here.held.get(path)
        for call in makers:
            call.findings.made.append(path)
            if not call.may_edit(self.project, path):
                self.decided.held[call.role, "outside"].append(path)
                call.findings.outside.append(path)
                continue
            self.decided.written[call.role][path] = new.digest
            if hold and hold.reason == "unclear":
                _tell_unclear(call, path, new)
            elif hold and call.is_edit:
                self.decided.released.append(path)
        if new.is_persons:
            self.decided.shared.append(path)
        return new

    def _with_undo(self, change: Change, new: FileRecord, role: str) -> FileRecord:
        """Notes the version before this role's first change in a row."""
        old = change.old
        if old is None:
            return new._replace(last_role=role, undo_version="")
        if old.last_role == role:
            return new._replace(last_role=role)
        if not (old.copied or old.is_gone):
            return new
        return new._replace(
            last_role=role,
            undo_version=old.digest,
            undo_mode=old.mode,
            undo_has_crews_work=change.path in self.here.authors,
        )

    def _by_unknown(self, change: Change, suspects: list[OpenCall]) -> FileRecord:
        self._note_loss(change, suspects, is_crews=False)
        if suspects[0].ended:
            change = change._replace(new=change.new._replace(in_background=True))
        if self._is_committable(change):
            self._hold(change, suspects)
        new = _as_persons_version(change)._replace(suspect=suspects[0].id)
        if suspects[0].ended and not (new.copied or new.is_gone):
            return new._replace(is_persons=True)  # it has no copy, so it must be read-only
        return new

    def _hold(self, change: Change, suspects: list[OpenCall]) -> None:
        """Keep a file out of the crew's commits, and tell the calls that may have changed it."""
        path = change.path
        if change.new.is_persons:
            if self.makers.naming(change):
                self.decided.written[suspects[0].role][path] = change.new.digest
                self.decided.shared.append(path)
            for call in suspects:
                if not call.ended:
                    call.findings.persons.append(path)
            return
        self.decided.held[suspects[0].role, "unclear"].append(path)
        for call in suspects:
            if call.may_edit(self.project, path):
                _tell_unclear(call, path, change.new)
            elif not call.ended:
                call.findings.outside.append(path)

    def _by_merge(self, change: Change) -> FileRecord:
        """What a merge wrote needs no saving. A conflict that a person has worked on does."""
        new = change.new.without_person()
        is_worked_on = change.old or CONFLICT_MARKER not in self.versions.content(new)
        if is_worked_on and not new.head_blob and not self.makers.possible(change):
            return new.with_persons_version()
        return new

    def _by_person(self, change: Change) -> FileRecord:
        if change.path in self.here.authors or change.path in self.here.held:
            self.decided.shared.append(change.path)
        return _as_persons_version(change)._replace(is_persons=True, suspect="")

    def _head_changed_under_crew(self, change: Change, old: FileRecord) -> bool:
        """Whether a person pulled, rebased or partly committed a file with an open change of the crew's."""
        is_crews = change.is_uncommitted and change.path in self.here.authors
        return is_crews and old.head_blob != change.new.head_blob

    def _after_head_changed(self, change: Change, old: FileRecord) -> FileRecord:
        new = change.new._replace(last_role="")
        in_head = self.versions.blob(new.head_blob)
        before = contents.difference(self.versions.blob(old.head_blob), self.versions.content(old))
        now = contents.difference(in_head, self.versions.content(new))
        if old.digest == new.digest or (now.is_part_of(before) and now.overlaps(before)):
            # HEAD moved, but the file has no uncommitted line that it did not have before.
            self._keep_as_crews(change)
            if old.persons_version and self.versions.is_persons_edit_in(old, in_head):
                self.decided.unshared.append(change.path)
                return new.without_person()
            return new
        if now.overlaps(before):
            return self._by_person(change)
        # Nothing of the crew's change is left uncommitted.
        self.decided.settled.append(change.path)
        return new.with_persons_version()._replace(is_persons=True, suspect="")

    def _keep_as_crews(self, change: Change) -> None:
        author = self.here.authors[change.path][0]
        self.decided.written[author][change.path] = change.new.digest

    def _note_loss(self, change: Change, calls: list[OpenCall], is_crews: bool) -> FileRecord:
        """Record a loss if the change destroyed a version that is, or may be, the person's."""
        path, old, new = change.path, change.old, change.new
        if not old or not old.persons_version or self.versions.keeps_persons_edit(old, new):
            return new
        is_reported = _is_worth_reporting(change, old, calls, is_crews)
        if is_reported and old.kind == "data" and not new.is_gone:
            is_reported = not self.versions.is_persons_version_committed(path, old)
        if is_reported or old.is_persons:
            how: How = "removed" if new.is_gone else "overwritten"
            loss = Loss(path, old.persons_version, old.persons_mode, how, calls[0].role, time.time(), True)
            self.decided.losses.append(loss._replace(certain=not old.suspect, open=is_reported))
        if is_reported:
            for call in calls:
                call.findings.lost.append(path)
        return new._replace(persons_version="", suspect="")

    def _is_committable(self, change: Change) -> bool:
        if not change.is_uncommitted or change.new.kind in NEVER_COMMITTED:
            return False
        return not (is_protected(self.project, change.path) or is_secret(self.project, change.path))


def _tell_unclear(call: OpenCall, path: str, record: FileRecord) -> None:
    if record.in_background:
        call.findings.background.append(path)
    else:
        call.findings.unclear.append(path)


def _is_worth_reporting(change: Change, old: FileRecord, calls: list[OpenCall], is_crews: bool) -> bool:
    if not old.is_persons and [call.id for call in calls] == [old.suspect]:
        return False  # a command rewrites or removes its own output
    if old.kind == "in-build":
        # Builds overwrite and remove their files all the time, so only the clearest cases are reported.
        is_persons_note = old.is_persons and build_folders.has_handwritten_name(change.path)
        return is_persons_note and (change.new.is_gone or is_crews)
    if change.new.is_gone or is_crews:
        return True
    if calls[0].ended:
        return False  # beside a dev server, the person goes on saving over their own versions
    return not (old.suspect and change.new.kind == "data")  # commands keep rewriting their data


def _as_persons_version(change: Change) -> FileRecord:
    old, new = change.old, change.new
    if old and old.copied and old.digest != old.persons_version:
        new = new._replace(latest_edit_base=old.digest)
        if not old.persons_version:
            new = new._replace(first_edit_base=old.digest)
    return new.with_persons_version()
