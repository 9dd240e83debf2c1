"""Which arguments of a program may be files whose content it reads."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ocrew_guard.rules.git_commands import git_command
from ocrew_guard.rules.invocations import Invocation
from ocrew_guard.rules.wrappers import unwrap

# These take a file's name, and show nothing of what it holds.
NAMES_ONLY = frozenset(
    {
        *("[", "basename", "cd", "chmod", "chown", "dirname", "du", "echo", "export", "file", "find", "ls"),
        *("mkdir", "printf", "pushd", "readlink", "realpath", "rm", "rmdir", "stat", "tee", "test", "touch"),
        *("tree", "wc", "which", "md5sum", "sha1sum", "sha256sum", "shasum"),
    }
)
SEARCHERS = ("grep", "egrep", "fgrep", "rg", "ag")
SHOWS_NO_LINE = re.compile(r"-[EFinrswx]*[qlc][EFinrswx]*|--(?:quiet|count|files-with-matches)")
# The first operand of these is a pattern or a program, unless an option gives that.
PATTERN_FIRST = (*SEARCHERS, "sed", "awk", "jq", "yq")
GIVES_PATTERN = ("-e", "--regexp", "--expression")
COUNTS = ("-A", "-B", "-m", "--max-count")
# The value of these chooses files by name.
FILTERS = re.compile(r"--(exclude|ignore|include|i?glob)[\w-]*|-g")
COPIERS = ("cp", "mv", "ln", "install", "rsync")
INTERPRETERS = ("python", "python3", "node", "bun", "deno", "ruby", "perl", "php")
STRING_IN_CODE = re.compile(r"""(?<=['"])[\w./~-]+(?=['"])""")


def files_named(invocation: Invocation) -> Iterator[str]:
    yield from invocation.files_read()
    if not invocation.arguments or invocation.program in NAMES_ONLY:
        return
    arguments = _without_filters(_own_arguments(invocation))
    git = git_command(invocation)
    if git and not git.may_print_files:
        return
    if invocation.program in SEARCHERS and any(map(SHOWS_NO_LINE.fullmatch, arguments)):
        return
    if git and git.verb == "grep":
        arguments = _without_pattern(_without_filters(git.arguments))
    elif invocation.program in PATTERN_FIRST:
        arguments = _without_pattern(arguments)
    elif invocation.program in COPIERS:
        arguments = arguments[:-1]
    for argument in arguments:
        if argument == "*" and invocation.program in SEARCHERS:
            continue  # a search of everything names no file, and its output is filtered
        yield argument
        # As in `--config=FILE`, `git show HEAD:FILE` and `curl -d @FILE`.
        for separator in ("=", "@", ":") if git else ("=", "@"):
            if separator in argument and not argument.startswith((":!", ":^", ":(")):
                yield argument.partition(separator)[2]


def files_in_code(invocation: Invocation) -> list[str]:
    """The strings in a program that an interpreter is given inline."""
    if invocation.program not in INTERPRETERS:
        return []
    return STRING_IN_CODE.findall(" ".join([*invocation.arguments, invocation.standard_input()]))


def _own_arguments(invocation: Invocation) -> list[str]:
    """A wrapper's arguments are judged with the command that it runs. A script that it runs is its own."""
    wrapped = unwrap(invocation.arguments, "")
    if wrapped.script:
        return []
    if wrapped.commands:
        return wrapped.commands[0][:1]
    return invocation.arguments[1:]


def _without_filters(arguments: list[str]) -> list[str]:
    kept = []
    rest = iter(arguments)
    for argument in rest:
        option, equals, _ = argument.partition("=")
        if not FILTERS.fullmatch(option) or option == "--ignore-case":
            kept.append(argument)
        elif not equals:
            next(rest, None)
    return kept


def _without_pattern(arguments: list[str]) -> list[str]:
    kept = []
    pattern_seen = False
    rest = iter(arguments)
    for argument in rest:
        if argument in GIVES_PATTERN:
            next(rest, None)
            pattern_seen = True
        elif argument in COUNTS:
            next(rest, None)
        elif pattern_seen:
            kept.append(argument)
        elif not argument.startswith("-"):
            pattern_seen = True
    return kept
