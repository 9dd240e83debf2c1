"""Which slash command a person's prompt comes from."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project

PLAN, IMPLEMENT, RESOLVE = "plan-epic", "implement-plan", "resolve-escalation"
# `opencode run "/implement-plan"` sends the command as plain text.
TYPED_COMMAND = re.compile(rf'\s*"?/({PLAN}|{IMPLEMENT}|{RESOLVE})(?![\w-])')
PLACEHOLDER = re.compile(r"\$ARGUMENTS|\$\d+|!`[^`]*`")
FOLDER = ".opencode/commands"
SHORTEST_TEMPLATE = 20


class Command(NamedTuple):
    name: str = ""
    instructions: str = ""  # for the model, and not shown to the person

    def as_typed(self, text: str) -> str:
        """The prompt without the instructions that OpenCode has put in it."""
        if not self.instructions:
            return text
        return text.replace("\r\n", "\n").replace(self.instructions, "").rstrip()


def recognise(project: Project, text: str, name: str | None) -> Command:
    """`name` is None on OpenCode 2, which tells plugins only a command's expanded text."""
    if name is None:
        name = _expanded_from(project, text)
    typed = TYPED_COMMAND.match(text)
    if not typed or name not in ("", typed[1]):
        return Command(name)
    instructions = _template(project, typed[1]).partition("$ARGUMENTS")[2].strip()
    if name and instructions not in text.replace("\r\n", "\n"):  # OpenCode filled in more than the arguments
        return Command(name)
    return Command(typed[1], instructions)


def _template(project: Project, name: str) -> str:
    source = read_text(project.absolute(f"{FOLDER}/{name}.md")).replace("\r\n", "\n")
    return re.sub(r"\A---\n.*?\n---\n", "", source, flags=re.DOTALL)


def _expanded_from(project: Project, text: str) -> str:
    folder = project.absolute(FOLDER)
    plain = text.replace("\r\n", "\n").strip()
    for file in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        name, extension = os.path.splitext(file)
        if extension != ".md":
            continue
        pieces = [piece.strip() for piece in PLACEHOLDER.split(_template(project, name))]
        expanded = plain.startswith(pieces[0]) and all(piece in plain for piece in pieces)
        if expanded and sum(map(len, pieces)) >= SHORTEST_TEMPLATE:
            return name
    return ""
