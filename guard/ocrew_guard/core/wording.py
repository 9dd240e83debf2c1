"""Making agents' text safe for one line of a file or a terminal."""

from __future__ import annotations

import re

LINE_LENGTH = 400


def one_line(text: str, limit: int = LINE_LENGTH) -> str:
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def slug(title: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", title.lower())[:8])[:60] or "untitled"
