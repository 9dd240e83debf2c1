"""Comparing versions of a file line by line, to follow a person's edit through later changes."""

from __future__ import annotations

from typing import NamedTuple


class Difference(NamedTuple):
    added: set[bytes]
    removed: set[bytes]

    @property
    def is_empty(self) -> bool:
        return not (self.added or self.removed)

    def is_part_of(self, other: Difference) -> bool:
        return self.added <= other.added and self.removed <= other.removed

    def overlaps(self, other: Difference) -> bool:
        return bool(self.added & other.added or self.removed & other.removed)


def is_binary(content: bytes) -> bool:
    return b"\0" in content


def lines(content: bytes) -> set[bytes]:
    """The lines that are not blank, stripped. A binary file counts as one line."""
    if is_binary(content):
        return {content}
    return {line.strip() for line in content.splitlines()} - {b""}


def difference(base: bytes, version: bytes) -> Difference:
    old, new = lines(base), lines(version)
    return Difference(added=new - old, removed=old - new)


def keeps_edit(base: bytes, edited: bytes, now: bytes) -> bool:
    """Whether what somebody changed from `base` to `edited` is still there."""
    edit = difference(base, edited)
    if edit.is_empty:  # they reordered lines, or changed only white space
        return edited in now and now != base
    return edit.is_part_of(difference(base, now))


def is_applied(base: bytes, edited: bytes, other: bytes) -> bool:
    """Whether `other`, which need not stem from `base`, contains the edit from `base` to `edited`."""
    edit, present = difference(base, edited), lines(other)
    return not edit.is_empty and edit.added <= present and edit.removed.isdisjoint(present)


def undoes_edit(base: bytes, edited: bytes, before: bytes, now: bytes) -> bool:
    """Whether the step from `before` to `now` undoes the edit from `base` to `edited`, and does no more."""
    undoing = difference(edited, base)
    return not undoing.is_empty and difference(before, now) == undoing
