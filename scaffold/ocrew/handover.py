"""Running a project's own copy of the guard, whose version matches the project's rules."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from ocrew_sync.core.errors import OcrewError

GUARD = Path(".ocrew/guard")
INSTALLED_GUARD = "from ocrew_guard.cli.cli import main; main('.ocrew')"


def find_root(start: Path) -> Path:
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / ".ocrew").is_dir():
            return folder
        if (folder / ".git").exists():
            break
    raise OcrewError("this is not inside a project with a crew; `ocrew adopt` adds one", start)


def command(root: Path, *args: str) -> list[str]:
    if not (root / GUARD / "__main__.py").is_file():
        raise OcrewError("the guard is missing; restore it from git, or run `ocrew sync`", root / GUARD)
    return [sys.executable, "-I", "-S", str(root / GUARD), *args]


def capture(root: Path, *args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command(root, *args), cwd=root, capture_output=True, text=True, errors="replace")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Take every word as it is. The guard parses them, and answers --help."""
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see --help inside a project")
    parser.prefix_chars = "\0"


def run(*args: str, root: Path | None = None) -> NoReturn:
    try:
        words = command(root or find_root(Path.cwd()), *args)
    except OcrewError:
        if not {"-h", "--help"} & set(args):
            raise
        words = [sys.executable, "-I", "-c", INSTALLED_GUARD, *args]
    sys.stdout.flush()
    os.execv(words[0], words)
