"""The side that a person chose for conflicts."""

from typing import NamedTuple

from ocrew_sync.merging.result import Side


class Resolution(NamedTuple):
    """How conflicts are to be settled: in these files, or in all."""

    side: Side | None = None
    files: tuple[str, ...] = ()

    def side_for(self, *paths: str) -> Side | None:
        return self.side if not self.files or self.names(*paths) else None

    def names(self, *paths: str) -> bool:
        return any(is_name_for(file, path) for path in paths for file in self.files)


def is_name_for(typed: str, path: str) -> bool:
    """A person may type the end of a project's path, or the path with the project's folder before it."""
    return f"/{path}".endswith(f"/{typed}") or typed.endswith(f"/{path}")
