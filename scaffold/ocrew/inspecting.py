"""What `check` and `explain` share: their options, finding projects, and showing paths."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.sources import AGENT_FOLDERS, CONFIG_NAMES, LINES, MODE_FOLDERS, uses_opencode
from ocrew_sync.project.discovery import enclosing_project, find_projects

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def add_view_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--opencode", type=int, choices=LINES, help="judge for one OpenCode line (default: both)"
    )
    parser.add_argument(
        "--no-global",
        dest="personal",
        action="store_false",
        help="leave out your global OpenCode configuration",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def find_opencode_projects(paths: Sequence[Path]) -> list[Path]:
    """Projects at, under or around the paths. A file stands for the project that it is in."""
    projects: dict[Path, None] = {}
    for path in paths:
        whole = Path(os.path.abspath(path))
        if not whole.exists():
            raise OcrewError("no such file or folder", path)
        if ".opencode" in whole.parts and ".git" not in os.listdir(whole if whole.is_dir() else whole.parent):
            found = [next(part for part in (whole, *whole.parents) if part.name == ".opencode").parent]
        elif whole.is_file():
            found = list(filter(None, [enclosing_project(whole.parent, uses_opencode)]))
        else:
            found = find_projects([whole], uses_opencode)
        found = [root.resolve() for root in found if _is_configured(root)]
        if not found:
            raise OcrewError(
                "no OpenCode project here: found no opencode.json and no agents in .opencode", path
            )
        projects |= dict.fromkeys(found)
    return list(projects)


def _is_configured(root: Path) -> bool:
    # OpenCode does not read the last of these, and `check` is to say so.
    names = (*CONFIG_NAMES, *AGENT_FOLDERS, *MODE_FOLDERS, "command", "commands", "config.json")
    places = (*(root / name for name in CONFIG_NAMES), *(root / ".opencode" / name for name in names))
    return any(map(os.path.exists, places))


def shown_path(path: str | Path, base: Path | None = None) -> str:
    """Relative to `base`, or to the working directory, where it lies under that."""
    path, base = Path(path), base or Path.cwd()
    return str(path.relative_to(base) if path.is_relative_to(base) else path)


def printable(text: str) -> str:
    """Text from other people's files must not steer the terminal."""
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
