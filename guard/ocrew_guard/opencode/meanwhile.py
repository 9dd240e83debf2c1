"""What a worker does while it waits for its next request: it watches the commands that are running."""

from __future__ import annotations

import os
import time

from ocrew_guard.core import files, processes, tree_events
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import installing
from ocrew_guard.ledger import claim_mark
from ocrew_guard.sandbox import activity, folders, gateway_client
from ocrew_guard.sandbox.activity import Activity
from ocrew_guard.sandbox.gateway_client import Question
from ocrew_guard.tracking import file_records, memory, midcall
from ocrew_guard.tracking.calls import OpenCall

SECONDS_BESIDE_COMMANDS = 0.05
SECONDS_BESIDE_CLAIMS = 0.25
# Where the kernel reports no writes, only this many files are checked for them.
MOST_FILES_CHECKED = 200


class Meanwhile:
    """Lasts from one request to the next."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.calls: list[OpenCall] = []
        self.memory_stamp = ""
        self.file_stamps: dict[str, str] = {}
        self.holder = 0
        self.activity: Activity | None = None
        self.idle_since = 0.0

    def step(self) -> float | None:
        """Returns the seconds until the next step, or None if nothing needs watching."""
        is_claimed = os.path.exists(claim_mark.path_of(self.project))
        if is_claimed:
            installing.repair(self.project)
        self._load_calls()
        if not self.calls:
            return SECONDS_BESIDE_CLAIMS if is_claimed else None
        # In this order, the counters include every write that was reported.
        written = self._written()
        idle_calls = self._idle_calls()
        if written:
            midcall.note_saves(self.project, written, idle_calls, self.idle_since)
        return SECONDS_BESIDE_COMMANDS

    def _load_calls(self) -> None:
        """The commands that are running, and those that left a process behind."""
        stamp = memory.stamp(self.project)
        if stamp == self.memory_stamp:
            return
        self.memory_stamp = stamp
        calls = [call for call in memory.load(self.project).calls if processes.alive(call.process)]
        calls = [call for call in calls if call.sandboxed or (call.intent.opaque and not call.is_edit)]
        if [call.id for call in calls] != [call.id for call in self.calls]:
            self.activity = None
            self.file_stamps = self._likely_files(calls)
        self.calls = calls

    def _likely_files(self, calls: list[OpenCall]) -> dict[str, str]:
        """The stamps of the files that the commands name, and of those on which the person is working."""
        if not calls or tree_events.is_watched(self.project.top):
            return {}
        paths = [path for call in calls for path in (*call.intent.written, *call.intent.removed)]
        for path, record in file_records.load(self.project).items():
            if record.is_persons and record.kind != "data":
                paths.append(path)
        return dict.fromkeys(paths[:MOST_FILES_CHECKED], "")

    def _written(self) -> list[str]:
        written = [os.path.relpath(full, self.project.root) for full in tree_events.written(self.project.top)]
        for path, earlier in self.file_stamps.items():
            self.file_stamps[path] = files.stamp(self.project.absolute(path))
            if self.file_stamps[path] != earlier:
                written.append(path)
        return written

    def _idle_calls(self) -> list[str]:
        """The ids of the calls whose processes have written nothing since `idle_since`."""
        owner = self.calls[0].process.pid
        calls = [call for call in self.calls if call.sandboxed and call.process.pid == owner]
        if calls and not self.holder:
            answer = gateway_client.ask(folders.of(self.project), owner, Question(role=""))
            self.holder = answer.holder if answer else 0
        earlier, self.activity = self.activity, self._measure(calls)
        if self.activity is not None and self.activity == earlier:
            return [call.id for call in calls]
        self.idle_since = time.time()
        return []

    def _measure(self, calls: list[OpenCall]) -> Activity | None:
        """None unless each command is seen running: one that fits between two steps leaves no trace."""
        measured = activity.measure(self.holder) if self.holder else None
        began = [call.began for call in calls if not call.ended]
        if measured and began and measured.commands_started_after(min(began)) < len(began):
            return None
        return measured
