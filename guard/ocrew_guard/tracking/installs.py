"""Telling a command that installs the project's dependencies from one that builds or generates something."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ocrew_guard.rules.invocations import Invocation

INSTALLS = re.compile(
    r"(pip[\d.]*|uv|uv pip|poetry|pdm|pipenv|pixi|conda|mamba) (install|sync|add)\b"
    r"|(npm|pnpm|yarn|bun|deno|bundle|composer) (install|i|ci|add|require|update|rebuild)\b"
    r"|(yarn|bundle)$|maturin develop\b|dotnet restore\b"
)
# These often share a command with an install, and generate nothing that the tests need.
BESIDE_AN_INSTALL = re.compile(
    r"(uv )?(venv|virtualenv|pytest|unittest)\b|(npm|pnpm|yarn|bun) test\b"
    r"|(activate|rm|mkdir|tee)\b"
)


def only_installs(programs: Iterable[Invocation]) -> bool:
    """`programs` are those of one command that may write files, without wrappers such as `uv run`."""
    installs = False
    for program in programs:
        operands = [word for word in program.arguments[1:] if not word.startswith("-")]
        words = " ".join([program.program, *operands])
        if INSTALLS.match(words):
            installs = True
        elif not BESIDE_AN_INSTALL.match(words):
            return False
        elif program.wrapper and program.wrapper.program == "uv":
            installs = True  # `uv run` installs the project first
    return installs
