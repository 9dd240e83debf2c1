"""What OpenCode would read once a draft is written."""

import os
from collections.abc import Callable
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.permissions.definitions import Definition, definitions_in
from ocrew_sync.permissions.source_file import Kind, Source, parse
from ocrew_sync.permissions.sources import Reader
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import Folder, OutsideProject

OUTSIDE = ("../", "/")


class Parsed:
    """A file with its definitions on each major version. Equal files share one object, which hashes fast."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.definitions = definitions_in(source)


def parse_source(path: str, kind: Kind, name: str, is_own: bool, data: bytes) -> Parsed:
    return Parsed(parse(Source(Path(path), kind, name, is_own, decode(data))))


class DraftReader(Reader):
    """Paths lead from the project, so that projects with the same files can share one evaluation.

    A folder is read with the person's own configuration. A commit is read alone.
    """

    def __init__(self, draft: Draft, root: Path, parser: Callable[[str, Kind, str, bool, bytes], Parsed]):
        self.draft, self.parser = draft, parser
        self.is_personal = isinstance(draft.files, Folder)
        folders = [os.path.join(folder, "") for folder in (root, *root.parents)]
        depth = len(root.parts) - len((repository_top(root) or root).parts)
        self.inside = ["../" * steps for steps in range(depth + 1)]
        self.above = folders[depth + 1 :]
        self.parsed: dict[str, Parsed | None] = {}
        self.listed: dict[str, list[str]] = {}

    def definitions(self, major: int) -> list[Definition]:
        found: list[Definition] = []
        for source in self.in_order(major, self.inside, self.above, self.is_personal):
            # A configuration in an environment variable comes from no file.
            parsed = self.parsed.get(str(source.path)) or Parsed(source)
            found += parsed.definitions[major]
        return found

    def has_folder(self, folder: str) -> bool:
        return not folder.startswith("/") or os.path.isdir(folder)

    def source(self, path: str, kind: Kind, name: str) -> Source | None:
        if path not in self.parsed:
            self.parsed[path] = self.read(path, kind, name)
        parsed = self.parsed[path]
        return parsed.source if parsed else None

    def read(self, path: str, kind: Kind, name: str) -> Parsed | None:
        try:
            is_own = self.is_own(path)
            if is_own:
                data = self.draft.read(self.draft.path_in_changes(path))
            else:
                data = self.draft.files.look(path)
        except OcrewError as error:
            return Parsed(Source(Path(path), kind, name, False, error=error))
        except OSError as error:
            return Parsed(Source(Path(path), kind, name, False, error=OcrewError(str(error.strerror))))
        return None if data is None else self.parser(path, kind, name, is_own, data)

    def is_own(self, path: str) -> bool:
        try:
            return not path.startswith(OUTSIDE) and bool(self.draft.files.resolve(path))
        except OutsideProject:
            return False

    def markdown_files(self, folder: str) -> list[str]:
        if folder not in self.listed:
            paths = {folder + name for name in self.draft.files.look_for_markdown(folder)}
            if not folder.startswith(OUTSIDE):
                paths.update(path for path in self.draft.changes if path.startswith(folder))
            self.listed[folder] = sorted(path for path in paths if path.endswith(".md"))
        return self.listed[folder]
