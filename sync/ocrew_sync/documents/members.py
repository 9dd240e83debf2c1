"""Maps and lists seen alike, as members with a key, so that one editor serves both."""

from collections import Counter
from typing import Any

from ocrew_sync.documents.nodes import Document, Entry, KeyPath, Node, same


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


def entry_with(document: Document | None, path: KeyPath, value: Any) -> Entry | None:
    """The document's entry at a path of members' keys, if it has just this value."""
    if document is None:
        return None
    node, entry = document.root, None
    for key in path:
        if isinstance(node.value, list):
            entry = dict(keyed_entries(node.alias_of or node)).get(key)
        else:
            entry = node.entry(key)
        if entry is None:
            return None
        node = entry.node
    return entry if same(node.value, value) else None


def moved_text(document: Document, start: int, entry: Entry, indent: str) -> str:
    """The text from `start` to the end of an entry's value, as it would be if the entry had this indent."""
    old_indent = indent_at(document.text, entry.start)
    return document.text[start : entry.node.end].replace(f"\n{old_indent}", f"\n{indent}")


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
