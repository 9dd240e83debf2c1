"""Rewriting WORKFLOW_STATE.md while keeping whatever a person typed in it, wherever they typed it."""

from __future__ import annotations

import codecs
import zlib
from collections.abc import Collection

FILE = "WORKFLOW_STATE.md"
HEADING = "## Notes"
# An editor may save a copy that it opened many rewrites ago, so old lines must still be known as ours.
LINES_REMEMBERED = 5000


def decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    return content.decode("utf-8-sig", "surrogateescape")


def fingerprint(line: str) -> str:
    """The same for a line that an editor's formatter has only padded or escaped."""
    essence = "".join(character for character in line if character not in " \t\r\\-*_")
    return f"{zlib.crc32(essence.encode('utf-8', 'replace')):08x}"


def remember(known: list[str], view: str) -> list[str]:
    """The known fingerprints and those of the view's lines, each once, with the newest last."""
    current = dict.fromkeys(map(fingerprint, view.split("\n")))
    older = [mark for mark in known if mark not in current]
    return [*older, *current][-LINES_REMEMBERED:]


def typed_in(text: str, known: Collection[str]) -> str:
    """All under the Notes heading, and then each line above it that the guard did not write."""
    lines = text.replace("\r\n", "\n").split("\n")
    strays = []
    under_heading = ""
    for number, line in enumerate(lines):
        if line.strip() == HEADING:
            under_heading = "\n".join(lines[number + 1 :]).strip("\n")
            break
        if line.strip() and fingerprint(line) not in known:
            strays.append(line)
    return paragraphs(under_heading, "\n".join(strays))


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def compose(view: str, notes: str) -> str:
    text = f"{view}\n{HEADING}\n"
    if notes:
        text += f"\n{notes}\n"
    return text
