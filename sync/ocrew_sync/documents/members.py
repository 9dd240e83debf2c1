"""Maps and lists seen alike, as members with a key, so that one editor serves both."""

from collections import Counter
from typing import Any

from ocrew_sync.documents.nodes import Entry, Node


def members(value: dict[str, Any] | list[Any]) -> dict[str, Any]:
    """A list item's key is its content, numbered where it repeats."""
    if isinstance(value, dict):
        return value
    seen: Counter[str] = Counter()
    keyed = {}
    for item in value:
        content = repr(item)
        seen[content] += 1
        keyed[f"{seen[content]} {content}"] = item
    return keyed


def keyed_entries(node: Node) -> list[tuple[str, Entry]]:
    if isinstance(node.value, dict):
        return [(entry.key, entry) for entry in node.entries]
    return list(zip(members(node.value), node.entries, strict=True))


def can_edit_inside(node: Node, value: Any) -> bool:
    return bool(node.entries) and type(node.value) is type(value)


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """The offset after this line's newline."""
    return text.find("\n", offset) + 1 or len(text)


def indent_at(text: str, offset: int) -> str:
    line = text[line_start(text, offset) : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]
