"""Split a shell command into the texts that OpenCode matches against its rules.

OpenCode 1 reads a tree-sitter parse and OpenCode 2 has its own scanner. They differ mostly in redirections:
OpenCode 1 sees one only on the first command of a chain, and never on a group.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache

from ocrew_guard.rules.scanner import Scanner
from ocrew_guard.rules.syntax import Command, UnreadableCommand

MAX_CHARACTERS = 500_000
DECLARATIONS = frozenset({"declare", "export", "local", "readonly", "typeset", "unset"})
DIRECTORY_CHANGES = frozenset({"cd", "chdir", "pushd", "popd"})
# By major version, the programs whose arguments OpenCode takes for paths, which may lie outside the project.
TAKE_PATHS = {
    1: DIRECTORY_CHANGES | {"rm", "cp", "mv", "mkdir", "touch", "chmod", "chown", "cat"},
    2: DIRECTORY_CHANGES,
}


@lru_cache(maxsize=256)
def split(source: str, major: int) -> list[Command]:
    """The simple commands in order. Some, such as `cd x` and `A=1`, are not `checked` against any rule."""
    if len(source) > MAX_CHARACTERS:
        raise UnreadableCommand(f"it is longer than {MAX_CHARACTERS:,} characters")
    scanner = Scanner(source, major)
    scanner.statements(None)
    for command in scanner.commands:
        end = command.end
        if major == 1 and not command.leads and command.first_redirect:
            end = command.first_redirect
        command.text = source[command.start : end].strip()
        command.checked = _is_checked(command, major)
    return [command for command in scanner.commands if command.text]


def paths_checked(command: Command, major: int) -> Iterator[str]:
    if command.words and command.words[0] in TAKE_PATHS[major]:
        for word in command.words[1:]:
            before_any_glob = re.split(r"[?*\[]", word.strip("\"'"))[0]
            if before_any_glob and not re.search(r"^[-+]|[$`]", word):
                yield os.path.expanduser(before_any_glob)


def _is_checked(command: Command, major: int) -> bool:
    name = command.words[0] if command.words else None
    if name in DIRECTORY_CHANGES:
        # OpenCode 2 asks about a change of directory only when it cannot tell where that leads.
        target = " ".join(command.words[1:])
        return major == 2 and (not target or bool(re.search(r"\$(?!HOME|PWD)|`", target)))
    if name is None and major == 1:
        return command.redirected and bool(command.assignments)
    if name is None or name in DECLARATIONS:
        return major == 2 and command.redirected
    return major == 2 or name != "["
