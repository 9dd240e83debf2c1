"""Scripts that have a name: those saved in the project, and the examples that come with ocrew."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.scheduling.messages import Example
from ocrew_guard.workflow import slash_commands

FOLDER = ".opencode/crew-scripts"
LAST = "last"  # stands for the script that ran last
NAME = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
TYPED_COMMAND = re.compile(rf'\s*"?/({NAME.pattern})(?![\w/.-])')
DOCSTRING = re.compile(r"^(?:\"\"\"|''')\s*(.*?)(?:\"\"\"|'''|$)", re.MULTILINE)


class Script(NamedTuple):
    name: str
    text: str
    file: str = ""  # an example has none

    @property
    def summary(self) -> str:
        found = DOCSTRING.search(self.text)
        return one_line(found[1], 120) if found else "Run this saved script"


class Last(NamedTuple):
    """Kept so that a new conversation can go on with it, and a person can save it."""

    text: str
    args: str


def available(project: Project, examples: Sequence[Example]) -> dict[str, Script]:
    """By name. A saved script takes the place of an example of its name."""
    scripts = {name: Script(name, text) for name, text in examples}
    folder = project.absolute(FOLDER)
    for entry in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        name, extension = os.path.splitext(entry)
        file = f"{FOLDER}/{entry}"
        # A link could lead to a secret, or to a file that agents may write.
        if extension == ".py" and is_name(name) and project.relative(file) == file:
            scripts[name] = Script(name, read_text(project.absolute(file)).replace("\r\n", "\n"), file)
    return scripts


def is_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and name != LAST


def named(scripts: dict[str, Script], name: str) -> Script:
    if name not in scripts:
        raise Refusal(f"There is no script {one_line(name, 60)}. There are: {listed(scripts, 50)}.")
    return scripts[name]


def commands(project: Project, examples: Sequence[Example]) -> list[Script]:
    """Each script is a slash command, unless the project has a command file of that name."""
    folder = project.absolute(slash_commands.FOLDER)
    scripts = available(project, examples).values()
    return [script for script in scripts if not os.path.exists(f"{folder}/{script.name}.md")]


def remember(project: Project, script: Last) -> None:
    write_atomically(_path_of_last(project), json.dumps(script))


def last(project: Project) -> Last:
    stored = read_text(_path_of_last(project))
    if not stored:
        raise Refusal("No script has run in this worktree yet.")
    return Last(*json.loads(stored))


def _path_of_last(project: Project) -> str:
    return os.path.join(project.state_dir, "runs", f"last@{project.worktree}.json")


def roles_by_duty(project: Project) -> dict[str, object]:
    """A script's variable `roles`, by which it fits a crew whose roles were renamed."""
    settings = project.settings
    return {
        "authors": [role for role in settings.roles if settings.duties.is_author(role)],
        "researcher": settings.researcher,
        "tester": settings.tester,
        "reviewer": settings.reviewer,
        "committer": settings.committer,
    }
