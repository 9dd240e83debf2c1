"""Who made a change, and what follows from that for the commit and for the person's work.

The guard looks at the tree whenever a call begins or ends. So the same calls were under way for the whole
time between two looks, and a change is either theirs or the person's.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core.project import Project
from ocrew_guard.ledger.state import Worktree
from ocrew_guard.policy.changes import DELETED
from ocrew_guard.policy.paths import is_protected, is_secret
from ocrew_guard.tracking import contents, losses
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.decisions import Decisions
from ocrew_guard.tracking.losses import How, Loss
from ocrew_guard.tracking.memory import Seen
from ocrew_guard.tracking.versions import Versions


class Change(NamedTuple):
    path: str
    old: Seen | None  # None if it was as in HEAD, or did not exist
    new: Seen
    is_loose: bool  # False if it is now as in HEAD, or gone without a trace in git

    @property
    def is_gone(self) -> bool:
        return self.new.digest == DELETED


class Attribution:
    """Judges the changes of one look, and collects what has to be recorded."""

    def __init__(self, project: Project, here: Worktree, calls: Sequence[OpenCall], git_moved: bool) -> None:
        self.project = project
        self.here = here
        self.calls = calls
        self.git_moved = git_moved
        self.versions = Versions(project)
        self.decided = Decisions()

    def judge(self, change: Change) -> Seen:
        """Returns what to remember of the file."""
        path, old, new = change.path, change.old, change.new
        if old and old.digest == new.digest:
            if old.kind == "data" and new.kind != "data" and not (old.persons or old.doubt):
                # The crew wrote it while git ignored it, and has now changed .gitignore.
                return self._by_crew(change, [call for call in self.calls if not call.ended][:1])
            if old.base != new.base and change.is_loose and path in self.here.authors:
                return self._after_git(change, old)
            return new
        change = change._replace(new=new._replace(changer=""))
        if new.kind == "merged" and not self._naming(change):
            return self._by_merge(change)
        if old and self._person_takes_edit_back(change, old):
            self.decided.written[self.here.authors[path][0]][path] = new.digest
            self.decided.unshared.append(path)
            return _nobodys(change.new)._replace(beneath="")
        if self.here.written.get(path) == new.digest:
            return self._as_recorded(change)
        makers = self._naming(change) or self._implying(change)
        if makers:
            return self._by_crew(change, makers)
        if old and old.base != new.base and change.is_loose and path in self.here.authors:
            return self._after_git(change, old)
        suspects = self.suspects(change)
        return self._by_unknown(change, suspects) if suspects else self._by_person(change)

    def suspects(self, change: Change) -> list[OpenCall]:
        """The calls that could have made a change, with those that still run first."""
        if self.git_moved and not change.is_loose:
            return []  # a person committed, stashed or switched branches
        if not change.is_gone and change.old and is_protected(self.project, change.path):
            return []
        able = [call for call in self.calls if call.could_write(change.path)]
        return [call for call in able if not call.ended] or able

    def _naming(self, change: Change) -> list[OpenCall]:
        return [call for call in self.calls if call.names(change.path, change.is_gone)]

    def _implying(self, change: Change) -> list[OpenCall]:
        """The call whose package manager or formatter wrote the file. Of several, one that may do so."""
        found = [call for call in self.calls if call.manages(change.path)]
        formatting = [call for call in self.calls if call.formats(change.path)]
        if formatting and not found and not change.is_gone:
            before = self.versions.content(change.old) if change.old else self.versions.blob(change.new.base)
            if before and contents.is_reformatted(before, self.versions.content(change.new)):
                found = formatting
        return sorted(found, key=lambda call: not call.may_edit(self.project, change.path))[:1]

    def _person_takes_edit_back(self, change: Change, old: Seen) -> bool:
        """Then a file that held both their edit and the crew's is the crew's alone."""
        path = change.path
        if path not in self.here.shared or path not in self.here.authors or old.base != change.new.base:
            return False
        if not old.precious or change.is_gone or any(not call.ended for call in self.suspects(change)):
            return False
        if any(loss.path == path for loss in losses.load(self.project)):
            return False  # a part of an earlier edit of theirs may be left in it
        return self.versions.takes_edit_back(old, change.new)

    def _as_recorded(self, change: Change) -> Seen:
        """One of the guard's own tools wrote it, or somebody has put the crew's version back."""
        hold = self.here.held.get(change.path)
        if hold and hold.before == change.new.digest:
            self.decided.released.append(change.path)
        elif hold:
            return change.new
        if change.new.persons and change.path in self.here.authors:
            self.decided.shared.append(change.path)
        suspects = self.suspects(change)
        if suspects and change.old and not change.old.doubt:
            return self._check_loss(change, suspects)
        return change.new._replace(precious="")

    def _by_crew(self, change: Change, makers: list[OpenCall]) -> Seen:
        path, new = change.path, self._check_loss(change, makers)
        new = self._undoable(change, new, makers[0].role)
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
                call.findings.unclear.append(path)
            elif hold and call.is_edit:
                self.decided.released.append(path)
        if new.persons:
            self.decided.shared.append(path)
        return new

    def _undoable(self, change: Change, new: Seen, role: str) -> Seen:
        old = change.old
        if old is None:
            return new._replace(changer=role, earlier="")
        if old.changer == role:
            return new._replace(changer=role)
        if not (old.copied or old.digest == DELETED):
            return new
        was_crews = change.path in self.here.authors
        return new._replace(changer=role, earlier=old.digest, earlier_mode=old.mode, was_crews=was_crews)

    def _by_unknown(self, change: Change, suspects: list[OpenCall]) -> Seen:
        self._check_loss(change, suspects, unclear=True)
        if self._is_committable(change) and change.new.persons:
            for call in suspects:
                if not call.ended:
                    call.findings.persons.append(change.path)
        elif self._is_committable(change):
            self.decided.held[suspects[0].role, "unclear"].append(change.path)
            for call in suspects:
                may_take = call.may_edit(self.project, change.path)
                (call.findings.unclear if may_take else call.findings.outside).append(change.path)
        judged = _precious(change)._replace(doubt=suspects[0].id)
        if suspects[0].ended and not (judged.copied or change.is_gone):
            return judged._replace(persons=True)  # with no copy, only being read-only protects it
        return judged

    def _by_merge(self, change: Change) -> Seen:
        """What a merge wrote is nobody's, but a conflict that a person has worked on is worth saving."""
        new = _nobodys(change.new)
        is_worked_on = change.old or b"<<<<<<< " not in self.versions.content(new)
        if is_worked_on and not new.base and not self.suspects(change):
            return _precious(change._replace(old=None, new=new))
        return new

    def _by_person(self, change: Change) -> Seen:
        if change.path in self.here.authors or change.path in self.here.held:
            self.decided.shared.append(change.path)
        return _precious(change)._replace(persons=True, doubt="")

    def _after_git(self, change: Change, old: Seen) -> Seen:
        """HEAD's version changed under the crew's: a person pulled, rebased, or committed a part of it."""
        path, new = change.path, change.new._replace(changer="")
        base = self.versions.blob(new.base)
        before = contents.difference(self.versions.blob(old.base), self.versions.content(old))
        now = contents.difference(base, self.versions.content(new))
        if old.digest == new.digest or (now.is_part_of(before) and now.overlaps(before)):
            self.decided.written[self.here.authors[path][0]][path] = new.digest
            if old.precious and self.versions.is_edit_committed(old, base):
                self.decided.unshared.append(path)
                return _nobodys(new)
            return new
        if now.overlaps(before):
            return self._by_person(change)
        self.decided.settled.append(path)
        return _precious(change._replace(old=None, new=new))._replace(persons=True, doubt="")

    def _check_loss(self, change: Change, calls: list[OpenCall], unclear: bool = False) -> Seen:
        path, old, new = change.path, change.old, change.new
        if not old or not old.precious or self.versions.keeps_edit(old, new):
            return new
        is_news = _is_news(change, old, calls, unclear)
        if is_news or old.persons:
            how: How = "removed" if change.is_gone else "overwritten"
            role, certain = calls[0].role, not old.doubt
            self.decided.losses.append(
                Loss(path, old.precious, old.precious_mode, how, role, time.time(), certain, is_news)
            )
        if is_news:
            for call in calls:
                call.findings.lost.append(path)
        return new._replace(precious="", doubt="")

    def _is_committable(self, change: Change) -> bool:
        if not change.is_loose or change.new.kind == "data":
            return False
        return not (is_protected(self.project, change.path) or is_secret(self.project, change.path))


def _is_news(change: Change, old: Seen, calls: list[OpenCall], unclear: bool) -> bool:
    """Whether to report that a version is gone which is the person's, or may be."""
    if not old.persons and [call.id for call in calls] == [old.doubt]:
        return False  # a command rewrites or removes its own output
    if change.is_gone or not unclear:
        return True
    # Beside a dev server the person goes on saving, and commands keep rewriting their data.
    return not (calls[0].ended or (old.doubt and change.new.kind == "data"))


def _precious(change: Change) -> Seen:
    old, new = change.old, change.new
    if old and old.copied and not old.precious:
        new = new._replace(beneath=old.digest)
    return new._replace(precious=new.digest if new.copied else "", precious_mode=new.mode)


def _nobodys(seen: Seen) -> Seen:
    return seen._replace(persons=False, precious="", doubt="")
