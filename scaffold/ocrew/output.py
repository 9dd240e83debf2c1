"""How commands print: colour, tables, JSON and progress."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
SECONDS_BEFORE_PROGRESS = 0.5


def paint(text: str, style: str | None) -> str:
    if style is None or not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{STYLES[style]}m{text}\x1b[0m"


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], styles: dict[str, str] | None = None
) -> None:
    """Print aligned columns, with each row on one line for grep. `styles` has styles by a cell's text."""
    styles = styles or {}
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = []
        for cell, width in zip(row, widths, strict=True):
            style = "bold" if row is header else styles.get(cell)
            cells.append(paint(cell, style) + " " * (width - len(cell)))
        print("  ".join(cells).rstrip())


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def with_progress(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yield the items. A bar appears only on a terminal, once the run has proved long."""
    remaining = iter(items)
    started = time.monotonic()
    for done, item in enumerate(remaining, 1):
        yield item
        if done < total and time.monotonic() - started > SECONDS_BEFORE_PROGRESS and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(remaining, label, total=total, completed=done, console=console, transient=True)
