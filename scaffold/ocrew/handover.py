"""Running the guard's commands on a project. The code is the installed package's, never the clone's."""

import argparse
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from ocrew import plain_git
from ocrew_guard.cli.main import main
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.core.trust import GUARD
from ocrew_sync.core.errors import OcrewError

HELP = {"-h", "--help"}
# These use git only to look. The other commands run the clone's hooks and filters, as a person's git would.
ONLY_LOOK = ("claim", "evidence", "requests", "status")
WORK_THAT_ONLY_LOOKS = ("list", "checkpoints")
# These run the git hooks or install them, and the hooks run the clone's guard.
REACH_THE_CLONES_GUARD = ("health", "install")


def find_root(start: Path) -> Path:
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / ".ocrew").is_dir():
            return folder
        if (folder / ".git").exists():
            break
    raise OcrewError("this is not inside a project with a crew; `ocrew adopt` adds one", start)


def open_project(root: Path) -> Project:
    if not (root / GUARD / "__main__.py").is_file():
        raise OcrewError("the guard is missing; restore it from git, or run `ocrew sync`", root / GUARD)
    try:
        return Project(str(root))
    except GuardError as error:
        raise OcrewError(str(error)) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Take every word as it is. The guard parses them, and answers --help."""
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see the command's own --help")
    parser.prefix_chars = "\0"


def run(*args: str, root: Path | None = None) -> int:
    options = takewhile(lambda word: word != "--", args)
    if not args or HELP.intersection(options):
        return main(".ocrew", args)
    project = open_project(root or find_root(Path.cwd()))
    crew_dir = project.absolute(".ocrew")
    if args[0] in REACH_THE_CLONES_GUARD:
        _require_trust(project)
    if _only_looks(args) or args[0] == "health":
        with plain_git.without_foreign_programs(project):
            return main(crew_dir, args)
    return main(crew_dir, args)


def _only_looks(args: Sequence[str]) -> bool:
    if args[0] == "work":
        return len(args) == 1 or args[1] in WORK_THAT_ONLY_LOOKS
    return args[0] in ONLY_LOOK


def _require_trust(project: Project) -> None:
    from ocrew import trust  # it renders the template, which no other command here needs

    foreign = trust.foreign_guard(project)
    if foreign and not trust.person_agrees(project, foreign):
        raise OcrewError(trust.refusal(foreign))
