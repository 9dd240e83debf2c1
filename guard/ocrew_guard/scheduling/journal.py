"""What a script's calls returned, kept so that a rerun goes on where the last run stopped.

A script has one file of JSON lines, which goes once the script has run to its end with nothing left undone.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import Mismatch, decode, encode
from ocrew_guard.delivery import last_run
from ocrew_guard.policy import changes

VERSION = 1  # of the format. The first line holds it, and a journal without one is of version 1
JOURNALS_KEPT = 20
SECONDS_OF_A_DAY = 86_400


class Entry(NamedTuple):
    """A `question` asks for the tests, gates, findings or budget. `ended` says that the script did."""

    kind: Literal["begun", "agent", "question", "ended"]
    key: str = ""
    value: Any = None
    escalations: Sequence[str] = ()  # an agent with any has not finished
    # How things stood after an agent:
    head: str = ""
    written: Sequence[str] = ()  # the crew's uncommitted files
    content: str = ""  # a fingerprint of both


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


class Journal:
    def __init__(self, project: Project, script: str, args: str, conversation: str, fresh: bool) -> None:
        self.project = project
        self.folder = os.path.join(project.state_dir, "runs", f"journals@{project.worktree}")
        self.path = os.path.join(self.folder, f"{digest([script, args])}.jsonl")
        self.conversation = conversation
        self.occurrences: Counter[str] = Counter()
        self.source = self.path if os.path.exists(self.path) else self._earlier_draft()
        if not fresh and _is_of_a_later_version(self.source):
            raise Refusal(
                "A newer ocrew began this run, and this guard cannot read what it recorded. The person can "
                "update the crew with `ocrew sync`, or you can start over with `fresh`."
            )
        self.entries = [] if fresh else self._still_valid(_read(self.source))
        if self.source != self.path:  # questions are known only by their order, which may have changed
            self.entries = [entry for entry in self.entries if entry.kind != "question"]
        self.known = {entry.key: entry for entry in self.entries if entry.kind != "begun"}
        # The script's clock and its random numbers start from this, and so are the same in a rerun.
        self.began: float = self.entries[0].value if self.entries else time.time()

    def begin(self) -> None:
        first = {"version": VERSION, **encode(Entry("begun", self.conversation, self.began))}
        write_atomically(self.path, json.dumps(first) + "\n" + "".join(map(_line, self.entries[1:])))
        if self.source != self.path:
            os.remove(self.source)
        for path in self._newest_first()[JOURNALS_KEPT:]:
            os.remove(path)

    def is_about_other_files(self) -> bool:
        """Whether these are a draft's records, and the crew's change is no longer as the draft left it."""
        if self.source == self.path or not self.entries:
            return False
        return self.entries[-1].content != last_run.fingerprint(self.project, self._written())

    def key_for(self, call: object) -> str:
        """Equal calls are told apart by their order."""
        name = digest(call)
        self.occurrences[name] += 1
        return f"{name}-{self.occurrences[name]}"

    def record_agent(self, key: str, value: Any, escalations: Sequence[str]) -> None:
        written = self._written()
        content = last_run.fingerprint(self.project, written)
        self._append(Entry("agent", key, value, escalations, git.head(self.project), written, content))

    def record_question(self, key: str, value: Any) -> None:
        self._append(Entry("question", key, value))

    def end(self, left_undone: bool) -> None:
        if left_undone:
            self._append(Entry("ended", content=self._content()))
        else:
            with contextlib.suppress(FileNotFoundError):
                os.remove(self.path)

    def _append(self, entry: Entry) -> None:
        with open(self.path, "a", encoding="ascii") as file:
            file.write(_line(entry))
            file.flush()
            os.fsync(file.fileno())

    def _written(self) -> list[str]:
        return sorted(ledger.read(self.project).worktree(self.project.worktree).authors)

    def _content(self) -> str:
        return last_run.fingerprint(self.project, list(changes.dirty(self.project)))

    def _newest_first(self) -> list[str]:
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return sorted((os.path.join(self.folder, name) for name in names), key=os.path.getmtime, reverse=True)

    def _earlier_draft(self) -> str:
        """A script that broke off is usually mended before it is run again, which changes its name here."""
        for path in self._newest_first()[:1]:
            entries = _read(path)
            if entries and entries[0].key == self.conversation:
                return path
        return self.path

    def _still_valid(self, entries: list[Entry]) -> list[Entry]:
        """Nothing, if the files have moved on since the script ended, or the run was given up."""
        if entries and entries[-1].kind == "ended" and entries[-1].content != self._content():
            return []
        while entries and entries[-1].kind != "agent":
            entries.pop()  # no paid call depends on these answers, so they are asked anew
        if not entries or entries[0].kind != "begun":
            return []
        return [] if self._was_given_up(entries[-1]) else entries

    def _was_given_up(self, last: Entry) -> bool:
        """None of its work waits for a commit: it was thrown away, or the project moved on long ago."""
        if not changes.dirty(self.project).keys().isdisjoint(last.written):
            return False
        if last.head == git.head(self.project):
            return bool(last.written)
        return time.time() - os.path.getmtime(self.source) > SECONDS_OF_A_DAY


def _line(entry: Entry) -> str:
    return json.dumps(encode(entry)) + "\n"


def _is_of_a_later_version(path: str) -> bool:
    try:
        first = json.loads(read_text(path).partition("\n")[0])
    except ValueError:
        return False
    return isinstance(first, dict) and first.get("version", 1) != VERSION


def _read(path: str) -> list[Entry]:
    entries = []
    for line in read_text(path).splitlines():
        with contextlib.suppress(ValueError, Mismatch):  # a kill cut it short
            entries.append(decode(Entry, json.loads(line)))
    return entries
