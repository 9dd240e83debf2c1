"""Merge YAML or JSON by key, and splice the result into the owner's text."""

from collections.abc import Collection, Iterator
from typing import Any

from ocrew_sync.documents.nodes import Document, KeyPath, same, value_at, with_value
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.merging.open_shell import carry_over
from ocrew_sync.merging.precedence import Precedence, Sides
from ocrew_sync.merging.result import Merged, Side
from ocrew_sync.merging.values import ValueMerge
from ocrew_sync.permissions.rules import as_block, permission_paths


def merge_documents(
    base: Document, mine: Document, theirs: Document, unsettled: Collection[KeyPath], prefer: Side | None
) -> Merged:
    old, own, new = map(as_map, (base, mine, theirs))
    old, own, notes = carry_over(old, own, new)
    merge = ValueMerge(prefer)
    value, next_base = merge.merge(old, own, new)
    clashes, still_unsettled = merge.clashes, []
    for path in _kept_permissions(new, value):
        before, after, merged = value_at(old, path), value_at(new, path), value_at(value, path)
        is_edited = not same(after, merged)
        has_incoming = unsettled or not same(before, after)
        if not (is_edited and has_incoming):
            continue
        sides = Sides(as_block(before), as_block(value_at(own, path)), as_block(after))
        precedence = Precedence(path, sides, merged, prefer)
        is_contested = any(clash.path[: len(path)] == path for clash in clashes)
        if (settled := precedence.settle(unsettled, is_contested)) is not None:
            value = with_value(value, path, settled)
        clashes += precedence.clashes
        notes += precedence.notes
        still_unsettled += precedence.unsettled
    result = rewrite(mine, value, base, theirs)
    return Merged(
        result.text,
        rewrite(theirs, next_base).text,
        tuple(clash.located_in(result) for clash in clashes),
        tuple(notes),
        tuple(dict.fromkeys(still_unsettled)),
    )


def as_map(document: Document) -> dict[str, Any]:
    if document.value is not None and not isinstance(document.value, dict):
        raise document.error("expected keys with values")
    return document.value or {}


def _kept_permissions(theirs: dict[str, Any], merged: dict[str, Any]) -> Iterator[KeyPath]:
    """The template's `permission` values, except those of agents that the owner took out of the file."""
    for path in permission_paths(theirs):
        if isinstance(value_at(merged, path[:-1]), dict):
            yield path
