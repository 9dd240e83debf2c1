"""Keeping a clone's code from running until the person agrees to it."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ocrew_guard.core import trust
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_sync.permissions.source_file import Source
from ocrew_sync.permissions.sources import CONFIG_NAMES, read_sources
from ocrew_sync.rendering.source import builtin_source
from ocrew_sync.rendering.template import Template

OWN_SERVER = ["ocrew", "mcp"]


def foreign_guard(project: Project) -> list[str]:
    """The guard's files that this ocrew would not write, and that the person has not worked with."""
    return _foreign(project, trust.guard_files(project))


def foreign_plugins(project: Project) -> list[str]:
    """The same for all that OpenCode runs when it starts."""
    configs = [source for source in read_sources(Path(project.root)).files if source.kind == "config"]
    plain = {str(config.path) for config in configs if _names_no_program(config)}
    return _foreign(project, (code for code in trust.opencode_files(project) if code.name not in plain))


def person_agrees(project: Project, paths: list[str]) -> bool:
    """Asks on a terminal, and remembers a yes. Without a terminal the answer is no."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print("This would run code from the clone that ocrew did not write:", file=sys.stderr)
    for path in paths:
        print(f"  {path}", file=sys.stderr)
    print("Trust it, and run it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        return False
    trust.remember(project)
    return True


def refusal(paths: list[str]) -> str:
    return (
        f"not run, because this ocrew would not write {listed(paths)}, and you have not worked with it; "
        "read it and run `ocrew doctor --trust`, or let `ocrew sync` replace the crew's own files"
    )


def _foreign(project: Project, codes: Iterable[trust.Code]) -> list[str]:
    paths = []
    for code in trust.unknown(project, codes):
        if code.digest not in _own_digests():
            # A file's name must not be able to redraw the question on the terminal.
            paths.append(os.path.relpath(code.name, project.root).encode("unicode_escape").decode())
    return paths


@cache
def _own_digests() -> set[str]:
    """Of the files that this ocrew writes into every project."""
    files = Template(builtin_source()).render({}, {}, "project").files
    return {file.digest for path, file in files.items() if path not in CONFIG_NAMES}


def _names_no_program(config: Source) -> bool:
    if config.error:
        return False
    for key in ("plugin", "plugins"):
        entries = config.value.get(key, [])
        # An entry that begins with a minus switches a plugin off.
        if not isinstance(entries, list) or not all(str(entry).startswith("-") for entry in entries):
            return False
    return not _starts_a_server(config.value.get("mcp"))


def _starts_a_server(value: object) -> bool:
    """At any depth, because the two lines of OpenCode nest their MCP servers differently."""
    if not isinstance(value, dict):
        return False
    if "command" in value and value["command"] != OWN_SERVER:
        return True
    return bool(value.keys() & {"environment", "env"}) or any(map(_starts_a_server, value.values()))
