"""Writing into the settings what a person opens to the crew's commands."""

from __future__ import annotations

import os
from typing import Callable, NamedTuple

from ocrew_guard.core import jsonedit, jsonfile, settings
from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.errors import GuardError, listed
from ocrew_guard.core.files import read_bytes, read_text, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import covers
from ocrew_guard.sandbox import addresses

KINDS = ("path", "variable", "port", "host", "socket")


class Opening(NamedTuple):
    """An entry of one of the lists in a role's `needs`."""

    key: str
    value: str | int


def parse(project: Project, kind: str, text: str, write: bool) -> Opening:
    if write and kind != "path":
        raise GuardError("--write goes only with a path.")
    if kind == "path":
        return Opening("writable" if write else "files", _portable(project, text))
    if kind == "socket":
        return Opening("sockets", _portable(project, text.removeprefix("unix://")))
    if kind == "variable":
        if not settings.VARIABLE_PATTERN.fullmatch(text):
            raise GuardError(f"{text!r} is not the name of a variable.")
        return Opening("env", text)
    if kind == "port":
        if not (text.isdecimal() and 0 < int(text) < 65536):
            raise GuardError(f"{text!r} is not a port. Give a number from 1 to 65535.")
        return Opening("ports", int(text))
    try:
        target = addresses.parse(text)
    except ValueError as error:
        raise GuardError(f"{error}. Give NAME, NAME:PORT or *.DOMAIN.") from None
    if addresses.is_localhost(target.host):
        return parse(project, "port", str(target.port or text), write)
    return Opening("hosts", str(target))


def _portable(project: Project, text: str) -> str:
    """A path that also suits a teammate, and another worktree."""
    if not text:
        raise GuardError("The path is empty.")
    path = os.path.abspath(os.path.expanduser(text))
    home = os.path.expanduser("~")
    if covers(project.top, path):
        return os.path.relpath(path, project.root)
    return "~" + path.removeprefix(home) if covers(home, path) else path


def add(project: Project, name: str, role: str, opening: Opening) -> None:
    """`name` is that of the project's settings file or of the person's."""
    agents = os.path.join(project.root, ".opencode", "agents")
    known = (settings.EVERY_ROLE, *PERSONAL_AGENTS, *project.settings.roles)
    if role not in known and not os.path.exists(os.path.join(agents, f"{role}.md")):
        raise GuardError(f"There is no role {role!r}. The roles are: {listed(project.settings.roles, 30)}.")

    def change(text: str) -> str:
        needs = jsonfile.parse(name, text.removeprefix("\ufeff")).value.get("needs", {})
        if opening.value in needs.get(role, {}).get(opening.key, []):
            return text
        return jsonedit.append(text, ("needs", role, opening.key), opening.value)

    _edit(project, name, change)


def set_mode(project: Project, name: str, mode: str) -> None:
    _edit(project, name, lambda text: jsonedit.assign(text, ("sandbox", "mode"), mode))


def _edit(project: Project, name: str, change: Callable[[str], str]) -> None:
    settings.load(project.root)  # names the line of a fault that is already there
    path = os.path.realpath(project.absolute(name))
    text = read_bytes(path).decode(errors="surrogateescape")
    if not jsonfile.STRING_OR_COMMENT.sub("", text).strip("\ufeff \t\r\n"):
        text += "\n{}\n" if text else "{}\n"
    text = change(text)
    texts = {own: read_text(project.absolute(own)) for own in (settings.SHARED, settings.PERSONAL)}
    texts[name] = text.removeprefix("\ufeff")
    settings.parse(*texts.values())
    write_atomically(path, text, os.stat(path).st_mode & 0o777 if os.path.exists(path) else 0o644)
