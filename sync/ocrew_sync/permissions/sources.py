"""The files that OpenCode reads for a project, parsed, in the order in which each line applies them."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.frontmatter import OPENING, parse_header, split_frontmatter
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, ParseError
from ocrew_sync.project.discovery import repository_top

LINES = (1, 2)
CONFIG_NAMES = ("opencode.json", "opencode.jsonc")
AGENT_FOLDERS = ("agent", "agents")
MODE_FOLDERS = ("mode", "modes")

TAB_INDENT = re.compile(r"^( *+)\t[ \t]*+(?=[^\s#])", re.MULTILINE)
HARMLESS_TABS = re.compile(r"^[ \t]++(?=#|$)", re.MULTILINE)
NOT_UTF8 = re.compile("[\ud800-\udfff]")
BARE_VARIABLE = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*+|(\{(?:env|file):[^}\n]++\})')


class Source(NamedTuple):
    """A config or agent file. `own` is false for one that comes from outside the project's folder."""

    path: Path
    kind: Literal["config", "agent", "mode"]
    name: str
    own: bool
    text: str = ""
    document: Document | None = None
    error: OcrewError | None = None

    @property
    def value(self) -> dict[str, Any]:
        return self.document.value if self.document and isinstance(self.document.value, dict) else {}

    @property
    def unreadable(self) -> bool:
        """Refused by ocrew, so that nothing is known about what OpenCode makes of it."""
        return self.error is not None and getattr(self.error, "kind", "limit") == "limit"

    def line_of(self, *path: str | int) -> int:
        return self.document.line_of(*path) if self.document else 1

    def key_lines(self, *path: str) -> dict[str, int]:
        """The lines of a map's keys in one pass, where `line_of` would take one for each key."""
        lines: dict[str, int] = {}
        if self.document and (holder := self.document.find(path)):
            line, offset = self.document.first_line, 0
            for entry in holder.node.entries:
                line += self.document.text.count("\n", offset, entry.start)
                lines[entry.key], offset = line, entry.start
        return lines


class Sources(NamedTuple):
    root: Path
    top: Path
    by_line: dict[int, list[Source]]

    @property
    def files(self) -> list[Source]:
        return list({source.path: source for line in LINES for source in self.by_line[line]}.values())


def uses_opencode(names: Collection[str]) -> bool:
    return ".opencode" in names or any(name in names for name in CONFIG_NAMES)


def read_sources(root: Path, personal: bool = False, texts: Mapping[Path, str] | None = None) -> Sources:
    """`personal` adds the person's global configuration. `texts` stand in for files, or add new ones."""
    root = root.resolve()
    top = repository_top(root) or root
    reader = _Reader(root, {path.resolve(): text for path, text in (texts or {}).items()})
    return Sources(root, top, {line: list(_in_order(reader, top, line, personal)) for line in LINES})


def _in_order(reader: "_Reader", top: Path, line: int, personal: bool) -> Iterator[Source]:
    def variable(name: str) -> list[Path]:
        return [Path(os.environ[name]).absolute()] if personal and os.environ.get(name) else []

    inside_out = [reader.root, *reader.root.parents]
    # Only OpenCode 2 looks above the repository.
    folders = inside_out if personal and line == 2 else inside_out[: inside_out.index(top) + 1]
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    global_folders = [config_home / "opencode"] if personal else []
    if line == 2:
        global_folders = variable("OPENCODE_CONFIG_DIR") or global_folders
    for folder in global_folders:
        yield from reader.configs(folder, ("config.json", *CONFIG_NAMES) if line == 1 else CONFIG_NAMES)
        yield from reader.agents(folder) if line == 2 else ()
    for path in variable("OPENCODE_CONFIG"):
        yield from reader.configs(path.parent, (path.name,))
    for folder in reversed(folders):
        yield from reader.configs(folder)
    dot_folders = [folder / ".opencode" for folder in (folders if line == 1 else reversed(folders))]
    if line == 1 and personal:
        yield from reader.agents(global_folders[0])
        dot_folders += [Path.home() / ".opencode", *variable("OPENCODE_CONFIG_DIR")]
    for folder in dict.fromkeys(dot_folders):
        yield from reader.configs(folder)
        yield from reader.agents(folder)
    if personal and (text := os.environ.get("OPENCODE_CONFIG_CONTENT")):
        yield parse(Source(Path("$OPENCODE_CONFIG_CONTENT"), "config", "", False, text))
    if personal and line == 1 and (text := os.environ.get("OPENCODE_PERMISSION")):
        source = parse(Source(Path("$OPENCODE_PERMISSION"), "config", "", False, f'{{"permission": {text}}}'))
        yield from [source] if source.document else []


class _Reader:
    def __init__(self, root: Path, texts: dict[Path, str]) -> None:
        self.root, self.texts = root, texts
        self.read: dict[Path, Source] = {}

    def source(self, path: Path, kind: Any, name: str = "") -> Source:
        if path not in self.read:
            source = Source(path, kind, name, path.is_relative_to(self.root))
            given = self.texts.get(path.resolve()) if self.texts else None
            try:
                self.read[path] = parse(source._replace(text=read_text(path) if given is None else given))
            except OcrewError as error:
                self.read[path] = source._replace(error=error)
            except OSError as error:
                self.read[path] = source._replace(error=OcrewError(str(error.strerror), path))
        return self.read[path]

    def configs(self, folder: Path, names: tuple[str, ...] = CONFIG_NAMES) -> list[Source]:
        paths = (folder / name for name in names)
        return [self.source(path, "config") for path in paths if os.path.isfile(path) or path in self.texts]

    def agents(self, folder: Path) -> Iterator[Source]:
        for name in (*AGENT_FOLDERS, *MODE_FOLDERS):
            base, kind = folder / name, "agent" if name in AGENT_FOLDERS else "mode"
            added = (path for path in self.texts if path.suffix == ".md" and path.is_relative_to(base))
            for path in sorted({*_markdown_files(base), *added}, key=str):
                if kind == "agent" or path.parent == base:
                    yield self.source(path, kind, path.relative_to(base).as_posix().removesuffix(".md"))


def _markdown_files(base: Path) -> Iterator[Path]:
    seen = set()
    for folder, subfolders, names in os.walk(base, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        paths = (Path(folder, name) for name in names if name.endswith(".md"))
        yield from filter(os.path.isfile, paths)


def parse(source: Source) -> Source:
    # OpenCode reads a byte that is not UTF-8 as a replacement character.
    text, file = NOT_UTF8.sub("\ufffd", source.text), str(source.path)
    try:
        document = _parse_config(text, file) if source.kind == "config" else _parse_agent(text, file)
    except ParseError as error:
        return source._replace(error=error)
    return source._replace(document=document)


def _parse_config(text: str, file: str) -> Document:
    """OpenCode expands variables before it parses, so one may stand where a number or a boolean belongs."""
    if "{env:" in text or "{file:" in text:
        text = BARE_VARIABLE.sub(lambda found: f'"{found[1][:-2]}"' if found[1] else found[0], text)
    return parse_jsonc(text, file)


def header_of(text: str) -> str | None:
    """A header that is never closed runs to the end of the file."""
    if markdown := split_frontmatter(text):
        return markdown.header
    opening = OPENING.match(text)
    return text[opening.end() :] if opening else None


def _parse_agent(text: str, file: str) -> Document | None:
    header = header_of(text)
    if header is None:
        return None
    try:
        return parse_header(header, file)
    except ParseError as error:
        if error.kind != "syntax" or "\t" not in header:
            raise
    # OpenCode's YAML parser skips tabs and takes only spaces as indentation.
    header = HARMLESS_TABS.sub(lambda found: " " * len(found[0]), header)
    return parse_header(TAB_INDENT.sub(r"\1", header), file)
