"""Read any YAML into nodes, with libyaml."""

import re
from typing import Any, NamedTuple

import yaml

from ocrew_sync.core.text import MAX_FILE_BYTES
from ocrew_sync.documents.nodes import (
    MAX_VALUES,
    MERGE_KEY,
    Entry,
    Node,
    ParseError,
    limit_passed,
    merge_sources,
)
from ocrew_sync.documents.spelling import plain_value

UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
# What text brings along from a web page or a chat, in the places where it breaks YAML.
PASTED = r"^```|^ *-?\xa0|^[\w -]+:\xa0"


def read_yaml(text: str, file: str, first_line: int) -> Node:
    if bad := UNREADABLE.search(text):
        line = first_line + text.count("\n", 0, bad.start())
        raise ParseError("the file is not UTF-8 text, or holds a control character", file, line)
    try:
        return _Builder(text, file, first_line).document()
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text, file, first_line) from None


def _explained(error: yaml.MarkedYAMLError, text: str, file: str, first_line: int) -> ParseError:
    if pasted := re.search(PASTED, text, re.MULTILINE):
        what = "a no-break space; type an ordinary one" if "\xa0" in pasted[0] else "a code fence; delete it"
        line = first_line + text.count("\n", 0, pasted.start())
        return ParseError(f"invalid YAML: this line has {what}", file, line)
    context = error.context or ""
    # The parser notices an unclosed quote or bracket only later, so report the line where it opens.
    is_unclosed = re.search("scanning|flow", context) and "token" not in context
    mark = error.context_mark if is_unclosed else error.problem_mark
    line = first_line + (mark.line if mark else 0)
    cause = f"invalid YAML: {error.problem} {context}".rstrip()
    if error.problem_mark and text[error.problem_mark.index :].startswith("\t"):
        cause = "invalid YAML: indent with spaces, not tabs"
    return ParseError(cause, file, line, "limit" if "nesting depth" in cause else "syntax")


class _Anchor(NamedTuple):
    """A node that aliases may name, and what each alias of it adds to the document's size."""

    node: Node
    values: int
    characters: int
    height: int


class _Builder:
    """Builds nodes from libyaml's events, and counts what the document would hold with aliases expanded."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        self.text, self.file, self.first_line = text, file, first_line
        self.next_event: Any = yaml.CSafeLoader(text).get_event
        self.anchors: dict[str, _Anchor] = {}
        self.values = 0
        self.characters = 0
        self.deepest = 0

    def error(self, cause: str, event: Any, kind: Any = "syntax") -> ParseError:
        return ParseError(cause, self.file, self.first_line + event.start_mark.line, kind)

    def document(self) -> Node:
        self.next_event()
        if isinstance(self.next_event(), yaml.StreamEndEvent):
            return Node(None, len(self.text), len(self.text))
        root = self.node(self.next_event(), 1)
        self.next_event()
        if not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            raise self.error("a second YAML document starts here; keep one", event)
        return root

    def check_limits(self, depth: int, event: Any) -> None:
        self.deepest = max(self.deepest, depth)
        if cause := limit_passed(depth, self.values):
            raise self.error(cause, event, "limit")
        if self.characters > MAX_FILE_BYTES:
            cause = f"more than the limit of {MAX_FILE_BYTES:,} characters, with aliases expanded"
            raise self.error(cause, event, "limit")

    def node(self, event: Any, depth: int) -> Node:
        if type(event) is yaml.AliasEvent:
            return self.alias(event, depth)
        values_before, characters_before = self.values, self.characters
        self.values += 1
        if depth > self.deepest or self.values > MAX_VALUES or self.characters > MAX_FILE_BYTES:
            self.check_limits(depth, event)
        node = self.scalar(event) if type(event) is yaml.ScalarEvent else self.collection(event, depth)
        if event.anchor:
            node.anchor = event.anchor
            values, characters = self.values - values_before, self.characters - characters_before
            self.anchors[event.anchor] = _Anchor(node, values, characters, self.deepest - depth)
        return node

    def alias(self, event: Any, depth: int) -> Node:
        if event.anchor not in self.anchors:
            raise self.error(f"invalid YAML: *{event.anchor} names no anchor; quote it if it is text", event)
        anchor = self.anchors[event.anchor]
        self.values += anchor.values
        self.characters += anchor.characters
        self.check_limits(depth + anchor.height, event)
        node = Node(anchor.node.value, event.start_mark.index, event.end_mark.index)
        node.alias_of = anchor.node
        return node

    def scalar(self, event: Any) -> Node:
        value, start, end = event.value, event.start_mark.index, event.end_mark.index
        self.characters += len(value)
        if event.style in ("|", ">"):
            end = start + len(self.text[start:end].rstrip())
        elif not event.style and not (event.tag and event.tag.endswith("str")):
            value = plain_value(value)
        return Node(value, start, end)

    def collection(self, opening: Any, depth: int) -> Node:
        is_map = type(opening) is yaml.MappingStartEvent
        node = Node({} if is_map else [], opening.start_mark.index, 0, bool(opening.flow_style))
        closing = self.fill_map(node, depth + 1) if is_map else self.fill_list(node, depth + 1)
        node.end = closing.end_mark.index if node.flow else node.entries[-1].node.end
        return node

    def fill_list(self, node: Node, depth: int) -> Any:
        """Returns the event that ends the list."""
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            child = self.node(event, depth)
            node.value.append(child.value)
            node.entries.append(Entry("", child.start, child.start, child))
        return event

    def fill_map(self, node: Node, depth: int) -> Any:
        """Returns the event that ends the map."""
        keys: set[str] = set()
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise self.error("invalid YAML: this key must be text; put it in quotes", event)
            assert event.start_mark and event.end_mark
            key = event.value
            if key in keys:
                raise self.error(f"the key {key!r} appears twice", event, "duplicate")
            keys.add(key)
            self.characters += len(key)
            child = self.node(self.next_event(), depth)
            node.entries.append(Entry(key, event.start_mark.index, event.end_mark.index, child))
            if key == MERGE_KEY:
                self.inherit(node, child, event)
            else:
                node.value[key] = child.value
        return event

    def inherit(self, node: Node, parents: Node, event: Any) -> None:
        for source in merge_sources(parents):
            if not isinstance(source.value, dict):
                raise self.error("invalid YAML: << takes a map or a list of maps", event)
            for key, value in source.value.items():
                node.value.setdefault(key, value)
