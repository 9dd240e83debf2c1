"""YAML as OpenCode reads it: `no` and `off` are text, and a repeated key is an error."""

import re
from typing import Any

import yaml

from ocrew_sync.core.text import MAX_FILE_BYTES
from ocrew_sync.documents.nodes import (
    MERGE_KEY,
    Document,
    Entry,
    Node,
    ParseError,
    limit_passed,
    merge_sources,
)

WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
COLLECTION_ENDS = {yaml.MappingEndEvent, yaml.SequenceEndEvent}
INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
FLOAT = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?")
UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")


def plain_value(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if FLOAT.fullmatch(text) else text


def parse_yaml(text: str, file: str, first_line: int = 1) -> Document:
    """The value of an empty file is None."""
    # To YAML a lone carriage return ends a line; the editor knows only newlines.
    text = text.replace("\r", "\n")
    if bad := UNREADABLE.search(text):
        line = first_line + text.count("\n", 0, bad.start())
        raise ParseError("the file is not UTF-8 text, or holds a control character", file, line)
    try:
        root = _Builder(text, file, first_line).document()
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket shows only later; its start is the place to look.
        unclosed = re.search("scanning|flow", error.context or "") and "token" not in (error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        line = first_line + (mark.line if mark else 0)
        cause = f"invalid YAML: {error.problem} {error.context or ''}".rstrip()
        if error.problem_mark and text[error.problem_mark.index :].startswith("\t"):
            cause = "invalid YAML: indent with spaces, not tabs"
        raise ParseError(cause, file, line, "limit" if "nesting depth" in cause else "syntax") from None
    return Document(text, root, "yaml", file, first_line)


class _Builder:
    def __init__(self, text: str, file: str, first_line: int) -> None:
        self.text, self.file, self.first_line = text, file, first_line
        self.next_event: Any = yaml.CSafeLoader(text).get_event
        self.anchors: dict[str, tuple[Node, int, int, int]] = {}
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

    def count(self, values: int, depth: int, event: Any) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if cause := limit_passed(depth, self.values):
            raise self.error(cause, event, "limit")
        if self.characters > MAX_FILE_BYTES:
            cause = f"more than the limit of {MAX_FILE_BYTES:,} characters, with aliases expanded"
            raise self.error(cause, event, "limit")

    def node(self, event: Any, depth: int) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(
                    f"invalid YAML: *{event.anchor} names no anchor; quote it if it is text", event
                )
            target, values, characters, height = self.anchors[event.anchor]
            self.characters += characters
            self.count(values, depth + height, event)
            node = Node(target.value, start, end)
            node.alias_of = target
            return node
        values_before, characters_before = self.values, self.characters
        self.count(1, depth, event)
        if type(event) is yaml.ScalarEvent:
            self.characters += len(event.value)
            if event.style in ("|", ">"):
                end = start + len(self.text[start:end].rstrip())
            plain = not event.style and not (event.tag or "").endswith("str")
            node = Node(plain_value(event.value) if plain else event.value, start, end)
        else:
            node = self.collection(event, depth)
        if event.anchor:
            node.anchor = event.anchor
            values, characters = self.values - values_before, self.characters - characters_before
            self.anchors[event.anchor] = node, values, characters, self.deepest - depth
        return node

    def collection(self, opening: Any, depth: int) -> Node:
        is_map = isinstance(opening, yaml.MappingStartEvent)
        node = Node({} if is_map else [], opening.start_mark.index, 0, bool(opening.flow_style))
        keys: set[str] = set()
        while type(event := self.next_event()) not in COLLECTION_ENDS:
            if not is_map:
                child = self.node(event, depth + 1)
                node.value.append(child.value)
                node.entries.append(Entry("", child.start, child.start, child))
                continue
            if not isinstance(getattr(event, "value", None), str):
                raise self.error("invalid YAML: this key must be text; put it in quotes", event)
            key = event.value
            if key in keys:
                raise self.error(f"the key {key!r} appears twice", event, "duplicate")
            keys.add(key)
            self.characters += len(key)
            child = self.node(self.next_event(), depth + 1)
            node.entries.append(Entry(key, event.start_mark.index, event.end_mark.index, child))
            if key == MERGE_KEY:
                self.inherit(node, child, event)
            else:
                node.value[key] = child.value
        node.end = event.end_mark.index if node.flow else node.entries[-1].node.end
        return node

    def inherit(self, node: Node, parents: Node, event: Any) -> None:
        for source in merge_sources(parents):
            if not isinstance(source.value, dict):
                raise self.error("invalid YAML: << takes a map or a list of maps", event)
            for key, value in source.value.items():
                node.value.setdefault(key, value)
