"""Which key a comment in YAML belongs to, so that the template's comments can be updated like its rules."""

from functools import lru_cache
from typing import Any

from ocrew_sync.documents.members import line_start
from ocrew_sync.documents.nodes import Document, Node, Path, value_at

Comments = dict[Path, list[str]]


@lru_cache(maxsize=128)
def comments_above(document: Document | None) -> Comments:
    """The comment lines directly above each key of the document's indented maps."""
    found: Comments = {}

    def visit(text: str, node: Node, path: Path) -> None:
        floor = 0
        for entry in node.entries if isinstance(node.value, dict) and not node.flow else ():
            end = line_start(text, entry.start)
            while end > floor and (line := text[line_start(text, end - 1) : end]).lstrip().startswith("#"):
                found.setdefault((*path, entry.key), []).insert(0, line.strip())
                end -= len(line)
            floor = entry.node.end
            if entry.node.entries:
                visit(text, entry.node, (*path, entry.key))

    if document is not None:
        visit(document.text, document.root, ())
    return found


def template_comments(
    mine: Document, value: Any, old: Document | None, new: Document | None
) -> tuple[Comments, Comments]:
    """Those of `old` and `new`. One whose key the owner deleted belongs to the key that it is now above."""
    before, after = dict(comments_above(old)), dict(comments_above(new))
    for path, lines in comments_above(old).items():
        if lines == after.get(path) or value_at(mine.value, path) is not None:
            continue
        for heir, own in comments_above(mine).items():
            if heir[:-1] == path[:-1] and set(lines) <= set(own):
                before[heir] = before.pop(path) + before.get(heir, [])
                if value_at(value, path) is None:
                    after[heir] = after.pop(path, []) + after.get(heir, [])
                break
    return before, after
