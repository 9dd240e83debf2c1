"""The programs that a shell command will run, seen through quoting, variables and wrappers."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from ocrew_guard.rules.shell import DECLARATIONS, DIRECTORY_CHANGES, split
from ocrew_guard.rules.syntax import ASSIGNMENT, Command, UnreadableCommand
from ocrew_guard.rules.words import is_known, value_of, values_of
from ocrew_guard.rules.wrappers import program_name, unwrap

MAX_WRAPPERS = 32
MAX_INVOCATIONS = 10_000
MAX_ARGUMENTS = 50_000
# Each command has its own copy of the variables. Any beyond these count as unknown.
MAX_VARIABLES = 500


class Invocation(NamedTuple):
    """One program that is run. A command of redirections alone has no arguments."""

    arguments: list[str]
    folder: str
    variables: Mapping[str, str]
    command: Command  # the simple command that it comes from
    wrapper: Invocation | None

    @property
    def program(self) -> str:
        return program_name(self.arguments[0]) if self.arguments else ""

    @property
    def text(self) -> str:
        return " ".join(self.arguments) or self.command.text

    def path(self, argument: str) -> str:
        return os.path.normpath(os.path.join(self.folder, argument))

    def files_read(self) -> list[str]:
        return values_of(self.command.read, self.variables)

    def files_written(self) -> list[str]:
        return values_of(self.command.written, self.variables)

    def standard_input(self) -> str:
        """The text that it is fed, where the source spells that out."""
        source = self.command.piped_from or self.command
        if source is not self.command and source.words[:1] in (["echo"], ["printf"]):
            printed = values_of(source.words[1:], self.variables)
            return " ".join(printed).replace("\\n", "\n")
        return source.document or value_of(source.here_string, self.variables)


class Shell(NamedTuple):
    """What earlier commands have left to later ones."""

    folder: str
    variables: Mapping[str, str]


def invocations(source: str, folder: str) -> list[Invocation]:
    """Wrappers come before what they run. A folder that cannot be told is taken to be the starting one."""
    walk = _Walk(folder)
    variables = {"HOME": os.path.expanduser("~"), "PWD": folder, "TMPDIR": "/tmp"}
    walk.script(source, Shell(folder, variables), None, 0)
    return walk.found


class _Walk:
    def __init__(self, start: str) -> None:
        self.start = start
        self.found: list[Invocation] = []
        self.arguments = 0

    def script(self, source: str, outer: Shell, wrapper: Invocation | None, depth: int) -> None:
        shells: dict[tuple[int, ...], Shell] = {(): outer}
        for command in split(source, 2):
            inherited = command.subshells
            while inherited not in shells:
                inherited = inherited[:-1]
            shell = shells[inherited]
            arguments = values_of(command.words, shell.variables)
            variables = _assigned(shell.variables, command.assignments)
            self.run(Invocation(arguments, shell.folder, variables, command, wrapper), depth)
            if not arguments:
                shell = shell._replace(variables=variables)
            elif arguments[0] in DECLARATIONS:
                shell = shell._replace(variables=_assigned(variables, command.words[1:]))
            elif arguments[0] in DIRECTORY_CHANGES:
                shell = self.moved(shell, arguments[1:])
            shells[command.subshells] = shell

    def run(self, invocation: Invocation, depth: int) -> None:
        if depth > MAX_WRAPPERS:
            raise UnreadableCommand(f"more than {MAX_WRAPPERS} commands run inside each other")
        if len(self.found) >= MAX_INVOCATIONS:
            raise UnreadableCommand(f"it runs more than {MAX_INVOCATIONS:,} commands")
        self.arguments += len(invocation.arguments)
        if self.arguments > MAX_ARGUMENTS:
            raise UnreadableCommand(f"it has more than {MAX_ARGUMENTS:,} arguments")
        self.found.append(invocation)
        if not invocation.arguments:
            return
        wrapped = unwrap(invocation.arguments, invocation.standard_input())
        for arguments in filter(None, wrapped.commands):
            self.run(invocation._replace(arguments=arguments, wrapper=invocation), depth + 1)
        if wrapped.script:
            self.script(wrapped.script, Shell(invocation.folder, invocation.variables), invocation, depth + 1)

    def moved(self, shell: Shell, arguments: list[str]) -> Shell:
        targets = [argument for argument in arguments if not argument.startswith("-")]
        folder = self.start
        if targets and is_known(targets[0]):
            folder = os.path.normpath(os.path.join(shell.folder, targets[0]))
        return Shell(folder, {**shell.variables, "PWD": folder})


def _assigned(variables: Mapping[str, str], words: list[str]) -> Mapping[str, str]:
    assignments = [word for word in words if ASSIGNMENT.match(word)]
    if not assignments:
        return variables
    assigned = dict(variables)
    for assignment in assignments:
        name, _, word = assignment.partition("=")
        if name in assigned or len(assigned) < MAX_VARIABLES:
            assigned[name] = value_of(word, assigned)
    return assigned
