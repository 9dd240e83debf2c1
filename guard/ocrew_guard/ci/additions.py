"""The lines that a range of commits adds, read from git's log without ever holding it whole."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project

OPTIONS = "--reverse --root --cc --unified=0 --text --no-textconv --no-ext-diff --no-color --no-prefix"
HUNK = re.compile(rb"@(?P<parents>@+) [^+]*\+(?P<first_line>\d+)")
BATCH_BYTES = 4_000_000


class Addition(NamedTuple):
    """A run of added lines."""

    commit: str
    path: str
    first_line: int
    text: bytes


def additions(project: Project, span: tuple[str, ...]) -> Iterator[Addition]:
    command = ["git", "-c", "core.quotePath=false", "log", "--format=commit %H", *OPTIONS.split(), *span]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) as process:
        yield from _parse(process.stdout or ())
    if process.returncode:
        raise GuardError("git log failed, so nothing was scanned")


def _parse(log: Iterable[bytes]) -> Iterator[Addition]:
    commit = path = ""
    # Inside a hunk, each line starts with one mark for each parent of the commit. Outside, this is 0.
    marks = 0
    next_line = run_start = 0
    run = bytearray()
    for line in log:
        is_added = marks > 0 and line.startswith(b"+" * marks)
        if run and (not is_added or len(run) > BATCH_BYTES):
            yield Addition(commit, path, run_start, bytes(run))
            run.clear()
        if is_added:
            if not run:
                run_start = next_line
            run += line[marks:]
            next_line += 1
        elif line.startswith(b"commit "):
            commit = line.removeprefix(b"commit ").decode()[:10]
            marks = 0
        elif line.startswith(b"diff --"):
            marks = 0
        elif marks == 0 and line.startswith(b"+++ "):
            path = os.fsdecode(line.removeprefix(b"+++ ").rstrip(b"\t\n"))
        elif hunk := HUNK.match(line):
            marks = len(hunk["parents"])
            next_line = int(hunk["first_line"])
        elif marks > 0 and not line[:marks].strip(b"+ "):
            next_line += 1  # A merge took this line from one of its parents.
    if run:
        yield Addition(commit, path, run_start, bytes(run))
