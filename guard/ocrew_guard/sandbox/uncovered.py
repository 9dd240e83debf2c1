"""Ending commands from which a secret file is no longer hidden.

The sandbox hides a file by mounting another over it. Many editors save by replacing the file, and the kernel
then removes that mount. A dev server or a test watcher would go on with the person's real keys.
"""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from typing import BinaryIO, NamedTuple

from ocrew_guard.sandbox.holder import Holder


class View(NamedTuple):
    """The files as the processes of one command see them."""

    namespace: BinaryIO  # while it is open, no later command gets the same name
    hidden: set[str]  # the secret files that it has ever hidden


class Lookout:
    def __init__(self, holder: Holder) -> None:
        self.holder = holder
        self.secret_files: set[str] = set()
        self.views: dict[str, View] = {}  # by the name of the mount namespace
        self.uncovered: set[str] = set()  # the files that made commands end, until an agent is told

    def check(self) -> None:
        running = self._processes_by_namespace()
        for name in self.views.keys() - running.keys():
            self.views.pop(name).namespace.close()
        for name, processes in running.items():
            with contextlib.suppress(OSError):  # they have just ended
                uncovered = self._uncovered_for(name, processes[0])
                if uncovered:
                    self.uncovered.update(uncovered)
                    self.holder.kill(processes)

    def _processes_by_namespace(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        if self.secret_files:
            for process in self.holder.processes():
                with contextlib.suppress(OSError):
                    found[os.readlink(f"{process}/ns/mnt")].append(process)
        return found

    def _uncovered_for(self, name: str, process: str) -> list[str]:
        if name not in self.views:
            self.views[name] = View(open(f"{process}/ns/mnt", "rb"), set())  # noqa: SIM115
        hidden = self.views[name].hidden
        uncovered = []
        for path in self.secret_files:
            with contextlib.suppress(OSError):  # the file is missing on one side
                if not os.path.samefile(f"{process}/root{path}", path):
                    hidden.add(path)
                elif path in hidden:
                    uncovered.append(path)
        return uncovered
