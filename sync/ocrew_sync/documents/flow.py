"""Edits to collections in brackets: all of JSON, and YAML's flow style."""

import re
from typing import Any, NamedTuple

from ocrew_sync.documents.members import (
    can_edit_inside,
    entry_with,
    indent_at,
    keyed_entries,
    members,
    moved_text,
)
from ocrew_sync.documents.nodes import Document, Entry, KeyPath, Node, same
from ocrew_sync.documents.spelling import json_text, yaml_text

COMMENTS = {"json": r"//[^\n]*|/\*[\s\S]*?\*/", "yaml": r"\#[^\n]*"}


class Member(NamedTuple):
    """One member's text, cut so that it can move with its comments and gain or lose its comma."""

    lead: str  # the space and comments before it
    body: str
    before_comma: str = ""
    remark: str = ""  # a comment at the end of its line


class Pieces(NamedTuple):
    """A collection's text. JSON may repeat a key, so a key can have several members."""

    opening: str
    first_lead: str
    members: dict[str, list[Member]]
    has_trailing_comma: bool
    closing: str


class FlowEditor:
    """`template` is the template's version of the file, whose spelling new keys and values take."""

    def __init__(self, document: Document, template: Document | None) -> None:
        self.text, self.root = document.text, document.root
        self.is_json = document.syntax == "json"
        self.template = template
        self.comment = re.compile(COMMENTS[document.syntax])
        comment = f"(?>{self.comment.pattern})"
        up_to_comma = rf"(?P<before_comma>(?:\s|{comment})*+),"
        remark = rf"(?P<remark>(?:[ \t]*{comment})*[ \t]*(?=\n))"
        self.after_value = re.compile(f"(?:{up_to_comma})?{remark}?")
        self.indent_step = "  "
        if self.root.entries:
            self.indent_step = indent_at(self.text, self.root.entries[0].start) or "  "

    def edit_root(self, value: Any) -> str:
        text, root = self.text, self.root
        edited = self.edit(root, value, ())
        if root.start == root.end:
            # The file was empty, or had only comments.
            edited += "\n"
            if text and not text.endswith("\n"):
                edited = "\n" + edited
        return text[: root.start] + edited + text[root.end :]

    def edit(self, node: Node, value: Any, path: KeyPath) -> str:
        """The new text for the span of `node`."""
        if same(node.value, value):
            return self.text[node.start : node.end]
        if can_edit_inside(node, value):
            return self.rearrange(node, value, path)
        anchor = f"&{node.anchor} " if node.anchor else ""
        indent = indent_at(self.text, node.start)
        new = anchor + self.spell(value, indent, path, quote=self.text[node.start : node.start + 1])
        comments = self.comments_inside(node)
        if comments and not node.entries and type(node.value) is type(value):
            # An empty collection keeps its comments, right after the opening bracket.
            inside = self.text[node.start + 1 : node.end - 1]
            return new[0] + inside.rstrip() + "\n" + new[1:].removeprefix("\n")
        # When a collection is replaced by a value of another kind, its comments go before the new value.
        return "".join(f"{comment}\n{indent}{self.indent_step}" for comment in comments) + new

    def comments_in(self, entry: Entry) -> list[str]:
        """The comments after a member's key and inside its value, which stay when the member goes."""
        after_key = self.text[entry.key_end : entry.node.start]
        return self.comment.findall(after_key) + self.comments_inside(entry.node)

    def comments_inside(self, node: Node) -> list[str]:
        if not node.flow:
            return []
        found, position = [], node.start
        for child in node.entries:
            found += self.comment.findall(self.text[position : child.start]) + self.comments_in(child)
            position = child.node.end
        return found + self.comment.findall(self.text[position : node.end])

    def spell(self, value: Any, indent: str | None, path: KeyPath, quote: str = "") -> str:
        """A new value's text. Without an `indent` it takes one line."""
        if not self.is_json:
            return self.spell_yaml(value, indent or "", path, quote)
        if isinstance(value, dict) and value and indent is not None:
            inner = indent + self.indent_step
            lines = []
            for key, item in value.items():
                here = (*path, key)
                lines.append(f"\n{inner}{self.spell_key(here)}: {self.spell(item, inner, here)}")
            return "{" + ",".join(lines) + f"\n{indent}}}"
        # The template's spelling may hold escapes that keep OpenCode from expanding the text.
        if self.template and (entry := entry_with(self.template, path, value)):
            source = self.template.source_of(entry.node)
            if "\n" not in source or "\\u007b" in source:
                return source
        return json_text(value)

    def spell_yaml(self, value: Any, indent: str, path: KeyPath, quote: str) -> str:
        """The template's spelling can say more than the value does, as in `3.10`, `on` or `!Ref name`."""
        entry = entry_with(self.template, path, value)
        if self.template is None or entry is None or (entry.node.entries and not entry.node.flow):
            return yaml_text(value, quote)
        source = moved_text(self.template, entry.node.start, entry, indent)
        keeps_quotes = isinstance(value, str) and quote in ("'", '"') and not source.startswith("!")
        return yaml_text(value, quote) if keeps_quotes or not source else source

    def spell_key(self, path: KeyPath, quote: str = "") -> str:
        if not self.is_json:
            return yaml_text(path[-1], quote)
        if self.template and (entry := self.template.find(path)):
            return self.template.text[entry.start : entry.key_end]
        return json_text(path[-1])

    def rearrange(self, node: Node, value: Any, path: KeyPath) -> str:
        """The text of a collection, with the members and order of `value`."""
        wanted = members(value)
        pieces = self.cut(node, wanted, path)
        # A new member looks like the last one: on a line of its own or not, and with the same quotes.
        last = node.entries[-1]
        is_on_lines = "\n" in self.text[node.start + len(pieces.opening) : last.start]
        indent, new_lead = None, " "
        if is_on_lines:
            indent = indent_at(self.text, last.start)
            new_lead = f"\n{indent}"
        ordered: list[Member] = []
        for key, item in wanted.items():
            if key in pieces.members:
                ordered += pieces.members[key]
                continue
            body = self.spell(item, indent, (*path, key))
            if isinstance(value, dict):
                body = f"{self.spell_key((*path, key), self.text[last.start])}: {body}"
            ordered.append(Member(new_lead, body))

        comments = self.comments_of_removed(node, pieces, wanted)
        inside = _joined(ordered, pieces, indent or "")
        inside += "".join(f"\n{indent or ''}{comment}" for comment in comments)
        closing = pieces.closing
        ends_in_comment = comments or (ordered and self.comment.search(ordered[-1].remark))
        if ends_in_comment and not closing.startswith("\n"):
            closing = f"\n{indent_at(self.text, node.start)} {closing.lstrip()}"
        return pieces.opening + inside + closing

    def cut(self, node: Node, wanted: dict[str, Any], path: KeyPath) -> Pieces:
        """Cut a collection's text into pieces, in which each `wanted` member already has its new value."""
        text = self.text
        # An anchor can stand before the bracket.
        opening_end = text.index("{" if isinstance(node.value, dict) else "[", node.start) + 1
        position = opening_end
        found: dict[str, list[Member]] = {}
        keyed = keyed_entries(node)
        last_with_key = dict(keyed)
        for key, entry in keyed:
            body = text[entry.start : entry.node.end]
            if key in wanted and entry is last_with_key[key]:
                body = text[entry.start : entry.node.start] + self.edit(entry.node, wanted[key], (*path, key))
            after = self.after_value.match(text, entry.node.end)
            assert after
            lead = text[position : entry.start]
            member = Member(lead, body, after["before_comma"] or "", after["remark"] or "")
            found.setdefault(key, []).append(member)
            position, has_comma = after.end(), after["before_comma"] is not None
        first_lead = text[opening_end : node.entries[0].start]
        return Pieces(text[node.start : opening_end], first_lead, found, has_comma, text[position : node.end])

    def comments_of_removed(self, node: Node, pieces: Pieces, wanted: dict[str, Any]) -> list[str]:
        comments = []
        for key, entry in dict(keyed_entries(node)).items():
            if key not in wanted:
                for member in pieces.members[key]:
                    comments += self.comment.findall(f"{member.lead}\n{member.before_comma}\n{member.remark}")
                comments += self.comments_in(entry)
        return comments


def _joined(ordered: list[Member], pieces: Pieces, indent: str) -> str:
    parts: list[str] = []
    for index, member in enumerate(ordered):
        lead = member.lead
        if not lead.strip(" "):
            # On one line, the first member keeps the space after the bracket, and others follow a space.
            if index > 0:
                lead = lead or " "
            elif pieces.first_lead.strip(" "):
                lead = ""
            else:
                lead = pieces.first_lead
        follows_comment = index > 0 and ordered[index - 1].remark.strip()
        if follows_comment and not lead.startswith("\n"):
            lead = f"\n{indent}{lead.lstrip()}"
        comma = "," if pieces.has_trailing_comma or index < len(ordered) - 1 else ""
        parts += lead, member.body, member.before_comma, comma, member.remark
    return "".join(parts)
