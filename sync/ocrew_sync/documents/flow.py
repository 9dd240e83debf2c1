"""Edits to collections in brackets: all of JSON, and YAML's flow style."""

import re
from typing import Any, NamedTuple

from ocrew_sync.documents.members import can_edit_inside, indent_at, keyed_entries, members
from ocrew_sync.documents.nodes import Document, Entry, Node, same
from ocrew_sync.documents.spelling import json_text, yaml_text

COMMENTS = {"json": r"//[^\n]*|/\*[\s\S]*?\*/", "yaml": r"\#[^\n]*"}


class Member(NamedTuple):
    """One member's text, cut so that it can move with its comments and gain or lose its comma."""

    lead: str
    body: str
    before_comma: str = ""
    remark: str = ""


class FlowEditor:
    def __init__(self, document: Document, donor: Document | None) -> None:
        self.text, self.root = document.text, document.root
        self.is_json = document.syntax == "json"
        self.donor = donor
        self.comment = re.compile(COMMENTS[document.syntax])
        comment = f"(?:{self.comment.pattern})"
        self.after_value = re.compile(
            rf"(?:(?P<gap>(?:\s|(?>{comment}))*+),)?(?P<remark>(?:[ \t]*(?>{comment}))*[ \t]*(?=\n))?"
        )
        entries = document.root.entries
        self.step = (indent_at(self.text, entries[0].start) if entries else "") or "  "

    def edit_root(self, value: Any) -> str:
        text, root = self.text, self.root
        edited = self.edit(root, value, ())
        if root.start == root.end:
            # The file was empty, or had only comments.
            edited += "\n"
            if text and not text.endswith("\n"):
                edited = "\n" + edited
        return text[: root.start] + edited + text[root.end :]

    def edit(self, node: Node, value: Any, path: tuple[str, ...]) -> str:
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
            inside = self.text[node.start + 1 : node.end - 1]
            return new[0] + inside.rstrip() + "\n" + new[1:].removeprefix("\n")
        # A collection gives way to a value of another kind, and its comments stay before that.
        return "".join(f"{comment}\n{indent}{self.step}" for comment in comments) + new

    def comments_in(self, entry: Entry) -> list[str]:
        """The comments after a member's key and inside its value, which stay when the member goes."""
        return self.comment.findall(self.text[entry.key_end : entry.node.start]) + self.comments_inside(
            entry.node
        )

    def comments_inside(self, node: Node) -> list[str]:
        if not node.flow:
            return []
        found, position = [], node.start
        for child in node.entries:
            found += self.comment.findall(self.text[position : child.start]) + self.comments_in(child)
            position = child.node.end
        return found + self.comment.findall(self.text[position : node.end])

    def spell(self, value: Any, indent: str | None, path: tuple[str, ...], quote: str = "") -> str:
        if not self.is_json:
            return yaml_text(value, quote)
        if isinstance(value, dict) and value and indent is not None:
            inner = indent + self.step
            lines = (
                f"\n{inner}{self.spell_key((*path, key))}: {self.spell(item, inner, (*path, key))}"
                for key, item in value.items()
            )
            return "{" + ",".join(lines) + f"\n{indent}}}"
        # The template's spelling may hold escapes that keep OpenCode from expanding the text.
        if self.donor and (entry := self.donor.find(path)) and same(entry.node.value, value):
            source = self.donor.source_of(entry.node)
            if "\n" not in source or "\\u007b" in source:
                return source
        return json_text(value)

    def spell_key(self, path: tuple[str, ...], quote: str = "") -> str:
        if not self.is_json:
            return yaml_text(path[-1], quote)
        entry = self.donor.find(path) if self.donor else None
        return self.donor.text[entry.start : entry.key_end] if self.donor and entry else json_text(path[-1])

    def rearrange(self, node: Node, value: Any, path: tuple[str, ...]) -> str:
        text, wanted = self.text, members(value)
        # An anchor can stand before the bracket.
        opening_end = text.index("{" if isinstance(node.value, dict) else "[", node.start) + 1
        position = opening_end
        held: dict[str, list[Member]] = {}
        keyed = keyed_entries(node)
        last_of = dict(keyed)
        for key, entry in keyed:
            body = text[entry.start : entry.node.end]
            if key in wanted and entry is last_of[key]:
                body = text[entry.start : entry.node.start] + self.edit(entry.node, wanted[key], (*path, key))
            after = self.after_value.match(text, entry.node.end)
            assert after
            member = Member(text[position : entry.start], body, after["gap"] or "", after["remark"] or "")
            held.setdefault(key, []).append(member)
            position, trailing_comma = after.end(), after["gap"] is not None

        model = node.entries[-1]
        on_lines = "\n" in text[opening_end : model.start]
        indent = indent_at(text, model.start) if on_lines else None
        result: list[Member] = []
        for key, item in wanted.items():
            if key not in held:
                body = self.spell(item, indent, (*path, key))
                if isinstance(value, dict):
                    body = f"{self.spell_key((*path, key), text[model.start])}: {body}"
                held[key] = [Member(" " if indent is None else f"\n{indent}", body)]
            result += held.pop(key)

        first_lead = text[opening_end : node.entries[0].start]
        pieces = [text[node.start : opening_end]]
        for index, member in enumerate(result):
            lead = member.lead
            if not lead.strip(" "):
                # On one line, the first member keeps the space after the bracket, and others follow a space.
                if index > 0:
                    lead = lead or " "
                elif first_lead.strip(" "):
                    lead = ""
                else:
                    lead = first_lead
            if index and result[index - 1].remark.strip() and not lead.startswith("\n"):
                lead = f"\n{indent or ''}{lead.lstrip()}"
            comma = "," if trailing_comma or index < len(result) - 1 else ""
            pieces += lead, member.body, member.before_comma, comma, member.remark
        for key, removed in held.items():
            around = (f"{member.lead}\n{member.before_comma}\n{member.remark}\n" for member in removed)
            for comment in self.comment.findall("".join(around)) + self.comments_in(last_of[key]):
                pieces.append(f"\n{indent or ''}{comment}")
        closing = text[position : node.end]
        if self.comment.search(pieces[-1]) and pieces[1:] and not closing.startswith("\n"):
            closing = f"\n{indent_at(text, node.start)} {closing.lstrip()}"
        return "".join(pieces) + closing
