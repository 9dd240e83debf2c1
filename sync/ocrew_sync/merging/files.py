"""Merge one file in the way that its kind needs."""

import re
from contextlib import suppress
from functools import lru_cache

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import has_keys, parse_file
from ocrew_sync.documents.formatting import is_same_prose
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.nodes import Document, KeyPath, same
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.merging.documents import merge_documents
from ocrew_sync.merging.lines import merge_lines
from ocrew_sync.merging.result import Conflict, Merged, Side

PUNCTUATION = re.compile("[\"',]")


@lru_cache(maxsize=256)
def merge_file(
    file: str,
    base: str,
    mine: str,
    theirs: str,
    unsettled: tuple[KeyPath, ...] = (),
    prefer: Side | None = None,
) -> Merged:
    try:
        return _merge(file, base, mine, theirs, unsettled, prefer)
    except OcrewError as error:
        if prefer == "template":
            return Merged(theirs, theirs)
        # The old base is kept even if the owner chose their side, so that the update arrives once the file
        # parses again.
        waiting = "an update waits until it is mended"
        conflict = Conflict(file, error.line or 1, "unreadable", error.cause, waiting)
        return Merged(mine, base, (conflict,), unsettled=unsettled)


def is_only_reformatted(file: str, base: str, mine: str) -> bool:
    """Whether the two texts have the same data, comments and words."""
    if base == mine:
        return True
    with suppress(OcrewError):
        old, own = parse_file(file, base), parse_file(file, mine)
        if old is None or own is None:
            return file.endswith(".md") and is_same_prose(base, mine)
        old_words, own_words = PUNCTUATION.sub("", base), PUNCTUATION.sub("", mine)
        return same(old.value, own.value) and is_same_prose(old_words, own_words)
    return False


def _merge(
    file: str, base: str, mine: str, theirs: str, unsettled: tuple[KeyPath, ...], prefer: Side | None
) -> Merged:
    if "\0" in mine:
        raise OcrewError("the file is not UTF-8 text")
    if not has_keys(file, theirs):
        return merge_lines(file, base, mine, theirs, prefer)
    old = parse_file(file, base) if has_keys(file, base) else None
    new = parse_file(file, theirs)
    assert new
    if file.endswith((".yml", ".yaml")) and (by_line := _merge_yaml_lines(file, base, mine, new)):
        return by_line
    own = parse_file(file, mine)
    if own is None:
        raise OcrewError("the file must start with a --- line, or OpenCode ignores its rules")
    data = merge_documents(old or parse_yaml("", file), own, new, unsettled, prefer)
    if file.endswith(".md"):
        return _with_merged_body(data, file, base, mine, theirs, prefer)
    return data


def _with_merged_body(
    header: Merged, file: str, base: str, mine: str, theirs: str, prefer: Side | None
) -> Merged:
    old_parts, own_parts, new_parts = map(split_frontmatter, (base, mine, theirs))
    assert own_parts and new_parts
    # The body starts below the header and the two lines around it.
    body_line = header.text.count("\n") + 3
    old_body = old_parts.body if old_parts else base
    body = merge_lines(file, old_body, own_parts.body, new_parts.body, prefer, body_line)
    closing = own_parts.closing
    if body.text and not closing.endswith("\n"):
        closing += "\n"
    return header._replace(
        text=str(own_parts._replace(header=header.text, closing=closing, body=body.text)),
        base=str(new_parts._replace(header=header.base, body=body.base)),
        conflicts=header.conflicts + body.conflicts,
    )


def _merge_yaml_lines(file: str, base: str, mine: str, theirs: Document) -> Merged | None:
    """Try a merge by line first, because a workflow's steps are a list, with no keys to merge by.

    Returns None if the file has to be merged by key.
    """
    by_line = merge_lines(file, base, mine, theirs.text, None)
    has_no_edits = is_only_reformatted(file, base, mine)
    with suppress(OcrewError):
        merged = None if by_line.conflicts else parse_file(file, by_line.text)
        # After a formatter has changed the indents, the merged lines may parse to something else.
        if merged and (not has_no_edits or same(merged.value, theirs.value)):
            return by_line
    return Merged(theirs.text, theirs.text) if has_no_edits else None
