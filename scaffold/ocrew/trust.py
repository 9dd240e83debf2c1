"""Keeping a clone's code from running until the person agrees to it."""

import os
import sys
from collections.abc import Iterable
from functools import cache

from ocrew_guard.core import trust
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_sync.permissions.sources import CONFIG_NAMES
from ocrew_sync.rendering.source import builtin_source
from ocrew_sync.rendering.template import Template


def foreign_guard(project: Project) -> list[str]:
    """The guard's files that this ocrew would not write, and that the person has not worked with."""
    return _foreign(project, trust.guard_files(project))


def foreign_plugins(project: Project) -> list[str]:
    """The same for all that OpenCode runs when it starts."""
    return _foreign(project, trust.opencode_files(project))


def person_agrees(project: Project, paths: list[str]) -> bool:
    """Asks on a terminal, and remembers a yes. Without a terminal the answer is no."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print("These files of the clone run code or name servers, and ocrew did not write them:", file=sys.stderr)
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
