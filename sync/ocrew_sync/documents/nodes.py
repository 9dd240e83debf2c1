"""A parsed YAML or JSON text: its values, and where in the text each of them stands."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ocrew_sync.core.errors import OcrewError

MAX_DEPTH = 64
MAX_VALUES = 50_000
MERGE_KEY = "<<"

# The keys that lead from the top of a document to a value.
KeyPath = tuple[str, ...]


class Node:
    """A value, and the offsets of its text. `flow` says that a collection is written in brackets.

    A map or list also has `entries`, unless it is an alias.
    """

    __slots__ = ("alias_of", "anchor", "end", "entries", "flow", "keyed", "start", "value")

    def __init__(self, value: Any, start: int, end: int, flow: bool = False) -> None:
        self.value = value
        self.start = start
        self.end = end
        self.flow = flow
        self.entries: list[Entry] = []
        self.keyed: dict[str, Entry] | None = None
        self.anchor: str | None = None
        self.alias_of: Node | None = None

    def entry(self, key: str | int) -> "Entry | None":
        """The entry that gives `key` its value, through aliases and `<<`."""
        entries = (self.alias_of or self).entries
        if isinstance(key, int):
            return entries[key] if key < len(entries) else None
        if self.keyed is None:
            self.keyed = {entry.key: entry for entry in entries}
        if key in self.keyed:
            return self.keyed[key]
        for entry in entries:
            if entry.key == MERGE_KEY:
                for source in merge_sources(entry.node):
                    if found := source.entry(key):
                        return found
        return None


class Entry:
    """A member of a map or list. In a list, `key` is empty and `key_end` equals `start`."""

    __slots__ = ("key", "key_end", "node", "start")

    def __init__(self, key: str, start: int, key_end: int, node: Node) -> None:
        self.key = key
        self.start = start
        self.key_end = key_end
        self.node = node


class Document(NamedTuple):
    text: str
    root: Node
    syntax: Literal["yaml", "json"]
    file: str
    first_line: int = 1

    @property
    def value(self) -> Any:
        return self.root.value

    @property
    def is_header(self) -> bool:
        """The header of a Markdown file starts below its opening line."""
        return self.first_line > 1

    def line_at(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", 0, offset)

    def find(self, path: Sequence[str | int]) -> Entry | None:
        node, entry = self.root, None
        for key in path:
            if (entry := node.entry(key)) is None:
                return None
            node = entry.node
        return entry

    def line_of(self, *path: str | int) -> int:
        """The line of the entry at `path`, or of the nearest parent that exists."""
        for length in range(len(path), 0, -1):
            if entry := self.find(path[:length]):
                return self.line_at(entry.start)
        return self.first_line

    def source_of(self, node: Node) -> str:
        return self.text[node.start : node.end]

    def error(self, cause: str, *path: str | int) -> OcrewError:
        return OcrewError(cause, self.file, self.line_of(*path))


class ParseError(OcrewError):
    def __init__(
        self,
        cause: str,
        file: str,
        line: int,
        kind: Literal["syntax", "duplicate", "limit"] = "syntax",
    ) -> None:
        super().__init__(cause, file, line)
        self.kind = kind


def merge_sources(node: Node) -> list[Node]:
    """The maps that a `<<` key names: one, or a list of them."""
    if isinstance(node.value, list):
        return [entry.node for entry in (node.alias_of or node).entries]
    return [node]


def same(left: Any, right: Any) -> bool:
    """Equality in which the order of keys counts, and `1` is not `True`."""
    if left != right:
        return left is right  # NaN differs even from itself
    return left is right or type(left) is str or repr(left) == repr(right)


def limit_passed(depth: int, values: int) -> str | None:
    if depth > MAX_DEPTH:
        return f"nested deeper than the limit of {MAX_DEPTH} levels"
    if values > MAX_VALUES:
        return f"more than the limit of {MAX_VALUES:,} values, with aliases expanded"
    return None


def value_at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_value(value: Any, path: Sequence[str], new: Any) -> Any:
    """A copy with `new` at `path`. Parsed values are shared, so they are never changed in place."""
    if not path:
        return new
    parent = value if isinstance(value, dict) else {}
    return {**parent, path[0]: with_value(parent.get(path[0]), path[1:], new)}


def without_key(value: Any, path: Sequence[str]) -> Any:
    """A copy that lacks the key at `path`."""
    parent = value_at(value, path[:-1])
    if not isinstance(parent, dict):
        return value
    return with_value(value, path[:-1], {key: item for key, item in parent.items() if key != path[-1]})
