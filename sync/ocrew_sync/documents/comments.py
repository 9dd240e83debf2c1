"""Which key a comment in YAML belongs to, so that the template's comments can be updated like its rules."""

from functools import lru_cache
from typing import Any

from ocrew_sync.documents.members import line_start
from ocrew_sync.documents.nodes import Document, KeyPath, Node, value_at

Comments = dict[KeyPath, list[str]]


@lru_cache(maxsize=128)
def comments_above(document: Document | None) -> Comments:
    """The comment lines directly above each key of the document's indented maps."""
    found: Comments = {}
    if document is not None:
        _collect(document.text, document.root, (), found)
    return found


def _collect(text: str, node: Node, path: KeyPath, found: Comments) -> None:
    if node.flow or not isinstance(node.value, dict):
        return
    previous_end = 0
    for entry in node.entries:
        end = line_start(text, entry.start)
        while end > previous_end:
            line = text[line_start(text, end - 1) : end]
            if not line.lstrip().startswith("#"):
                break
            found.setdefault((*path, entry.key), []).insert(0, line.strip())
            end -= len(line)
        previous_end = entry.node.end
        if entry.node.entries:
            _collect(text, entry.node, (*path, entry.key), found)


def template_comments(
    mine: Document, value: Any, old: Document | None, new: Document | None
) -> tuple[Comments, Comments]:
    """The comments of the template's old and new version.

    If the owner deleted a comment's key, the comment belongs to the key that it now stands above.
    """
    before, after = dict(comments_above(old)), dict(comments_above(new))
    for path, lines in comments_above(old).items():
        if lines == after.get(path) or value_at(mine.value, path) is not None:
            continue
        if sibling := _sibling_below(mine, path, lines):
            before[sibling] = before.pop(path) + before.get(sibling, [])
            if value_at(value, path) is None:
                after[sibling] = after.pop(path, []) + after.get(sibling, [])
    return before, after


def _sibling_below(document: Document, path: KeyPath, comment: list[str]) -> KeyPath | None:
    """The key of the same map that has all these lines above it."""
    for other, lines in comments_above(document).items():
        if other[:-1] == path[:-1] and set(comment) <= set(lines):
            return other
    return None
