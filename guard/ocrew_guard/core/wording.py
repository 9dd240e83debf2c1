"""Making text plain: for one line of a file or a terminal, or for a model to read."""

from __future__ import annotations

import re

LINE_LENGTH = 400
COLOUR = re.compile(r"\x1b\[[\d;:?]*[A-Za-z]|\x1b\(B")


def one_line(text: str, limit: int = LINE_LENGTH) -> str:
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def without_colour(output: str) -> str:
    return COLOUR.sub("", output)


def slug(title: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", title.lower())[:8])[:60] or "untitled"
