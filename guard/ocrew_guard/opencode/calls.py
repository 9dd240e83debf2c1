"""One shape for the tool calls of OpenCode 1 and 2."""

from __future__ import annotations

import os
from typing import Any, Callable, NamedTuple

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.opencode.protocol import ToolCall
from ocrew_guard.sandbox.file_tools import outside_path

KINDS = {
    "bash": "shell",
    "task": "delegate",
    "subagent": "delegate",
    "write": "edit",
    "multiedit": "edit",
    "patch": "edit",
    "apply_patch": "edit",
}
PATH_ARGUMENTS = ("filePath", "path")
TAKE_A_PATH = ("edit", "read", "grep", "glob", "list", "lsp")
PATCH_MOVE = "*** Move to:"
PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", PATCH_MOVE)


class Call(NamedTuple):
    id: str
    tool: str
    args: dict[str, Any]
    paths: list[str]  # what an edit writes, from the project's root
    agent: str = ""  # the role that a delegation goes to
    child: str = ""  # the session that it resumes

    @property
    def command(self) -> str:
        return str(self.args.get("command", ""))

    def folder(self, project: Project) -> str:
        """Where a shell command runs."""
        return project.absolute(str(self.args.get("workdir") or "."))


class Resolved(NamedTuple):
    call: Call
    named: list[str]  # every path in the arguments, both as spelt and as it really is


def resolve(project: Project, request: ToolCall) -> Resolved:
    """Rewrite paths to where they really lead, so that OpenCode's own rules judge the real file."""
    tool = KINDS.get(request.tool, request.tool)
    args = dict(request.args)
    directory = request.directory or project.root
    real_paths: list[str] = []
    named: list[str] = []

    def follow(given: str) -> str:
        if "\0" in given:
            raise Refusal("A path cannot hold a NUL character.")
        spelt = os.path.normpath(os.path.join(directory, os.path.expanduser(given)))
        meant = outside_path(project, spelt)
        real_paths.append(project.relative(meant))
        named.extend((real_paths[-1], os.path.relpath(meant, project.root)))
        real = project.absolute(real_paths[-1])
        return given if real == spelt and not given.startswith("~") else real

    for key in PATH_ARGUMENTS:
        if tool in TAKE_A_PATH and isinstance(args.get(key), str) and args[key]:
            args[key] = follow(args[key])
    if tool == "edit" and isinstance(args.get("patchText"), str):
        args["patchText"] = "\n".join(_follow_header(line, follow) for line in args["patchText"].split("\n"))
    if tool == "shell" and isinstance(args.get("workdir"), str):
        args["workdir"] = outside_path(project, args["workdir"])
    agent = child = ""
    if tool == "delegate":
        args.pop("model", None)
        agent = str(args.get("agent") or args.get("subagent_type") or "")
        child = str(args.get("sessionID") or args.get("task_id") or "")
    call = Call(request.id, tool, args, real_paths if tool == "edit" else [], agent, child)
    return Resolved(call, list(dict.fromkeys(named)))


def _follow_header(line: str, follow: Callable[[str], str]) -> str:
    """A line of a patch, with the real path if it names a file."""
    for header in PATCH_HEADERS:
        if line.lstrip().startswith(header):
            given = line.lstrip().removeprefix(header).strip()
            followed = follow(given)
            return line if followed == given else f"{header} {followed}"
    return line
