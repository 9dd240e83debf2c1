"""Configs and commands that OpenCode refuses, reads otherwise than meant, or never opens."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ocrew_sync.checks.catalog import Finding, Place, found
from ocrew_sync.checks.project import Project, sentence
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import Document, Entry, Node
from ocrew_sync.permissions.settings_schema import COMMAND_HEADER
from ocrew_sync.permissions.source_file import Source
from ocrew_sync.project.folder import markdown_names

FILE_REFERENCE = re.compile(r"^(?![ \t]*+//).*?\{file:([^}\n]{1,1000}+)\}", re.MULTILINE)
REFUSED = "OpenCode 1 does not start, and OpenCode 2 runs without this file."
# Names that people expect OpenCode to read.
UNREAD_FILES = (
    ".opencode/config.json",
    ".opencode/config.jsonc",
    ".opencode/settings.json",
    ".opencode/settings.jsonc",
    ".opencode/mcp.json",
    ".opencode/mcp.jsonc",
    "opencode.yml",
    "opencode.yaml",
    ".opencode/opencode.yml",
    ".opencode/opencode.yaml",
    ".opencode.json",
    ".opencode.jsonc",
    "opencode.config.json",
)
# Plugins keep files of their own under such names, so one of these keys must show that it is for OpenCode.
TELLING_KEYS = (
    "permission",
    "permissions",
    "agent",
    "mcp",
    "mcpServers",
    "provider",
    "instructions",
    "plugin",
)
COMMAND_FOLDERS = (".opencode/command", ".opencode/commands")


def check_config_files(project: Project) -> Iterator[Finding]:
    root, memo = project.sources.root, project.sources.memo
    for source in project.sources.files:
        if source.kind == "config" and not source.unreadable:
            yield from memo.call(_syntax_faults, source)
            yield from _missing_files(root, source)
    for name in UNREAD_FILES:
        if os.path.isfile(f"{root}/{name}"):
            yield from _unread_file(root, name)
    for folder in COMMAND_FOLDERS:
        for name in markdown_names(f"{root}/{folder}"):
            yield from _command_faults(root, f"{folder}/{name}")


def _syntax_faults(source: Source) -> list[Finding]:
    file, document = str(source.path), source.document
    if source.error:
        message = f"{sentence(source.error.cause)} {REFUSED}"
        return [found("invalid-json", Place(file, source.error.line), message, "Mend the JSON.")]
    assert document
    is_empty = document.root.start >= len(document.text)
    if not is_empty and not isinstance(document.value, dict):
        return [found("invalid-json", Place(file), f"The file holds no object. {REFUSED}", "Write `{...}`.")]
    return list(_repeated_keys(document, document.root)) if source.own else []


def _repeated_keys(document: Document, node: Node) -> Iterator[Finding]:
    first_entries: dict[str, Entry] = {}
    for entry in node.entries:
        first = first_entries.setdefault(entry.key, entry)
        if entry.key and first is not entry:
            yield found(
                "duplicate-key",
                Place(document.file, document.line_at(entry.start)),
                f"`{entry.key}` is also on line {document.line_at(first.start)}. "
                "OpenCode takes this value, at that place in the order.",
                "Keep one of them.",
                "note" if first.node.value == entry.node.value else "warning",
            )
        yield from _repeated_keys(document, entry.node)


def _missing_files(root: Path, source: Source) -> Iterator[Finding]:
    if not (source.own and source.value and source.document and "{file:" in source.text):
        return
    for reference in FILE_REFERENCE.finditer(source.text):
        name = reference[1]
        # A file outside the project is each person's own.
        if not name.startswith(("~", "/", "{env:")) and not os.path.exists(root / source.path.parent / name):
            yield found(
                "missing-file",
                Place(str(source.path), source.document.line_at(reference.start(1))),
                f"{name} does not exist. OpenCode 1 does not start, and OpenCode 2 reads empty text.",
                "Add the file or mend the path, which counts from this config's folder.",
            )


def _map_document(root: Path, name: str) -> Document | None:
    try:
        document = parse_file(name, read_text(root / name))
    except (OcrewError, OSError):
        return None
    return document if document and isinstance(document.value, dict) else None


def _unread_file(root: Path, name: str) -> Iterator[Finding]:
    document = _map_document(root, name)
    if document is None:
        return
    is_for_opencode = "opencode.ai/config" in str(document.value.get("$schema"))
    if is_for_opencode or any(key in document.value for key in TELLING_KEYS):
        message = "OpenCode does not read a config of this name, and runs without what it says."
        yield found("unread-file", Place(name), message, "Move its settings to opencode.json.")


def _command_faults(root: Path, name: str) -> Iterator[Finding]:
    document = _map_document(root, name)
    if document is None:
        return
    for problem in COMMAND_HEADER.problems(document.value, ()):
        place = Place(name, document.line_of(*problem.path))
        message = f"{sentence(problem.cause)} OpenCode 1 does not start."
        yield found("bad-value", place, message, "Give it such a value, or remove the key.")
