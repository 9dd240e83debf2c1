"""Telling a person from an agent."""

from __future__ import annotations

import os
import pwd

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.files import names_in, read_text
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project

AGENT_VARIABLE = "OCREW_AGENT"


def name(project: Project) -> str:
    given = git(project, "config", "user.name", check=False)
    try:
        return given or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"user {os.getuid()}"


def shells_dir(project: Project) -> str:
    """Holds a file for each running shell of an agent, with its process id."""
    return os.path.join(project.state_dir, "shells")


def require_person(project: Project) -> None:
    folder = shells_dir(project)
    agents_shells = {read_text(os.path.join(folder, entry)).strip() for entry in names_in(folder)}
    # A command can remove the variable, but it stays in its shell's session or process group.
    started_by = {str(os.getsid(0)), str(os.getpgid(0))}
    if os.environ.get(AGENT_VARIABLE) or agents_shells & started_by:
        raise Refusal("Only a person may do this, from their own terminal. Report what you need, and why.")
