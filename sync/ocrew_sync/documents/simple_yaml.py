"""A quick reader for the YAML that agents and answers are nearly always written in.

It knows indented maps and lists with one member on each line, values without escapes, and comments. It
gives up on all else, mistakes included, and libyaml then reads the text. A property test holds the two
readers to the same nodes.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ocrew_sync.documents.nodes import MAX_DEPTH, MAX_VALUES, MERGE_KEY, Entry, Node
from ocrew_sync.documents.spelling import plain_value

# In double quotes, in single quotes, or in none.
SCALAR = r"""(?: "[^"\\]*" | '[^']*' | [\w/] (?: [^ :\#] | :(?=[^ ]) | \ +(?=[^ :\#]) )*+ )"""
LINE = re.compile(
    rf"""(?P<indent>\ *+) (?P<dash>-\ +)?
         (?: (?P<key>{SCALAR}) : (?:\ +|$) )?
         (?P<value> {SCALAR} | \[\] | \{{\}} )?
         \ * (?: (?<![^ ]) \#.* )?""",
    re.VERBOSE,
)
# YAML allows a key 1,024 characters.
LONGEST_LINE = 1000


class _NotSimple(Exception):
    pass


class _Line(NamedTuple):
    """Positions count from the start of the line. A line with a dash has only an `item`: what follows it."""

    indent: int
    key: str | None = None
    key_end: int = 0
    value: Any = None
    value_start: int = 0
    value_end: int = 0
    item: "_Line | None" = None


END_OF_TEXT = _Line(indent=-1)


def read_simple_yaml(text: str) -> Node | None:
    """The root node, or None if the text needs a full parser."""
    # A value takes at least two characters, so a shorter text is within the limit.
    if len(text) >= 2 * MAX_VALUES:
        return None
    try:
        reader = _Reader(text)
        root = reader.node(depth=1)
    except _NotSimple:
        return None
    return root if reader.line is END_OF_TEXT else None


class _Reader:
    """`line` is the next line to take, and `offset` is where it starts in the text."""

    def __init__(self, text: str) -> None:
        self.lines = _lines_with_content(text)
        self.offset, self.line = next(self.lines)

    def node(self, depth: int) -> Node:
        if depth >= MAX_DEPTH or self.line is END_OF_TEXT:
            raise _NotSimple
        if self.line.item is not None:
            return self.list(depth)
        if self.line.key is not None:
            return self.map(depth)
        return self.value()

    def value(self) -> Node:
        offset, line = self.offset, self.line
        self.offset, self.line = next(self.lines)
        node = Node(line.value, offset + line.value_start, offset + line.value_end)
        if type(node.value) in (list, dict):
            # Equal lines share one `_Line`, and each must get an empty collection of its own.
            node.value, node.flow = node.value.copy(), True
        return node

    def list(self, depth: int) -> Node:
        indent = self.line.indent
        node = Node([], self.offset + indent, 0)
        while self.line.indent == indent and self.line.item is not None:
            self.line = self.line.item
            child = self.node(depth + 1)
            node.value.append(child.value)
            node.entries.append(Entry("", child.start, child.start, child))
        node.end = child.end
        return node

    def map(self, depth: int) -> Node:
        indent = self.line.indent
        node = Node({}, self.offset + indent, 0)
        while self.line.indent == indent and (key := self.line.key) is not None:
            if key in node.value:
                raise _NotSimple
            key_start, key_end = self.offset + indent, self.offset + self.line.key_end
            child = self.value() if self.line.value_end else self.node_below(indent, depth)
            node.value[key] = child.value
            node.entries.append(Entry(key, key_start, key_end, child))
        node.end = child.end
        return node

    def node_below(self, indent: int, depth: int) -> Node:
        """The value of a key that stands alone on its line. A list needs no indent of its own."""
        self.offset, self.line = next(self.lines)
        if self.line.indent > indent or (self.line.indent == indent and self.line.item is not None):
            return self.node(depth + 1)
        raise _NotSimple


def _lines_with_content(text: str) -> Iterator[tuple[int, _Line]]:
    offset = 0
    for source in text.split("\n"):
        line = _read_line(source)
        if line is not None:
            yield offset, line
        offset += len(source) + 1
    yield offset, END_OF_TEXT


@lru_cache(maxsize=8192)
def _read_line(source: str) -> _Line | None:
    """None for a blank line or a comment. Agents share most of their lines, so the result is remembered."""
    if len(source) > LONGEST_LINE or not source.isprintable():
        raise _NotSimple
    match = LINE.fullmatch(source)
    if match is None:
        raise _NotSimple
    indent, dash, key, value = match.groups()
    if key is None and value is None:
        if dash:
            raise _NotSimple
        return None
    if key is not None:
        key = _unquoted(key)
    if key == MERGE_KEY:
        raise _NotSimple
    start, end = match.span("value") if value else (0, 0)
    line = _Line(len(indent) + len(dash or ""), key, match.end("key"), _value_of(value or ""), start, end)
    return _Line(len(indent), item=line) if dash else line


def _unquoted(source: str) -> str:
    return source[1:-1] if source[0] in "\"'" else source


def _value_of(source: str) -> Any:
    if source == "[]":
        return []
    if source == "{}":
        return {}
    if source.startswith(('"', "'")):
        return _unquoted(source)
    return plain_value(source)
