"""The files that OpenCode reads for a project, parsed, in the order in which it applies them."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_text
from ocrew_sync.permissions.memo import Memo
from ocrew_sync.permissions.source_file import Kind, Source, parse
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import markdown_names

# The major versions of OpenCode.
MAJORS = (1, 2)
CONFIG_NAMES = ("opencode.json", "opencode.jsonc")
AGENT_FOLDERS = ("agent", "agents")
MODE_FOLDERS = ("mode", "modes")
# An administrator's configuration for the whole machine, which outranks all others.
MANAGED_FOLDER = "/Library/Application Support/opencode/" if sys.platform == "darwin" else "/etc/opencode/"


class Sources(NamedTuple):
    root: Path
    top: Path
    by_major: dict[int, list[Source]]
    files: list[Source]
    memo: Memo
    personal: bool

    def whole_path(self, file: str) -> str:
        """The absolute path. A config from an environment variable is named `$VARIABLE`, and stays so."""
        return file if file.startswith("$") else os.path.join(self.root, file)


def uses_opencode(names: Collection[str]) -> bool:
    return ".opencode" in names or any(name in names for name in CONFIG_NAMES)


def read_sources(
    root: Path, personal: bool = False, texts: Mapping[Path, str] | None = None, memo: Memo | None = None
) -> Sources:
    """`personal` adds the person's global configuration. `texts` stand in for files, or add new ones.

    With a `memo`, the project's own files are named from its root, so that other projects can share them.
    """
    root = root.resolve()
    top = repository_top(root) or root
    by_real_path = {os.path.realpath(path): text for path, text in (texts or {}).items()}
    reader = _DiskReader(root, by_real_path, memo)
    folders = [os.path.join(folder, "") for folder in (root, *root.parents)]
    depth = len(root.relative_to(top).parts) + 1
    inside, above = folders[:depth], folders[depth:]
    by_major = {major: reader.in_order(major, inside, above, personal) for major in MAJORS}
    files = {source.path: source for major in MAJORS for source in by_major[major]}
    return Sources(root, top, by_major, list(files.values()), memo or Memo(), personal)


class Reader(ABC):
    """Knows where each major version looks. A folder is given as a prefix of paths, so it ends in a slash."""

    @abstractmethod
    def source(self, path: str, kind: Kind, name: str) -> Source | None:
        """None if there is no such file."""

    @abstractmethod
    def markdown_files(self, folder: str) -> list[str]: ...

    def has_folder(self, folder: str) -> bool:
        """False only if the folder is surely missing, which saves looking for each file in it."""
        return True

    def in_order(self, major: int, inside: list[str], above: list[str], personal: bool) -> list[Source]:
        """`inside` leads from the project up to the top of its repository, and `above` on from there."""
        if major == 1:
            return list(self.order_of_1(inside, personal))
        return list(self.order_of_2(inside + above if personal else inside, personal))

    def order_of_1(self, folders: list[str], personal: bool) -> Iterator[Source]:
        dot_folders = [f"{folder}.opencode/" for folder in folders]
        if personal:
            yield from self.configs(global_folder(), ("config.json", *CONFIG_NAMES))
            yield from self.config_named_by_variable()
        for folder in reversed(folders):
            yield from self.configs(folder)
        if personal:
            yield from self.agents(global_folder())
            dot_folders.append(os.path.expanduser("~/.opencode/"))
            if extra := _folder_named_by_variable():
                dot_folders.append(extra)
        for folder in dict.fromkeys(dot_folders):
            yield from self.configs_and_agents(folder)
        if personal:
            yield from _config_in_variable()
            if self.has_folder(MANAGED_FOLDER):
                yield from self.configs(MANAGED_FOLDER)
            yield from _permission_in_variable()

    def order_of_2(self, folders: list[str], personal: bool) -> Iterator[Source]:
        if personal:
            yield from self.configs_and_agents(_folder_named_by_variable() or global_folder())
            yield from self.config_named_by_variable()
        for folder in reversed(folders):
            yield from self.configs(folder)
        for folder in reversed(folders):
            yield from self.configs_and_agents(f"{folder}.opencode/")
        if personal:
            yield from _config_in_variable()
            yield from self.configs_and_agents(MANAGED_FOLDER)

    def config_named_by_variable(self) -> Iterator[Source]:
        path = os.environ.get("OPENCODE_CONFIG")
        if path and (source := self.source(os.path.abspath(path), "config", "")):
            yield source

    def configs_and_agents(self, folder: str) -> Iterator[Source]:
        if self.has_folder(folder):
            yield from self.configs(folder)
            yield from self.agents(folder)

    def configs(self, folder: str, names: tuple[str, ...] = CONFIG_NAMES) -> Iterator[Source]:
        for name in names:
            if source := self.source(folder + name, "config", ""):
                yield source

    def agents(self, folder: str) -> Iterator[Source]:
        for subfolder in (*AGENT_FOLDERS, *MODE_FOLDERS):
            base = f"{folder}{subfolder}/"
            kind: Kind = "agent" if subfolder in AGENT_FOLDERS else "mode"
            for path in self.markdown_files(base):
                name = path.removeprefix(base).removesuffix(".md")
                if kind == "mode" and "/" in name:
                    continue
                if source := self.source(path, kind, name):
                    yield source


def global_folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "opencode/")


def _folder_named_by_variable() -> str | None:
    folder = os.environ.get("OPENCODE_CONFIG_DIR")
    return os.path.join(os.path.abspath(folder), "") if folder else None


def _config_in_variable() -> Iterator[Source]:
    if text := os.environ.get("OPENCODE_CONFIG_CONTENT"):
        yield parse(Source(Path("$OPENCODE_CONFIG_CONTENT"), "config", "", False, text))


def _permission_in_variable() -> Iterator[Source]:
    if text := os.environ.get("OPENCODE_PERMISSION"):
        source = parse(Source(Path("$OPENCODE_PERMISSION"), "config", "", False, f'{{"permission": {text}}}'))
        if source.document:
            yield source


class _DiskReader(Reader):
    def __init__(self, root: Path, texts: dict[str, str], memo: Memo | None) -> None:
        self.prefix, self.texts, self.memo = os.path.join(root, ""), texts, memo
        self.sources: dict[str, Source | None] = {}
        self.listings: dict[str, list[str]] = {}

    def source(self, path: str, kind: Kind, name: str) -> Source | None:
        if path not in self.sources:
            exists = os.path.isfile(path) or path in self.texts
            self.sources[path] = self.read(path, kind, name) if exists else None
        return self.sources[path]

    def read(self, path: str, kind: Kind, name: str) -> Source:
        is_own = path.startswith(self.prefix)
        shown = path.removeprefix(self.prefix) if self.memo else path
        text = self.texts.get(os.path.realpath(path)) if self.texts else None
        try:
            if text is None:
                text = read_text(path)
        except OcrewError as error:
            return Source(Path(shown), kind, name, is_own, error=error)
        except OSError as error:
            return Source(Path(shown), kind, name, is_own, error=OcrewError(str(error.strerror), path))
        if self.memo:
            return self.memo.call(_parsed, shown, kind, name, is_own, text)
        return _parsed(shown, kind, name, is_own, text)

    def has_folder(self, folder: str) -> bool:
        return bool(self.texts) or os.path.isdir(folder)

    def markdown_files(self, folder: str) -> list[str]:
        if folder not in self.listings:
            added = [path for path in self.texts if path.endswith(".md") and path.startswith(folder)]
            on_disk = [folder + name for name in markdown_names(folder)]
            self.listings[folder] = sorted({*on_disk, *added})
        return self.listings[folder]


def _parsed(path: str, kind: Kind, name: str, is_own: bool, text: str) -> Source:
    return parse(Source(Path(path), kind, name, is_own, text))
