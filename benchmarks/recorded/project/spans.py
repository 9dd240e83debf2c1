"""Lengths of time as people write them."""

import re
from collections.abc import Iterable

__all__ = ["SpanError", "parse", "total"]

SECONDS_IN = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
PART = re.compile(r"\s*(\d+)([a-z]+)\s*")


class SpanError(ValueError):
    """A value that is no span."""


def _parts(text: str) -> list[tuple[int, str]]:
    parts = []
    position = 0
    while position < len(text):
        part = PART.match(text, position)
        if not part:
            raise SpanError(f"cannot read {text[position:]!r}")
        parts.append((int(part[1]), part[2]))
        position = part.end()
    return parts


def parse(text: str) -> int:
    """The seconds in a text such as "1h 30m"."""
    parts = _parts(text.lower())
    if not parts:
        raise SpanError("the text is empty")
    allowed = list(SECONDS_IN)
    seconds = 0
    for amount, unit in parts:
        if unit not in SECONDS_IN:
            raise SpanError(f"unknown unit {unit!r}")
        if unit not in allowed:
            raise SpanError(f"{unit!r} is repeated or out of order")
        allowed = allowed[allowed.index(unit) + 1 :]
        seconds += amount * SECONDS_IN[unit]
    return seconds


def total(texts: Iterable[str]) -> int:
    """The seconds in all the texts together."""
    return sum(parse(text) for text in texts)
