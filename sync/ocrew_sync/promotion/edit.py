"""One difference between a project and its template."""

from typing import Any, NamedTuple


class Addition(NamedTuple):
    """An entry for one of the house file's lists."""

    answer: str
    entry: dict[str, Any]


class Edit(NamedTuple):
    """A hand edit, in all agents that have it. It can be lifted if it has `additions`."""

    agents: tuple[str, ...]
    file: str
    line: int
    summary: str
    additions: tuple[Addition, ...] = ()
    obstacle: str | None = None

    def blocked(self, obstacle: str) -> "Edit":
        return self._replace(additions=(), obstacle=obstacle)
