"""How much the crew's processes have written, as Linux counts it.

Linux tells an ordinary user that a file changed, but not who changed it. If these counters stood still at
that moment, it was not the crew.
"""

from __future__ import annotations

import os
import time
from typing import NamedTuple

HOLDER = 1
# The parent of a command's first process is outside the crew's list of processes, and shows as 0.
OUTSIDE = 0
WRITE_COUNTERS = ("wchar", "write_bytes")


class Process(NamedTuple):
    pid: int
    parent: int
    started: int  # in clock ticks since the machine started


class Activity(NamedTuple):
    """Two of these are equal only if nothing was written in between."""

    # When a process ends, its counters are added to its parent's. Those of these processes are lost instead.
    topmost: frozenset[Process]
    bytes_written: int

    def commands_started_after(self, moment: float) -> int:
        seconds_since_boot = time.clock_gettime(time.CLOCK_BOOTTIME) - (time.time() - moment)
        tick = int(seconds_since_boot * os.sysconf("SC_CLK_TCK"))
        return sum(process.parent == OUTSIDE and process.started >= tick for process in self.topmost)


def measure(holder: int) -> Activity | None:
    """None if a process cannot be read, as when it has just ended."""
    proc = f"/proc/{holder}/root/proc"
    topmost, bytes_written = set(), 0
    try:
        for name in os.listdir(proc):
            if name.isdigit() and int(name) != HOLDER:
                bytes_written += _bytes_written(f"{proc}/{name}")
                process = _process(proc, int(name))
                if process.parent in (OUTSIDE, HOLDER):
                    topmost.add(process)
    except OSError:
        return None
    return Activity(frozenset(topmost), bytes_written)


def _bytes_written(folder: str) -> int:
    with open(f"{folder}/io") as lines:
        counters = dict(line.split(": ") for line in lines)
    return sum(int(counters[name]) for name in WRITE_COUNTERS)


def _process(proc: str, pid: int) -> Process:
    with open(f"{proc}/{pid}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()  # after the program's name
    return Process(pid, parent=int(fields[1]), started=int(fields[19]))
