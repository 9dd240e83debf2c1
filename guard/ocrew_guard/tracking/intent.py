"""What a shell command says that it will write."""

from __future__ import annotations

import glob
import itertools
import os
import re
from dataclasses import dataclass, field

from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import covers
from ocrew_guard.rules.git_commands import git_command
from ocrew_guard.rules.invocations import Invocation, invocations
from ocrew_guard.rules.operands import INTERPRETERS, files_in_code
from ocrew_guard.rules.words import is_known

MOST_MATCHES = 5000
WRITE_NOTHING = frozenset(
    {
        *("", ":", "[", "[[", "basename", "cat", "cd", "cmp", "cut", "date", "df", "diff", "dirname", "du"),
        *("echo", "egrep", "exit", "export", "false", "file", "grep", "head", "jq", "kill", "ls", "nl"),
        *("printf", "ps", "pwd", "readlink", "realpath", "rg", "seq", "set", "sleep", "stat", "tail", "test"),
        *("tr", "true", "wait", "wc", "which"),
    }
)
# These write only when they are given such an option.
WRITING_OPTIONS = {
    "sed": re.compile(r"-[a-zA-Z]*[if].*|--in-place.*|--file.*|(.*\W)?[gp\d]*[wW] .*", re.DOTALL),
    "find": re.compile(r"-(delete|exec|execdir|ok|fprint.*)"),
    "sort": re.compile(r"-[a-z]*o.*|--output.*"),
    "git": re.compile(r"--output.*"),
}
GIT_READS = (
    "blame",
    "branch",
    "diff",
    "diff-files",
    "grep",
    "log",
    "ls-files",
    "rev-parse",
    "show",
    "status",
)
REMOVERS = ("rm", "rmdir", "unlink", "mv")
COPIERS = ("cp", "mv", "ln", "install", "rsync")
# The files named after one of these words are read, and not written.
CHECKS = re.compile(r"\b(pytest|unittest|test|jest|vitest|mocha|rspec|mypy|pyright)\b|--check\b")
FORMATS = re.compile(
    r"fmt\b|(?<!--)format|prettier|\b(black|isort|yapf|autopep8|goimports|gofumpt|biome|rubocop|fix|pre-commit)\b"
    r"|spotless|\bmake lint\b|\brun lint\b"
)
PACKAGE_MANAGERS = re.compile(
    r"\b(npm|pnpm|yarn|bun|deno|uv|poetry|pdm|pipenv|pixi|cargo|go|bundle|composer|mix|dotnet|gradlew?|swift"
    r"|dart|flutter|pod|nix|terraform|make|just)\b"
)
CHANGES_DEPENDENCIES = frozenset(
    {
        "add",
        "get",
        "i",
        "init",
        "install",
        "remove",
        "require",
        "rm",
        "tidy",
        "uninstall",
        "update",
        "upgrade",
    }
)
BACKGROUND = re.compile(r"(?<![&>|<])&(?![&>])|\b(nohup|setsid|disown|tmux|pm2)\b")
PATCHED_FILE = re.compile(r"^(?:\+\+\+|---) (?:[ab]/)?([^\t\n]+)", re.MULTILINE)


@dataclass
class Intent:
    """Paths count from the project's root. A folder stands for all that it holds."""

    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    formats: bool = False
    locks: bool = False  # it may write lock files
    adds_dependencies: bool = False
    opaque: bool = False  # it runs a program that could write anything
    lingers: bool = False  # it may leave a process running


def of_command(project: Project, source: str, folder: str) -> Intent:
    intent = Intent()
    found = invocations(source, folder)
    wrappers = {id(invocation.wrapper) for invocation in found}
    for invocation in found:
        intent.written += _places(project, invocation, invocation.files_written())
        if not all(map(is_known, invocation.files_written())):
            intent.opaque = True
        if id(invocation) in wrappers and invocation.program != "find":
            intent.locks |= bool(PACKAGE_MANAGERS.fullmatch(invocation.program))  # as in `uv run pytest`
        elif _may_write(invocation):
            _add_program(project, intent, invocation)
    intent.lingers = bool(BACKGROUND.search(source)) and (intent.opaque or bool(intent.written))
    return intent


def _may_write(invocation: Invocation) -> bool:
    git = git_command(invocation)
    if git and git.verb not in GIT_READS:
        return True
    if invocation.program in WRITING_OPTIONS:
        return any(map(WRITING_OPTIONS[invocation.program].fullmatch, invocation.arguments[1:]))
    return invocation.program not in WRITE_NOTHING


def _add_program(project: Project, intent: Intent, invocation: Invocation) -> None:
    program = invocation.program
    operands = [argument for argument in invocation.arguments[1:] if not argument.startswith("-")]
    intent.opaque = True
    if program in COPIERS and len(operands) > 1:
        *operands, target = operands
        intent.written += _copies(project, invocation, operands, target)
    if program in REMOVERS:
        intent.removed += _places(project, invocation, operands)
    if program in (*REMOVERS, *COPIERS) or (program == "find" and "-delete" not in invocation.arguments):
        return
    # Only the words that choose a tool or its action count, and not the names of files.
    words = " ".join(
        [program, *(word for word in invocation.arguments[1:] if not re.search(r"[./\s]", word))]
    )
    intent.formats |= bool(FORMATS.search(words))
    if PACKAGE_MANAGERS.search(words):
        intent.locks = True
        intent.adds_dependencies |= not CHANGES_DEPENDENCIES.isdisjoint(operands)
    if CHECKS.search(words):
        return
    named = _places(project, invocation, _mentioned(invocation, operands))
    if program == "find":
        intent.removed += named
    # A folder that exists is named to say where to work, and the person may be working there too.
    intent.written += [path for path in named if not os.path.isdir(project.absolute(path))]
    if program in INTERPRETERS:
        intent.removed += _places(project, invocation, files_in_code(invocation))


def _mentioned(invocation: Invocation, operands: list[str]) -> list[str]:
    if invocation.program in (*INTERPRETERS, "sh", "bash") and "-m" not in invocation.arguments:
        operands = operands[1:]  # the script
    values = [argument.partition("=")[2] for argument in invocation.arguments[1:]]
    patched = []
    if invocation.program == "patch" or git_command(invocation):
        patched = PATCHED_FILE.findall(invocation.standard_input())
    # `git diff-files -- FILE | git apply -R` takes a change back.
    feeder = invocation.command.piped_from
    if git_command(invocation) and feeder and "--" in feeder.words:
        patched += feeder.words[feeder.words.index("--") + 1 :]
    return [*operands, *values, *patched, *files_in_code(invocation)]


def _copies(project: Project, invocation: Invocation, sources: list[str], target: str) -> list[str]:
    if not os.path.isdir(invocation.path(target)):
        return _places(project, invocation, [target])
    names = []
    for source in sources:
        pattern = source + "/*" if source.endswith("/.") else source
        names += [os.path.basename(full) for full in _expanded(invocation, pattern)]
    return _places(project, invocation, [os.path.join(target, name) for name in names])


def _expanded(invocation: Invocation, word: str) -> list[str]:
    braces = re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", word)
    patterns = [braces[1] + choice + braces[3] for choice in braces[2].split(",")] if braces else [word]
    found = []
    for pattern in patterns:
        found.append(invocation.path(pattern))
        if re.search(r"[*?]", pattern):
            matches = glob.iglob(os.path.join(glob.escape(invocation.folder), pattern))
            found += map(os.path.normpath, itertools.islice(matches, MOST_MATCHES))
    return found


def _places(project: Project, invocation: Invocation, words: list[str]) -> list[str]:
    """Each path that lies in the worktree, both as a link and as the file that it leads to."""
    places = []
    for word in words:
        if not word or "\0" in invocation.path(word) or "\n" in word:
            continue
        for full in _expanded(invocation, word):
            folder, name = os.path.split(full)
            for real in {os.path.join(os.path.realpath(folder), name), os.path.realpath(full)}:
                if covers(project.top, real):
                    places.append(os.path.relpath(real, project.root))
    return places
