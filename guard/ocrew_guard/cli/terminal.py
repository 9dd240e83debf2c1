"""Text for a person's terminal."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
import time
from collections.abc import Sequence

from ocrew_guard.core import invoking
from ocrew_guard.core.wording import one_line


def respelled(text: str) -> str:
    """Somebody who ran the project's own guard is told to run it in the same way again."""
    started_as = sys.argv[0].rstrip("/")
    if started_as.endswith(invoking.GUARD_FOLDER):
        return invoking.respelled(text, started_as)
    return text


def say(text: str) -> None:
    print(respelled(text))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str) -> None:
    if rows:
        print("\n".join(table(header, rows)))
    else:
        say(if_empty)


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def table(header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> list[str]:
    cells = [header]
    for row in rows:
        cells.append([one_line(str(cell)) for cell in row])
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def wrapped(lead: str, text: str) -> str:
    width = shutil.get_terminal_size().columns
    return textwrap.fill(
        respelled(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
