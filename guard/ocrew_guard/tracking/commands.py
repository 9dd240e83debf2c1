"""Reading from a shell command what it will write."""

from __future__ import annotations

import glob
import itertools
import os
import re

from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import covers, within
from ocrew_guard.rules.git_commands import git_command
from ocrew_guard.rules.invocations import Invocation, invocations
from ocrew_guard.rules.operands import INTERPRETERS, files_in_code
from ocrew_guard.rules.words import is_known
from ocrew_guard.tracking.installs import only_installs
from ocrew_guard.tracking.intent import Intent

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
GIT_READS = re.compile(r"blame|branch|diff|diff-files|grep|log|ls-files|rev-parse|show|status")
REMOVERS = ("rm", "rmdir", "unlink", "mv")
COPIERS = ("cp", "mv", "ln", "install", "rsync")
# The files named after one of these words are read, and not written.
CHECKS = re.compile(r"\b(pytest|unittest|test|jest|vitest|mocha|rspec|mypy|pyright)\b|--check\b")
FORMATS = re.compile(r"fmt\b|(?<!--)format|prettier|spotless|\b(black|isort|yapf|autopep8|gofumpt)\b")
# These format too, and may also change code.
FIXES = re.compile(r"\b(goimports|biome|rubocop|fix|pre-commit|make lint|run lint)\b")
# A program such as `eslint` or `gcc` only reads the files that it is given, unless it has such an option.
REWRITING_OPTION = re.compile(r"-[a-z]*[iwo](\W.*)?|--(fix|write|in-?place|out|update|apply|save|dest).*")
REWRITERS = ("sed", "tee", "touch", "chmod", "truncate", "patch", "git", "dd", "ed", "ex", "gzip", "gunzip")
PACKAGE_MANAGERS = re.compile(
    r"\b(npm|pnpm|yarn|bun|deno|uv|poetry|pdm|pipenv|pixi|cargo|go|bundle|composer|mix|dotnet|gradlew?|swift"
    r"|dart|flutter|pod|nix|terraform|make|just)\b"
)
CHANGES_DEPENDENCIES = re.compile(
    r"\b(add|get|init|remove|require|rm|tidy|uninstall|update|upgrade)\b|\b(i|install) \S"
)
# All that these write is in their arguments, or in a here-document.
SPELL_OUT = ("echo", "printf", "cat", "sed", "touch")
EXPANDED_LATER = re.compile(r"[$`*]|%[^s]")
BACKGROUND = re.compile(r"(?<![&>|<])&(?![&>])|\b(nohup|setsid|disown|tmux|pm2)\b")
BRACES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
PATCHED_FILE = re.compile(r"^(?:\+\+\+|---) (?:[ab]/)?([^\t\n]+)", re.MULTILINE)


def of_command(project: Project, source: str, folder: str) -> Intent:
    intent = Intent()
    found = invocations(source, folder)
    wrappers = {id(invocation.wrapper) for invocation in found}
    writers = []
    with_unknown_text = set()
    for invocation in found:
        written = _places(project, invocation, invocation.files_written())
        if not all(map(is_known, invocation.files_written())):
            intent.opaque = True
        if id(invocation) in wrappers and invocation.program != "find":
            intent.locks |= bool(PACKAGE_MANAGERS.fullmatch(invocation.program))  # as in `uv run pytest`
        elif _may_write(invocation):
            intent.opaque = True
            writers.append(invocation)
            written += _read_program(project, intent, invocation)
        intent.written += written
        if not _spells_out_its_text(invocation):
            with_unknown_text.update(written)
        elif written:
            intent.text += f"{invocation.text} {invocation.standard_input()}\n"
    intent.spelled_out = [path for path in intent.written if not within(with_unknown_text, path)]
    intent.only_installs = only_installs(writers)
    intent.lingers = bool(BACKGROUND.search(source)) and not intent.only_reads
    return intent


def _may_write(invocation: Invocation) -> bool:
    git = git_command(invocation)
    if git and not GIT_READS.fullmatch(git.verb):
        return True
    if invocation.program in WRITING_OPTIONS:
        return any(map(WRITING_OPTIONS[invocation.program].fullmatch, invocation.arguments[1:]))
    return invocation.program not in WRITE_NOTHING


def _spells_out_its_text(invocation: Invocation) -> bool:
    program, arguments = invocation.program, invocation.arguments[1:]
    if program not in SPELL_OUT or not all(map(is_known, arguments)):
        return False
    if program == "sed":  # not where it prints to another file, or takes its script from one
        return not invocation.files_written() and "-f" not in arguments
    if program == "cat" and (arguments or not invocation.standard_input()):
        return False
    return not EXPANDED_LATER.search(" ".join([*arguments, invocation.standard_input()]))


def _read_program(project: Project, intent: Intent, invocation: Invocation) -> list[str]:
    """Returns the files that a program names as ones that it may write, and notes the rest in `intent`."""
    program = invocation.program
    operands = [argument for argument in invocation.arguments[1:] if not argument.startswith("-")]
    if program in (*REMOVERS, *COPIERS):
        return _read_file_operation(project, intent, invocation, operands)
    if program == "find" and "-delete" not in invocation.arguments:
        return []
    # Only the words that choose a tool or its action count, and not the names of files.
    choosing = [word for word in invocation.arguments[1:] if not re.search(r"[./\s]", word)]
    action = " ".join([program, *choosing])
    only_formats = bool(FORMATS.search(action)) and not FIXES.search(action)
    intent.formats |= only_formats or bool(FIXES.search(action))
    if PACKAGE_MANAGERS.search(action):
        intent.locks = True
        intent.adds_dependencies |= bool(CHANGES_DEPENDENCIES.search(" ".join(operands)))
    if CHECKS.search(action):
        return []
    named = _places(project, invocation, _mentioned(invocation, operands))
    in_code = _places(project, invocation, files_in_code(invocation))
    # An existing folder only says where to work, and the person may be working there too.
    written = [path for path in (*named, *in_code) if not os.path.isdir(project.absolute(path))]
    intent.removed += in_code
    if program == "find":
        intent.removed += named
    elif only_formats or not _rewrites_its_operands(invocation, action):
        # What a formatter did to an existing file is told from the file's content.
        only_read = {path for path in written if os.path.exists(project.absolute(path))} - set(in_code)
        intent.removed += sorted(only_read)
        return [path for path in written if path not in only_read]
    return written


def _rewrites_its_operands(invocation: Invocation, action: str) -> bool:
    if invocation.program in REWRITERS or FIXES.search(action):
        return True
    return any(map(REWRITING_OPTION.fullmatch, invocation.arguments[1:]))


def _read_file_operation(
    project: Project, intent: Intent, invocation: Invocation, operands: list[str]
) -> list[str]:
    written = []
    if invocation.program in COPIERS and len(operands) > 1:
        *operands, target = operands
        written = _copies(project, invocation, operands, target)
    if invocation.program in REMOVERS:
        intent.removed += _places(project, invocation, operands)
    return written


def _mentioned(invocation: Invocation, operands: list[str]) -> list[str]:
    """The words of a command that may be the names of files that it writes."""
    if invocation.program in (*INTERPRETERS, "sh", "bash") and "-m" not in invocation.arguments:
        operands = operands[1:]  # the script
    option_values = [argument.partition("=")[2] for argument in invocation.arguments[1:]]
    patched = []
    if invocation.program == "patch" or git_command(invocation):
        patched = PATCHED_FILE.findall(invocation.standard_input())
    # `git diff-files -- FILE | git apply -R` takes a change back.
    feeder = invocation.command.piped_from
    if git_command(invocation) and feeder and "--" in feeder.words:
        patched += feeder.words[feeder.words.index("--") + 1 :]
    return [*operands, *option_values, *patched]


def _copies(project: Project, invocation: Invocation, sources: list[str], target: str) -> list[str]:
    if not os.path.isdir(invocation.path(target)):
        return _places(project, invocation, [target])
    names = []
    for source in sources:
        pattern = source + "/*" if source.endswith("/.") else source
        names += [os.path.basename(full) for full in _expanded(invocation, pattern)]
    return _places(project, invocation, [os.path.join(target, name) for name in names])


def _expanded(invocation: Invocation, word: str) -> list[str]:
    """The absolute paths that a word stands for, once the shell has expanded its braces and wildcards."""
    patterns = [word]
    braces = BRACES.fullmatch(word)
    if braces:
        start, choices, end = braces.groups()
        patterns = [start + choice + end for choice in choices.split(",")]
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
