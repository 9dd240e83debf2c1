"""Write entries as a person would, at the end of a list, and leave the rest of the file as it is."""

import io
import textwrap
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from ocrew_sync.documents.members import indent_at, line_end
from ocrew_sync.documents.nodes import Document, ParseError
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.merging.documents import as_map

PROSE_KEYS = ("prompt", "text")


def append_entries(document: Document, answer: str, entries: list[Any]) -> str:
    wanted = as_map(document) | {answer: [*(as_map(document).get(answer) or ()), *entries]}
    with suppress(ParseError):
        text = _spliced(document, answer, _dump(entries, one_line=answer == "house_rules"))
        if parse_yaml(text, document.file).value == wanted:
            return text
    # Block text has no place in a list that is written in brackets.
    return rewrite(document, wanted).text


def _spliced(document: Document, answer: str, items: str) -> str:
    text = document.text if document.text.endswith("\n") or not document.text else document.text + "\n"
    found = document.root.entry(answer)
    if found is None:
        return f"{text}{answer}:\n{_indented(items, '  ')}"
    node = found.node
    end = line_end(text, node.end)
    if node.entries:
        return text[:end] + _indented(items, indent_at(text, node.start)) + text[end:]
    # An empty list is `[]`, or nothing.
    return text[: node.start].rstrip(" ") + text[node.end : end] + _indented(items, "  ") + text[end:]


def _indented(items: str, indent: str) -> str:
    return textwrap.indent(items, indent, lambda line: line != "\n")


def _dump(entries: list[Any], one_line: bool) -> str:
    items = []
    for entry in entries:
        item = CommentedMap({key: _styled(value, key in PROSE_KEYS) for key, value in entry.items()})
        if one_line:
            item.fa.set_flow_style()
        items.append(item)
    yaml, output = YAML(), io.StringIO()
    yaml.width = 1_000_000
    yaml.dump(items, output)
    # ruamel.yaml ends the document after a text that keeps its blank last lines.
    return output.getvalue().replace("\n...\n", "\n")


def _styled(value: Any, is_prose: bool = False) -> Any:
    if isinstance(value, dict):
        return {_styled(key): _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        items = CommentedSeq(map(_styled, value))
        items.fa.set_flow_style()
        return items
    if is_prose and value.strip() and value.replace("\n", "").replace("\t", "").isprintable():
        return LiteralScalarString(value)
    # Copier reads an older YAML than ruamel.yaml writes, in which a bare `no` is not text.
    if isinstance(value, str) and yaml_text(value) != value:
        return DoubleQuotedScalarString(value)
    return value
