"""Which of the open calls made a change for certain, and which could have made it."""

from __future__ import annotations

from typing import NamedTuple

from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import is_protected
from ocrew_guard.tracking import contents, explaining, saves
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.file_records import FileRecord
from ocrew_guard.tracking.memory import Memory
from ocrew_guard.tracking.versions import Versions


class Change(NamedTuple):
    path: str
    old: FileRecord | None  # None if it was as in HEAD, or did not exist
    new: FileRecord
    is_uncommitted: bool  # False if it is now as in HEAD, or gone without a trace in git


class Texts(NamedTuple):
    before: str
    now: str


class Makers:
    def __init__(self, project: Project, memory: Memory, head_moved: bool) -> None:
        self.project = project
        self.calls = memory.calls
        self.midcall_versions = memory.midcall_versions
        self.head_moved = head_moved
        self.versions = Versions(project)

    def naming(self, change: Change) -> list[OpenCall]:
        return [call for call in self.calls if call.names(change.path, change.new.is_gone)]

    def certain(self, change: Change) -> list[OpenCall]:
        """The calls that name the file, or else the one whose package manager or formatter wrote it."""
        naming = self.naming(change)
        if naming:
            return naming if self._explain_all(naming, change) else []
        found = [call for call in self.calls if call.manages(change.path)] or self._formatting(change)
        allowed = [call for call in found if call.may_edit(self.project, change.path)]
        return (allowed or found)[:1]

    def possible(self, change: Change) -> list[OpenCall]:
        """Calls that have ended and left a process behind count only if no running call is possible."""
        if self.head_moved and not change.is_uncommitted:
            return []  # a person committed, stashed or switched branches
        if change.old and not change.new.is_gone and is_protected(self.project, change.path):
            return []
        able = [call for call in self.calls if call.could_write(change.path)]
        return [call for call in able if not call.ended] or able

    def _explain_all(self, naming: list[OpenCall], change: Change) -> bool:
        """False if the file holds something that these calls do not account for."""
        if not change.is_uncommitted or any(call.intent.result == change.new.digest[1:] for call in naming):
            return True
        are_edits = all(call.intent.replacements for call in naming)
        are_spelled_out = all(change.path in call.intent.spelled_out for call in naming)
        if not (are_edits or are_spelled_out):
            return not self._was_written_again(change)
        texts = self._texts(change)
        if texts is None:
            return True
        if are_spelled_out:
            return explaining.by_command_text(*texts, " ".join(call.intent.text for call in naming))
        replacements = []
        for call in naming:
            replacements += call.intent.replacements
        return explaining.by_edits(*texts, replacements)

    def _was_written_again(self, change: Change) -> bool:
        """Whether the file held other words earlier in the command. One of the writes may be the person's."""
        for kept in self.midcall_versions:
            is_old = change.old is not None and change.old.digest == kept.digest
            if kept.path == change.path and kept.digest != change.new.digest and not is_old:
                earlier = saves.read(self.project, kept.digest).decode(errors="replace")
                now = self.versions.content(change.new).decode(errors="replace")
                if not change.new.is_gone and not explaining.by_formatter(earlier, now):
                    return True
        return False

    def _formatting(self, change: Change) -> list[OpenCall]:
        formatting = [call for call in self.calls if call.formats(change.path)]
        texts = self._texts(change) if formatting else None
        if texts and texts.before and explaining.by_formatter(*texts):
            return formatting
        return []

    def _texts(self, change: Change) -> Texts | None:
        """None if the file is gone, or if one of its two versions is binary or has no copy."""
        old, new = change.old, change.new
        if not new.copied or (old and not (old.copied or old.is_gone)):
            return None
        before = self.versions.content(old) if old else self.versions.blob(new.head_blob)
        now = self.versions.content(new)
        if contents.is_binary(before) or contents.is_binary(now):
            return None
        return Texts(before.decode(errors="replace"), now.decode(errors="replace"))
