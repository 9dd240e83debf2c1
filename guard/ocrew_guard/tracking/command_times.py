"""When the crew's commands ran. An ignored file that last changed at such a time is their output.

Installs are left out, because a fresh clone runs them too, and so has what they generate.
"""

from __future__ import annotations

import bisect
import math
import os
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.tracking import saves
from ocrew_guard.tracking.calls import OpenCall

# A full disk can cut a line short, which then does not match.
LINE = re.compile(r"(\d{10}\.\d{6})-(\d{10}\.\d{6})\n")


class Span(NamedTuple):
    start: float
    end: float


class CommandTimes(NamedTuple):
    spans: list[Span]  # in order, and without overlaps

    def covers(self, moment: float) -> bool:
        started = bisect.bisect(self.spans, Span(moment, math.inf))
        return started > 0 and moment <= self.spans[started - 1].end


def note(project: Project, calls: Iterable[OpenCall]) -> None:
    """Record that these calls have been running until now."""
    for call in calls:
        if call.intent.opaque and not call.intent.only_installs and not call.failed:
            with open(_path(project), "a") as file:
                file.write(f"{call.began:.6f}-{time.time():.6f}\n")


def load(project: Project) -> CommandTimes:
    recorded = [Span(float(start), float(end)) for start, end in LINE.findall(read_text(_path(project)))]
    spans: list[Span] = []
    for span in sorted(recorded):
        if spans and span.start <= spans[-1].end:
            spans[-1] = Span(spans[-1].start, max(span.end, spans[-1].end))
        else:
            spans.append(span)
    return CommandTimes(spans)


def _path(project: Project) -> str:
    return os.path.join(saves.folder(project), "command-times")
