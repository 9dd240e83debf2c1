"""One config or agent file, parsed as leniently as OpenCode parses it."""

import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.frontmatter import OPENING, parse_header, split_frontmatter
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, ParseError

TAB_INDENT = re.compile(r"^( *+)\t[ \t]*+(?=[^\s#])", re.MULTILINE)
HARMLESS_TABS = re.compile(r"^[ \t]++(?=#|$)", re.MULTILINE)
NOT_UTF8 = re.compile("[\ud800-\udfff]")
# Strings and comments match too, so that a variable inside one is passed over.
BARE_VARIABLE = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*+|(\{(?:env|file):[^}\n]++\})')

Kind = Literal["config", "agent", "mode"]


class Source(NamedTuple):
    """A config or agent file. `own` is false for one that comes from outside the project's folder."""

    path: Path
    kind: Kind
    name: str
    own: bool
    text: str = ""
    document: Document | None = None
    error: OcrewError | None = None

    @property
    def value(self) -> dict[str, Any]:
        if self.document and isinstance(self.document.value, dict):
            return self.document.value
        return {}

    @property
    def unreadable(self) -> bool:
        """Refused by ocrew, so that nothing is known about what OpenCode makes of it."""
        return self.error is not None and getattr(self.error, "kind", "limit") == "limit"

    def line_of(self, *path: str | int) -> int:
        return self.document.line_of(*path) if self.document else 1

    def key_lines(self, *path: str) -> dict[str, int]:
        """The lines of a map's keys in one pass, where `line_of` would take one for each key."""
        lines: dict[str, int] = {}
        if self.document and (holder := self.document.find(path)):
            line, offset = self.document.first_line, 0
            for entry in holder.node.entries:
                line += self.document.text.count("\n", offset, entry.start)
                lines[entry.key], offset = line, entry.start
        return lines


def parse(source: Source) -> Source:
    # OpenCode reads a byte that is not UTF-8 as a replacement character.
    text, file = NOT_UTF8.sub("\ufffd", source.text), str(source.path)
    try:
        document = _parse_config(text, file) if source.kind == "config" else _parse_agent(text, file)
    except ParseError as error:
        return source._replace(error=error)
    return source._replace(document=document)


def _parse_config(text: str, file: str) -> Document:
    """OpenCode expands variables before it parses, so one may stand where a number or a boolean belongs."""
    if "{env:" in text or "{file:" in text:
        text = BARE_VARIABLE.sub(_quoted_if_bare, text)
    return parse_jsonc(text, file)


def _quoted_if_bare(found: re.Match[str]) -> str:
    """Two characters make way for the quotes, so that every offset in the text stays right."""
    variable = found[1]
    if variable is None:
        return found[0]
    return f'"{variable[:-2]}"'


def header_of(text: str) -> str | None:
    """A header that is never closed runs to the end of the file."""
    if markdown := split_frontmatter(text):
        return markdown.header
    opening = OPENING.match(text)
    return text[opening.end() :] if opening else None


def _parse_agent(text: str, file: str) -> Document | None:
    header = header_of(text)
    if header is None:
        return None
    try:
        return parse_header(header, file)
    except ParseError as error:
        if error.kind != "syntax" or "\t" not in header:
            raise
    # OpenCode's YAML parser skips tabs and takes only spaces as indentation.
    header = HARMLESS_TABS.sub(lambda found: " " * len(found[0]), header)
    return parse_header(TAB_INDENT.sub(r"\1", header), file)
