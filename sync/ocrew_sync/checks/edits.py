"""Repairs, as functions that return a file's new text. None means that no safe edit is known."""

from collections.abc import Callable, Sequence
from typing import Any

from ocrew_sync.documents.nodes import Document, with_value
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.sources import Source, header_of

Fix = Callable[[], str] | None


def edit_header(source: Source, change: Callable[[str], str]) -> Fix:
    header = header_of(source.text) or ""
    start = source.text.find("\n") + 1
    changed = change(header)
    if changed == header:
        return None
    return lambda: source.text[:start] + changed + source.text[start + len(header) :]


def _edit_document(source: Source, change: Callable[[Document], str]) -> Fix:
    document = source.document
    start = 0 if source.kind == "config" else source.text.find("\n") + 1
    # The parsed text is not the file's own where tabs, variables or stray bytes had to be read leniently.
    if document is None or not source.text.startswith(document.text, start):
        return None
    return lambda: source.text[:start] + change(document) + source.text[start + len(document.text) :]


def rename_key(definition: Definition, path: Sequence[str], name: str) -> Fix:
    def change(document: Document) -> str:
        entry = document.find((*definition.path, *path))
        assert entry
        key = document.text[entry.start : entry.key_end].replace(path[-1], name)
        return document.text[: entry.start] + key + document.text[entry.key_end :]

    return _edit_document(definition.source, change)


def set_value(definition: Definition, path: Sequence[str], value: Any) -> Fix:
    def change(document: Document) -> str:
        from ocrew_sync.documents.rewrite import rewrite

        return rewrite(document, with_value(document.value, (*definition.path, *path), value)).text

    return _edit_document(definition.source, change)
