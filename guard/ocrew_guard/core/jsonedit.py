"""Changing one value in a valid JSON file that people edit, and leaving every other character as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ocrew_guard.core.jsonfile import STRING, STRING_OR_COMMENT

TOKEN = re.compile(STRING + r"|[][}{:,]|[^][}{:,\s\ufeff]+")


class Node(NamedTuple):
    start: int  # of the value
    end: int
    entry_start: int  # of its key, or of the value if it has none
    key: str
    children: list[Node]


def assign(text: str, keys: Sequence[str], value: Any) -> str:
    node, missing = _find(text, keys)
    if missing:
        return _add_member(text, node, missing, value)
    return text[: node.start] + _dump(value) + text[node.end :]


def append(text: str, keys: Sequence[str], item: Any) -> str:
    """Add an item to a list, which is made if there is none."""
    node, missing = _find(text, keys)
    if missing:
        return _add_member(text, node, missing, [item])
    return _insert(text, node, _dump(item))


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _without_comments(text: str) -> str:
    return STRING_OR_COMMENT.sub(lambda found: found[1] or " " * len(found[0]), text)


def _find(text: str, keys: Sequence[str]) -> tuple[Node, Sequence[str]]:
    """The deepest value on the way, and the keys that the file lacks below it."""
    tokens = list(TOKEN.finditer(_without_comments(text)))[::-1]
    node = _read(tokens)
    for depth, key in enumerate(keys):
        members = {child.key: child for child in node.children}
        if key not in members:
            return node, keys[depth:]
        node = members[key]
    return node, ()


def _read(tokens: list[re.Match[str]]) -> Node:
    """Takes one value, with its key if it has one, from the end of the list."""
    first = token = tokens.pop()
    key = ""
    if tokens and tokens[-1][0] == ":":
        key = json.loads(first[0])
        tokens.pop()
        token = tokens.pop()
    if token[0] not in ("{", "["):
        return Node(token.start(), token.end(), first.start(), key, [])
    children = []
    while tokens[-1][0] not in ("}", "]"):
        children.append(_read(tokens))
        if tokens[-1][0] == ",":
            tokens.pop()
    return Node(token.start(), tokens.pop().end(), first.start(), key, children)


def _add_member(text: str, node: Node, keys: Sequence[str], value: Any) -> str:
    for key in reversed(keys[1:]):
        value = {key: value}
    return _insert(text, node, f"{_dump(keys[0])}: {_dump(value)}")


def _insert(text: str, container: Node, entry: str) -> str:
    """The entry goes last, on a line of its own if the one before it has one."""
    closing = container.end - 1
    if not container.children:
        return text[: container.start + 1] + entry + text[container.start + 1 :]
    last = container.children[-1]
    indent = text[: last.entry_start].rpartition("\n")[2]
    if indent.strip() or "\n" not in text[last.end : closing]:
        return f"{text[: last.end]}, {entry}{text[last.end :]}"
    # A comment that follows the last entry stays with it.
    after = text[last.end : closing].rstrip()
    newline = "\r\n" if "\r\n" in text else "\n"
    if "," in _without_comments(after):
        added = f"{after}{newline}{indent}{entry},"
    else:
        added = f",{after}{newline}{indent}{entry}"
    return text[: last.end] + added + text[last.end + len(after) :]
