"""What `check` and `explain` share: their options, finding projects, and showing paths."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.workers import in_parallel
from ocrew_sync.permissions.sources import AGENT_FOLDERS, CONFIG_NAMES, MAJORS, MODE_FOLDERS, uses_opencode
from ocrew_sync.project.discovery import Search, enclosing_project, search
from ocrew_sync.project.unreadable import may_hide_a_project

T = TypeVar("T")

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def add_view_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--opencode", type=int, choices=MAJORS, help="judge for one major version of OpenCode (default: both)"
    )
    parser.add_argument(
        "--no-global",
        dest="personal",
        action="store_false",
        help="leave out your global OpenCode configuration",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def find_opencode_projects(paths: Sequence[Path]) -> Search:
    """Projects at, under or around the paths. A file stands for the project that it is in."""
    projects: dict[Path, None] = {}
    unreadable: list[Path] = []
    for path in paths:
        whole = Path(os.path.abspath(path))
        if not whole.exists():
            raise OcrewError("no such file or folder", path)
        if ".opencode" in whole.parts and ".git" not in os.listdir(whole if whole.is_dir() else whole.parent):
            found = [next(part for part in (whole, *whole.parents) if part.name == ".opencode").parent]
        elif whole.is_file():
            found = list(filter(None, [enclosing_project(whole.parent, uses_opencode)]))
        else:
            found, closed = search([whole], uses_opencode)
            unreadable += report_unreadable(closed)
        found = [root.resolve() for root in found if _is_configured(root)]
        if not found:
            raise OcrewError(
                "no OpenCode project here: found no opencode.json and no agents in .opencode", path
            )
        projects |= dict.fromkeys(found)
    return Search(list(projects), unreadable)


def for_each_project(work: Callable[[Path], T], roots: Sequence[Path]) -> Iterator[T]:
    """The first is done before the workers start, so that each inherits what the projects have in common."""
    yield from map(work, roots[:1])
    yield from in_parallel(work, roots[1:])


def report_unreadable(folders: Sequence[Path]) -> list[Path]:
    """Name each folder. Returns those that may hide a project, and so fail the run."""
    for folder in folders:
        print(f"ocrew: {printable(shown_path(folder))}: this folder cannot be read", file=sys.stderr)
    return [folder for folder in folders if may_hide_a_project(folder)]


def _is_configured(root: Path) -> bool:
    # OpenCode does not read the last of these, and `check` is to say so.
    names = (*CONFIG_NAMES, *AGENT_FOLDERS, *MODE_FOLDERS, "command", "commands", "config.json")
    places = [root / name for name in CONFIG_NAMES]
    places += [root / ".opencode" / name for name in names]
    return any(map(os.path.exists, places))


def shown_path(path: str | Path, base: Path | None = None) -> str:
    """Relative to `base`, or to the working directory, where it lies under that."""
    path, base = Path(path), base or Path.cwd()
    return str(path.relative_to(base) if path.is_relative_to(base) else path)


def printable(text: str) -> str:
    """Text from other people's files must not steer the terminal."""
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
