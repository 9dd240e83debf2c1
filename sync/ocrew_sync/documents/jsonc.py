"""JSON with comments and trailing commas. A repeated key has its last value and its first place."""

import json
import re
from functools import lru_cache
from typing import Any

from ocrew_sync.documents.nodes import Document, Entry, Node, ParseError, limit_passed

# Space and comments, and then one token: a string, a word or number, any other character, or the end.
TOKEN = re.compile(
    r"""(?:\s++|//[^\n]*+|/\*.*?\*/)*+
        ("(?:[^"\\\n]++|\\.)*+" | [\w.+-]++ | . | \Z)""",
    re.VERBOSE | re.DOTALL,
)
CLOSERS = {"{": "}", "[": "]"}


@lru_cache(maxsize=64)
def parse_jsonc(text: str, file: str) -> Document:
    """The value of a file that has only comments is None."""
    parser = _Parser(text, file)
    root = parser.value(1) if parser.token else Node(None, len(text), len(text))
    if parser.token:
        raise parser.unexpected("the end of the file")
    return Document(text, root, "json", file)


def _scalar_value(token: str) -> Any:
    is_text = len(token) > 1 and token[0] == '"'
    if is_text and "\\" not in token and token.isprintable():
        return token[1:-1]
    if token.lstrip("-") in ("NaN", "Infinity"):
        raise ValueError("Python reads these, but JSON has no such numbers")
    return json.loads(token)


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = text, file
        self.tokens = TOKEN.finditer(text)
        self.values = 0
        self.advance()

    def advance(self) -> None:
        match = next(self.tokens)
        self.token = match[1]
        self.start, self.end = match.span(1)

    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    def unexpected(self, wanted: str) -> ParseError:
        found = repr(self.token[:40]) if self.token else "the end of the file"
        if "\0" in self.text or "\udcff" in self.text[:2]:
            return ParseError("the file is not UTF-8 text", self.file, 1)
        return ParseError(f"invalid JSON: expected {wanted}, found {found}", self.file, self.line())

    def value(self, depth: int) -> Node:
        self.values += 1
        if cause := limit_passed(depth, self.values):
            raise ParseError(cause, self.file, self.line(), "limit")
        return self.collection(depth) if self.token in CLOSERS else self.scalar("a value")

    def scalar(self, wanted: str) -> Node:
        try:
            node = Node(_scalar_value(self.token), self.start, self.end)
        except ValueError:
            raise self.unexpected(wanted) from None
        self.advance()
        return node

    def collection(self, depth: int) -> Node:
        closer = CLOSERS[self.token]
        node = Node({} if closer == "}" else [], self.start, self.end, flow=True)
        self.advance()
        while self.token != closer:
            if closer == "}":
                key = self.key()
                child = self.value(depth + 1)
                node.value[key.value] = child.value
                node.entries.append(Entry(key.value, key.start, key.end, child))
            else:
                child = self.value(depth + 1)
                node.value.append(child.value)
                node.entries.append(Entry("", child.start, child.start, child))
            if self.token == ",":
                self.advance()
            elif self.token != closer:
                raise self.unexpected(f"a comma or {closer}")
        node.end = self.end
        self.advance()
        return node

    def key(self) -> Node:
        if not self.token.startswith('"'):
            raise self.unexpected("a key in double quotes")
        key = self.scalar("a key in double quotes")
        if self.token != ":":
            raise self.unexpected("a colon")
        self.advance()
        return key
