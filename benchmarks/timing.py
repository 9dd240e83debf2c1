"""What a whole process costs."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROUNDS = 5


class Cost(NamedTuple):
    wall: float
    cpu: float

    def times(self, factor: float) -> "Cost":
        return Cost(self.wall * factor, self.cpu * factor)


def timed(*command: object, cwd: Path | None = None) -> Cost:
    # Files that the set-up wrote are flushed first, so that no tool pays for them.
    os.sync()
    started = time.perf_counter()
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    wall, process.returncode = time.perf_counter() - started, status
    if status:
        raise RuntimeError(f"{command} failed")
    return Cost(wall, usage.ru_utime + usage.ru_stime)


def peak_megabytes(*command: object) -> float:
    """Of the process and its workers together, with shared pages counted once. Linux only."""
    process, peak = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_full_info().pss for one in (process, *process.children())))
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak / 2**20


def medians(runs: Sequence[Callable[[], Cost]], rounds: int = ROUNDS) -> list[Cost]:
    """The tools take turns, after one round that warms the caches."""
    costs = [[run() for run in runs] for _ in range(rounds + 1)][1:]
    return [Cost(*map(statistics.median, zip(*column, strict=True))) for column in zip(*costs, strict=True)]


def report(work: str, ours: Cost, peer: str = "", theirs: Cost | None = None) -> None:
    line = f"{work:36}{ours.wall * 1000:8.0f} ms ({ours.cpu * 1000:.0f} CPU)"
    if theirs:
        line += f"\n  {peer:34}{theirs.wall * 1000:8.0f} ms ({theirs.cpu * 1000:.0f} CPU)"
        line += f"  {theirs.wall / ours.wall:.1f}x ({theirs.cpu / ours.cpu:.1f}x CPU)"
    print(line, flush=True)
