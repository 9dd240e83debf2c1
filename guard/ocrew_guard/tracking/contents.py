"""Comparing versions of a file by what they say."""

from __future__ import annotations

import re
from typing import NamedTuple

WORD = re.compile(rb"\w+")
# What formatters and linters write of their own accord.
THEIR_WORDS = frozenset({b"const", b"let", b"type", b"import", b"from", b"none", b"is", b"not", b"f", b"r"})


class Difference(NamedTuple):
    added: set[bytes]
    removed: set[bytes]

    def is_part_of(self, other: Difference) -> bool:
        return self.added <= other.added and self.removed <= other.removed

    def overlaps(self, other: Difference) -> bool:
        return bool(self.added & other.added or self.removed & other.removed)


def lines(content: bytes) -> set[bytes]:
    """A binary file counts as one line."""
    if b"\0" in content:
        return {content}
    return {line.strip() for line in content.splitlines()} - {b""}


def difference(base: bytes, version: bytes) -> Difference:
    old, new = lines(base), lines(version)
    return Difference(added=new - old, removed=old - new)


def keeps_edit(base: bytes, edited: bytes, now: bytes) -> bool:
    """Whether what somebody changed from `base` to `edited` is still there."""
    edit = difference(base, edited)
    if not (edit.added or edit.removed):  # they reordered lines, or changed only blanks
        return edited in now and now != base
    return edit.is_part_of(difference(base, now))


def is_applied(base: bytes, edited: bytes, other: bytes) -> bool:
    """Whether `other`, which need not stem from `base`, shows the edit from `base` to `edited`."""
    edit, present = difference(base, edited), lines(other)
    return bool(edit.added or edit.removed) and edit.added <= present and not edit.removed & present


def takes_edit_back(base: bytes, edited: bytes, before: bytes, now: bytes) -> bool:
    """Whether the step from `before` to `now` undoes the edit from `base` to `edited`, and does no more."""
    undoing = difference(edited, base)
    return bool(undoing.added or undoing.removed) and difference(before, now) == undoing


def is_reformatted(old: bytes, new: bytes) -> bool:
    """A formatter brings no new words, and a person who types nearly always does."""
    return set(WORD.findall(new.lower())) <= set(WORD.findall(old.lower())) | THEIR_WORDS
