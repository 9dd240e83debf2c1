"""Repairs as values, so that all of one kind in a file can be made in one pass."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ocrew_sync.documents.nodes import Document, KeyPath, value_at
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.source_file import Source, header_of


@dataclass(frozen=True)
class NewText:
    """For a file that does not parse. `text` replaces all of it."""

    text: str


@dataclass(frozen=True)
class KeyEdit:
    """A change to `key` in the map at `parent`."""

    parent: KeyPath
    key: str


@dataclass(frozen=True)
class RenameKey(KeyEdit):
    name: str


@dataclass(frozen=True)
class SetValue(KeyEdit):
    value: str | bool


@dataclass(frozen=True)
class MoveFirst(KeyEdit):
    pass


@dataclass(frozen=True)
class Respell(KeyEdit):
    """Put the pattern `better` in the key's place, or with `keeps_key` after it."""

    better: str
    keeps_key: bool


Edit = NewText | KeyEdit


def edit_header(source: Source, change: Callable[[str], str]) -> Edit | None:
    header = header_of(source.text) or ""
    changed = change(header)
    if changed == header:
        return None
    return NewText(_replace_part(source, header, changed))


def edit_key(definition: Definition, edit: KeyEdit) -> Edit | None:
    """None where tabs, variables or stray bytes had to be read leniently: the parsed text is then another."""
    source = definition.source
    if source.document and source.text.startswith(source.document.text, _start_of_data(source)):
        return edit
    return None


def rename_key(definition: Definition, path: Sequence[str], name: str) -> Edit | None:
    return edit_key(definition, RenameKey((*definition.path, *path[:-1]), path[-1], name))


def edited(source: Source, edits: Sequence[Edit]) -> str:
    """The file's text with these edits, which are all of one class."""
    if isinstance(edits[0], NewText):
        return edits[0].text
    document = source.document
    assert document
    renames = [edit for edit in edits if isinstance(edit, RenameKey)]
    if renames:
        return _replace_part(source, document.text, _renamed(document, renames))
    return _replace_part(source, document.text, rewrite(document, _new_value(document, edits)).text)


def _start_of_data(source: Source) -> int:
    return 0 if source.kind == "config" else source.text.find("\n") + 1


def _replace_part(source: Source, old: str, new: str) -> str:
    start = _start_of_data(source)
    return source.text[:start] + new + source.text[start + len(old) :]


def _renamed(document: Document, renames: Sequence[RenameKey]) -> str:
    # Of two keys that would get the same name, only the first does.
    by_name = {(rename.parent, rename.name): rename for rename in reversed(renames)}
    spans = {}
    for rename in by_name.values():
        entry = document.find((*rename.parent, rename.key))
        assert entry
        spans[entry.start, entry.key_end] = rename
    pieces, position = [], 0
    for start, end in sorted(spans):
        rename = spans[start, end]
        pieces += [document.text[position:start], document.text[start:end].replace(rename.key, rename.name)]
        position = end
    return "".join(pieces) + document.text[position:]


def _new_value(document: Document, edits: Sequence[Edit]) -> dict[str, Any]:
    # Parsed values are shared, so they are never changed in place.
    value: dict[str, Any] = deepcopy(document.value)
    respellings: dict[KeyPath, dict[str, Respell]] = {}
    for edit in edits:
        if isinstance(edit, SetValue):
            value_at(value, edit.parent)[edit.key] = edit.value
        elif isinstance(edit, MoveFirst):
            block = value_at(value, edit.parent)
            _refill(block, {edit.key: block[edit.key]} | block)
        elif isinstance(edit, Respell):
            respellings.setdefault(edit.parent, {})[edit.key] = edit
    for parent, by_key in respellings.items():
        block = value_at(value, parent)
        _refill(block, _respelt(block, by_key))
    return value


def _respelt(block: dict[str, Any], respellings: dict[str, Respell]) -> dict[str, Any]:
    mended = {}
    for pattern, action in block.items():
        respelling = respellings.get(pattern)
        if respelling is None or respelling.better in mended:
            mended[pattern] = action
            continue
        if respelling.keeps_key:
            mended[pattern] = action
        mended[respelling.better] = action
    return mended


def _refill(block: dict[str, Any], entries: dict[str, Any]) -> None:
    block.clear()
    block.update(entries)
