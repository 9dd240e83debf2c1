"""Edits to YAML's indented maps and lists. A member moves with the comments above it."""

import re
from typing import Any

from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.comments import Comments
from ocrew_sync.documents.flow import FlowEditor
from ocrew_sync.documents.members import (
    can_edit_inside,
    indent_at,
    keyed_entries,
    line_end,
    line_start,
    members,
)
from ocrew_sync.documents.nodes import MERGE_KEY, Document, Entry, Node, ParseError, Path, same
from ocrew_sync.documents.spelling import yaml_text

FIRST_CONTENT = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)


class BlockEditor:
    """`before` and `after` are the template's comments; where they differ, the owner's file follows."""

    def __init__(self, document: Document, before: Comments, after: Comments, expand_merges: bool) -> None:
        self.document = document
        self.text = document.text if document.text.endswith("\n") else document.text + "\n"
        self.before, self.after = before, after
        self.expand_merges = expand_merges
        self.flow = FlowEditor(document, None)
        self.recommented = {
            path[:length]
            for path in before.keys() | after.keys()
            if before.get(path) != after.get(path)
            for length in range(len(path))
        }
        self.step = "  "
        for entry in document.root.entries:
            if _is_block_map(entry.node):
                self.step = indent_at(self.text, entry.node.entries[0].start) or self.step
                break

    def edit_root(self, value: Any) -> str:
        root, text = self.document.root, self.text
        if not root.entries:
            kept = text[: root.start] + text[root.end :] if self.document.text else ""
            return kept + "".join(self.new_member("", (key,), item) for key, item in value.items())
        # Comments above the first key are about the whole file, so they stay on top.
        start = line_start(text, root.start)
        edited = text[:start] + self.rearrange(root, value, (), start) + text[line_end(text, root.end) :]
        return edited if self.document.text.endswith("\n") else edited.removesuffix("\n")

    def rearrange(self, node: Node, value: Any, path: Path, position: int) -> str:
        text, wanted, is_map = self.text, members(value), isinstance(value, dict)
        # The text of each member that stays. The comments of one that goes pass to the next.
        held: dict[str, str] = {}
        orphans = ""
        for key, entry in keyed_entries(node):
            content = FIRST_CONTENT.search(text, position)
            if content is None:
                raise ParseError(
                    "two keys share a line", self.document.file, self.document.line_at(entry.start)
                )
            start, end = content.start(), line_end(text, entry.node.end)
            indent, here = content[0][:-1], (*path, key)
            lead = self.lead(text[position:start], here, indent)
            if key in wanted:
                own = self.member(entry, wanted[key], here, start, end) if is_map else text[start:end]
                held[key], orphans = orphans + lead + own, ""
            elif key == MERGE_KEY and not self.expand_merges:
                held[key], orphans = orphans + lead + text[start:end], ""
            else:
                orphans += lead + self.owners_comments(entry, here, indent)
            position = end

        pieces = []
        # A new key is quoted like the one above it.
        quote = text[node.entries[-1].start]
        for key, item in wanted.items():
            if key in held:
                pieces.append(held[key])
                quote = held[key].rstrip("\n").rpartition("\n")[2].lstrip()[:1]
            elif MERGE_KEY in held and key in node.value and same(node.value[key], item):
                pieces.append(held[MERGE_KEY])
                held[MERGE_KEY] = ""
            elif is_map:
                pieces.append(self.new_member(indent, (*path, key), item, quote if len(path) > 1 else ""))
            else:
                pieces.append(f"{indent}- {yaml_text(item)}\n")
        return held.get(MERGE_KEY, "") + "".join(pieces) + orphans

    def lead(self, lines: str, path: Path, indent: str) -> str:
        """The comments and blank lines above a key, with the template's comments brought up to date."""
        before, after = self.before.get(path, []), self.after.get(path, [])
        if before == after:
            return lines
        kept = [line for line in split_lines(lines) if line.strip() in after or line.strip() not in before]
        known = {line.strip() for line in kept}.union(before)
        return "".join(kept + [f"{indent}{line}\n" for line in after if line not in known])

    def member(self, entry: Entry, value: Any, path: Path, start: int, end: int) -> str:
        text, node = self.text, entry.node
        if same(node.value, value) and not (path in self.recommented and _is_block_map(node)):
            return text[start:end]
        is_block = bool(node.entries) and not node.flow
        if is_block and value and can_edit_inside(node, value):
            inside = line_end(text, entry.key_end)
            return text[start:inside] + self.rearrange(node, value, path, inside)
        key = text[start : entry.key_end] + text[entry.key_end : node.start].partition(":")[0] + ":"
        indent = indent_at(text, entry.start)
        if is_block:
            return f"{self.owners_comments(entry, path, indent)}{key}{self.spell(indent, path, value)}"
        if can_edit_inside(node, value) or not _takes_lines(value):
            gap = " " if node.start == node.end else ""
            return text[start : node.start] + gap + self.flow.edit(node, value, path) + text[node.end : end]
        anchor = f" &{node.anchor}" if node.anchor else ""
        return key + anchor + text[node.end : end - 1] + self.spell(indent, path, value)

    def owners_comments(self, entry: Entry, path: Path, indent: str) -> str:
        """What a person wrote inside a member that is going away."""
        text, node = self.text, entry.node
        found: list[str] = []
        if node.entries and not node.flow:
            position = entry.key_end
            for child in node.entries:
                here = (*path, child.key)
                between = re.findall(r"#.*", text[position : child.start])
                found += (f"{indent}{line}\n" for line in between if line not in self.before.get(here, ()))
                found.append(self.owners_comments(child, here, indent))
                position = line_end(text, child.node.end)
        else:
            remark = text[node.end : line_end(text, node.end)].strip()
            found += (f"{indent}{line}\n" for line in [*self.flow.comments_in(entry), remark] if line)
        return "".join(found)

    def new_member(self, indent: str, path: Path, value: Any, quote: str = "") -> str:
        lead = "".join(f"{indent}{line}\n" for line in self.after.get(path, ()))
        return f"{lead}{indent}{yaml_text(path[-1], quote)}:{self.spell(indent, path, value)}"

    def spell(self, indent: str, path: Path, value: Any) -> str:
        """What follows a key's colon, to the end of its last line."""
        if not _takes_lines(value):
            return f" {yaml_text(value)}\n"
        inner = indent + self.step
        if isinstance(value, list):
            return "\n" + "".join(f"{inner}- {yaml_text(item)}\n" for item in value)
        return "\n" + "".join(self.new_member(inner, (*path, key), item) for key, item in value.items())


def _is_block_map(node: Node) -> bool:
    return bool(node.entries) and not node.flow and isinstance(node.value, dict)


def _takes_lines(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict) and bool(value)
