"""Markdown with a YAML header, as OpenCode splits and reads it."""

import re
from functools import lru_cache
from typing import NamedTuple

from ocrew_sync.documents.nodes import Document, ParseError
from ocrew_sync.documents.yaml_nodes import parse_yaml

OPENING = re.compile(r"---(?:yaml|yml)?[ \t]*\n")
CLOSING = re.compile(r"\n(---.*\n?)")
# OpenCode takes such a top-level value as text, although YAML refuses it.
UNQUOTED_WITH_COLON = re.compile(r"""^([A-Za-z_]\w*)[ \t]*+:[ \t]*+([^"'\n#].*:.*)$""", re.MULTILINE)


class Markdown(NamedTuple):
    opening: str
    header: str
    closing: str
    body: str

    def __str__(self) -> str:
        return "".join(self)


def split_frontmatter(text: str) -> Markdown | None:
    """None if the text does not start with a header that is closed again."""
    opening = OPENING.match(text)
    if opening is None:
        return None
    closing = CLOSING.search(text, opening.end() - 1)
    if closing is None:
        return None
    return Markdown(opening[0], text[opening.end() : closing.start(1)], closing[1], text[closing.end() :])


@lru_cache(maxsize=256)
def parse_header(header: str, file: str) -> Document:
    """Parse `Markdown.header`; lines count from the top of the file."""
    try:
        return parse_yaml(header, file, first_line=2)
    except ParseError as error:
        unquoted = {match[1]: match[2].rstrip() for match in UNQUOTED_WITH_COLON.finditer(header)}
        if error.kind != "syntax" or not unquoted:
            raise
    # Parse again with each such value replaced by x's of the same length, so that the offsets stay right.
    masked = UNQUOTED_WITH_COLON.sub(_masked, header)
    document = parse_yaml(masked, file, first_line=2)
    for key, text in unquoted.items():
        if entry := document.root.entry(key):
            entry.node.value = document.value[key] = text
    return document._replace(text=header)


def _masked(line: re.Match[str]) -> str:
    value = line[2]
    return line[0].removesuffix(value) + ("x" * len(value.rstrip())).ljust(len(value))
