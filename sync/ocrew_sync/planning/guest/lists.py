"""Add to a list in JSON, TOML or JavaScript, laid out as that file's formatter would have it."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_sync.documents.nodes import Document, Node, value_at, with_value
from ocrew_sync.documents.rewrite import rewrite

TOKEN = re.compile(r"""(?P<comment>(?:\#|//).*|/\*[\s\S]*?\*/)|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\w+|\S""")
INDENT = re.compile(r"^[ \t]+(?=[^\s*])", re.MULTILINE)
TAB_COLUMNS = 2


class Style(NamedTuple):
    """A list stays on one line for as long as that line fits in `width`."""

    width: int = 80
    quote: str = '"'
    trailing_comma: bool = False

    def quoted(self, item: str) -> str:
        if self.quote == "'" and "'" not in item:
            return f"'{item}'"
        return json.dumps(item)


def extended(text: str, opening: int, items: Sequence[str], style: Style) -> str:
    """`opening` is the position of the list's bracket."""
    tokens = _tokens_of_list(text, opening)
    last, closing = tokens[-2], tokens[-1].start()
    new = [style.quoted(item) for item in items]
    is_empty = last.start() == opening
    if not is_empty and "\n" in text[last.end() : closing]:
        return _with_more_lines(text, last, new)

    entries = [*_entries(text, tokens), *new]
    start, end = text[: opening + 1], text[closing:]
    one_line = ", ".join(entries)
    whole_line = start.rpartition("\n")[2] + one_line + end.partition("\n")[0]
    if len(whole_line.expandtabs(TAB_COLUMNS)) <= style.width:
        return start + one_line + end
    indent = _indent_at(text, opening)
    lines = ",".join(f"\n{indent}{indent_unit(text)}{entry}" for entry in entries)
    if style.trailing_comma:
        lines += ","
    return f"{start}{lines}\n{indent}{end}"


def _with_more_lines(text: str, last: re.Match[str], entries: list[str]) -> str:
    """For a list with an entry on each line. `last` is its last token, which a comment may follow."""
    line_end = text.index("\n", last.end())
    lines = ",".join(f"\n{_indent_at(text, last.start())}{entry}" for entry in entries)
    if last[0] == ",":
        return f"{text[:line_end]}{lines},{text[line_end:]}"
    return f"{text[: last.end()]},{text[last.end() : line_end]}{lines}{text[line_end:]}"


def with_json_items(
    document: Document, keys: Sequence[str], items: Sequence[str], style: Style
) -> str | None:
    """None if what is under these keys is no list."""
    held = value_at(document.value, keys)
    if not isinstance(document.value, dict) or not isinstance(held, list | None):
        return None
    held = held or []
    items = [item for item in items if item not in held]
    if not items:
        return document.text
    if document.syntax == "json":
        node, missing = document.root, list(keys)
        while missing and (entry := node.entry(missing[0])):
            node, missing = entry.node, missing[1:]
        if isinstance(node.value, list) and not missing:
            return extended(document.text, node.start, items, style)
        if node.entries and "\n" in document.text[node.start : node.entries[0].start]:
            return _with_new_list(document.text, node, missing, items, style)
    return rewrite(document, with_value(document.value, keys, [*held, *items])).text


def indent_unit(text: str) -> str:
    found = INDENT.search(text)
    if found is None:
        return "  "
    return found[0]


def _with_new_list(text: str, parent: Node, keys: Sequence[str], items: Sequence[str], style: Style) -> str:
    """The new key goes where sorting puts it, since some linters insist on that."""
    indent, unit = _indent_at(text, parent.entries[0].start), indent_unit(text)
    head, tail = f'"{keys[0]}": ', ""
    for depth, key in enumerate(keys[1:]):
        head += f'{{\n{indent}{unit * (depth + 1)}"{key}": '
        tail = f"\n{indent}{unit * depth}}}{tail}"
    later = [entry for entry in parent.entries if entry.key > keys[0]]
    if later:
        start, end = text[: later[0].start], f",\n{indent}{text[later[0].start :]}"
    else:
        at = parent.entries[-1].node.end
        start, end = f"{text[:at]},\n{indent}", text[at:]
    return extended(f"{start}{head}[]{tail}{end}", len(start + head), items, style)


def _tokens_of_list(text: str, opening: int) -> list[re.Match[str]]:
    """From bracket to bracket, without comments."""
    tokens, depth = [], 0
    for token in TOKEN.finditer(text, opening):
        if not token["comment"]:
            tokens.append(token)
        if token[0] == "[":
            depth += 1
        elif token[0] == "]":
            depth -= 1
        if depth == 0:
            break
    return tokens


def _entries(text: str, tokens: list[re.Match[str]]) -> list[str]:
    """The text of each of the list's entries."""
    entries = []
    start = tokens[0].end()
    depth = 0
    for token in tokens[1:]:
        if depth == 0 and token[0] in (",", "]"):
            entries.append(text[start : token.start()].strip())
            start = token.end()
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
    return [entry for entry in entries if entry]


def _indent_at(text: str, position: int) -> str:
    line = text[:position].rpartition("\n")[2]
    return line[: len(line) - len(line.lstrip())]
