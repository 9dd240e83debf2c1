"""Text for a person's terminal."""

from __future__ import annotations

import shutil
import textwrap
import time
from collections.abc import Sequence

from ocrew_guard.core.wording import one_line


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def table(header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> list[str]:
    cells = [header, *([one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def wrapped(lead: str, text: str) -> str:
    width = shutil.get_terminal_size().columns
    return textwrap.fill(
        text,
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
