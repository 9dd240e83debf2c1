"""Edits to YAML's indented maps and lists. A member moves with the comments above it."""

import re
from typing import Any, NamedTuple

from ocrew_sync.core.text import split_lines
from ocrew_sync.documents.comments import Comments
from ocrew_sync.documents.flow import FlowEditor
from ocrew_sync.documents.members import (
    can_edit_inside,
    entry_with,
    indent_at,
    keyed_entries,
    line_end,
    line_start,
    members,
    moved_text,
)
from ocrew_sync.documents.nodes import MERGE_KEY, Document, Entry, KeyPath, Node, ParseError, same
from ocrew_sync.documents.spelling import yaml_text

FIRST_CONTENT = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)


class KeptMembers(NamedTuple):
    """`texts` has each kept member's lines by its key. `last_comments` have no member left below them."""

    texts: dict[str, str]
    last_comments: str
    indent: str


class BlockEditor:
    """`before` and `after` are the comments in the template's old and new version.

    A comment that differs between them is changed in the edited file too. With `expand_merges`, a `<<` line
    is replaced by the keys that it stands for. New values are spelt as in `template`, its new version.
    """

    def __init__(
        self,
        document: Document,
        template: Document | None,
        before: Comments,
        after: Comments,
        expand_merges: bool,
    ) -> None:
        self.document, self.template = document, template
        self.text = document.text if document.text.endswith("\n") else document.text + "\n"
        self.before, self.after = before, after
        self.expand_merges = expand_merges
        self.flow = FlowEditor(document, template)
        self.has_new_comments = _maps_with_new_comments(before, after)
        self.indent_step = _indent_step(document)

    def edit_root(self, value: Any) -> str:
        root, text = self.document.root, self.text
        if not root.entries:
            comments = ""
            if self.document.text:
                comments = text[: root.start] + text[root.end :]
            return comments + self.new_members("", (), value)
        # Comments above the first key are about the whole file, so they stay on top.
        start = line_start(text, root.start)
        edited = text[:start] + self.rearrange(root, value, (), start) + text[line_end(text, root.end) :]
        if not self.document.text.endswith("\n"):
            return edited.removesuffix("\n")
        return edited

    def rearrange(self, node: Node, value: Any, path: KeyPath, position: int) -> str:
        """The lines of a map or list that starts at `position`, with the members and order of `value`."""
        texts, last_comments, indent = self.kept_members(node, value, path, position)
        pieces = []
        last = node.entries[-1]
        # A new pattern is quoted like the member above it, or at the top like the last member.
        above = self.text[last.start : last.start + 1]
        for key, item in members(value).items():
            if key in texts:
                pieces.append(texts[key])
                above = texts[key]
            elif MERGE_KEY in texts and key in node.value and same(node.value[key], item):
                # The `<<` line supplies this key, and goes where the first such key belongs.
                pieces.append(texts[MERGE_KEY])
                texts[MERGE_KEY] = ""
            elif isinstance(value, dict):
                quote = _start_of_last_line(above) if len(path) > 1 else ""
                pieces.append(self.new_member(indent, (*path, key), item, quote))
            else:
                pieces.append(self.new_item(indent, (*path, key), item))
        return texts.get(MERGE_KEY, "") + "".join(pieces) + last_comments

    def kept_members(self, node: Node, value: Any, path: KeyPath, position: int) -> KeptMembers:
        text, wanted = self.text, members(value)
        texts: dict[str, str] = {}
        # The comments of a member that goes pass to the next one that stays.
        comments = ""
        for key, entry in keyed_entries(node):
            content = FIRST_CONTENT.search(text, position)
            if content is None:
                line = self.document.line_at(entry.start)
                raise ParseError("two keys share a line", self.document.file, line)
            start, end = content.start(), line_end(text, entry.node.end)
            indent, here = content[0][:-1], (*path, key)
            comments += self.lines_above(text[position:start], here, indent)
            if key in wanted and isinstance(value, dict):
                texts[key] = comments + self.edit_member(entry, wanted[key], here, start, end)
                comments = ""
            elif key in wanted or (key == MERGE_KEY and not self.expand_merges):
                texts[key] = comments + text[start:end]
                comments = ""
            else:
                comments += self.owners_comments(entry, here, indent)
            position = end
        return KeptMembers(texts, comments, indent)

    def lines_above(self, lines: str, path: KeyPath, indent: str) -> str:
        """The comments and blank lines above a key, with the template's comments brought up to date."""
        before, after = self.before.get(path, []), self.after.get(path, [])
        if before == after:
            return lines
        kept = []
        for line in split_lines(lines):
            is_withdrawn = line.strip() in before and line.strip() not in after
            if not is_withdrawn:
                kept.append(line)
        present = {line.strip() for line in kept}
        added = [comment for comment in after if comment not in present and comment not in before]
        return "".join(kept) + _indented(indent, added)

    def edit_member(self, entry: Entry, value: Any, path: KeyPath, start: int, end: int) -> str:
        """The new text for the lines from `start` to `end`, which hold one member of a map."""
        text, node = self.text, entry.node
        if same(node.value, value) and not (path in self.has_new_comments and _is_block_map(node)):
            return text[start:end]
        is_block = bool(node.entries) and not node.flow
        if is_block and value and can_edit_inside(node, value):
            inside = line_end(text, entry.key_end)
            return text[start:inside] + self.rearrange(node, value, path, inside)
        before_colon = text[entry.key_end : node.start].partition(":")[0]
        key = f"{text[start : entry.key_end]}{before_colon}:"
        indent = indent_at(text, entry.start)
        if is_block:
            return f"{self.owners_comments(entry, path, indent)}{key}{self.spell(indent, path, value)}"
        if can_edit_inside(node, value) or not _takes_lines(value):
            gap = " " if node.start == node.end else ""
            return text[start : node.start] + gap + self.flow.edit(node, value, path) + text[node.end : end]
        # The new value needs lines of its own below the key. An anchor and a comment stay beside the key.
        anchor = f" &{node.anchor}" if node.anchor else ""
        return key + anchor + text[node.end : end - 1] + self.spell(indent, path, value)

    def owners_comments(self, entry: Entry, path: KeyPath, indent: str) -> str:
        """The comments that a person wrote inside a member which is being removed, as whole lines."""
        text, node = self.text, entry.node
        if not node.entries or node.flow:
            comments = self.flow.comments_in(entry)
            if remark := text[node.end : line_end(text, node.end)].strip():
                comments.append(remark)
            return _indented(indent, comments)
        lines = ""
        position = entry.key_end
        for child in node.entries:
            here = (*path, child.key)
            for comment in re.findall(r"#.*", text[position : child.start]):
                if comment not in self.before.get(here, ()):
                    lines += f"{indent}{comment}\n"
            lines += self.owners_comments(child, here, indent)
            position = line_end(text, child.node.end)
        return lines

    def new_members(self, indent: str, path: KeyPath, value: dict[str, Any]) -> str:
        return "".join(self.new_member(indent, (*path, key), item) for key, item in value.items())

    def new_member(self, indent: str, path: KeyPath, value: Any, quote: str = "") -> str:
        comments = _indented(indent, self.after.get(path, []))
        return f"{comments}{indent}{yaml_text(path[-1], quote)}:{self.spell(indent, path, value)}"

    def new_item(self, indent: str, path: KeyPath, value: Any) -> str:
        entry = entry_with(self.template, path, value)
        if self.template and entry:
            dash = self.template.text[line_start(self.template.text, entry.start) : entry.start].lstrip()
            if dash.strip() == "-":
                return f"{indent}{dash}{moved_text(self.template, entry.start, entry, indent)}\n"
        return f"{indent}- {self.flow.spell(value, indent, path)}\n"

    def is_block_in_template(self, path: KeyPath, value: Any) -> bool:
        entry = entry_with(self.template, path, value)
        return entry is not None and bool(entry.node.entries) and not entry.node.flow

    def spell(self, indent: str, path: KeyPath, value: Any) -> str:
        """What follows a key's colon, to the end of its last line."""
        if not _takes_lines(value) and not self.is_block_in_template(path, value):
            return f" {self.flow.spell(value, indent, path)}\n"
        inner = indent + self.indent_step
        if isinstance(value, list):
            items = [self.new_item(inner, (*path, key), item) for key, item in members(value).items()]
            return "\n" + "".join(items)
        return "\n" + self.new_members(inner, path, value)


def _indented(indent: str, lines: list[str]) -> str:
    return "".join(f"{indent}{line}\n" for line in lines)


def _maps_with_new_comments(before: Comments, after: Comments) -> set[KeyPath]:
    """The paths of the maps that hold, at any depth, a key whose comment the template changed."""
    paths: set[KeyPath] = set()
    for path in before.keys() | after.keys():
        if before.get(path) != after.get(path):
            paths.update(path[:length] for length in range(len(path)))
    return paths


def _indent_step(document: Document) -> str:
    """What the file indents its first nested map by."""
    for entry in document.root.entries:
        if _is_block_map(entry.node):
            return indent_at(document.text, entry.node.entries[0].start) or "  "
    return "  "


def _start_of_last_line(text: str) -> str:
    return text.rstrip("\n").rpartition("\n")[2].lstrip()[:1]


def _is_block_map(node: Node) -> bool:
    return bool(node.entries) and not node.flow and isinstance(node.value, dict)


def _takes_lines(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict) and bool(value)
