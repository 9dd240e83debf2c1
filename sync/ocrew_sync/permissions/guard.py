"""What a crew's guard says to a call. The installed guard's own code answers; none of the project's runs."""

import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import SHARED, Secrets, Settings
from ocrew_guard.opencode import limits
from ocrew_guard.opencode.calls import resolve
from ocrew_guard.opencode.permissions import INVALID
from ocrew_guard.opencode.protocol import ToolCall
from ocrew_guard.policy import paths
from ocrew_guard.policy.scan import Found
from ocrew_guard.rules.git_commands import git_command
from ocrew_guard.rules.invocations import invocations
from ocrew_guard.rules.rulebook import AgentRules, Rulebook
from ocrew_guard.rules.syntax import UnreadableCommand
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.layers import Agent, Setup

PARTS = (".opencode/plugins/ocrew.js", ".ocrew/guard/__main__.py", SHARED)
# Only the guard of version 0.1.0 has this module, since later ones come as one file.
MODULE_OF_FIRST_RELEASE = ".ocrew/guard/events.py"
# The argument of each tool that `explain` takes as its input.
INPUTS = {"bash": "command", "read": "path", "edit": "path", "task": "agent"}
NO_SETTINGS = Settings((), Secrets(), committer="devops", reviewer="reviewer", budget="", budgets={})
# These differ from project to project, and play no part in whether the guard refuses a call.
UNRELATED_SETTINGS = ("stack", "test_command", "budget", "forge_url", "forge_repo", "router_url")
PLACE_AND_CAUSE = re.compile(r"(\.ocrew/[^:]+)(?::(\d+))?: (.*)", re.DOTALL)


class Judgement(NamedTuple):
    """`text` is the input as the guard hands it on to OpenCode's rules."""

    text: str
    refusal: str | None = None


class Guard:
    def __init__(self, root: Path, missing: list[str]) -> None:
        self.root = root
        self.missing = missing
        self.project = Project(str(root), require_git=False)
        self.settings = NO_SETTINGS if SHARED in missing else self.project.settings
        self._rulebooks: dict[int, Rulebook] = {}
        # A running guard knows every symlink in the project. The usual ones, like AGENTS.md, are at its top.
        self._links = {entry.name: os.readlink(entry) for entry in os.scandir(root) if entry.is_symlink()}
        self.is_of_first_release = (root / MODULE_OF_FIRST_RELEASE).exists()
        self.has_sandbox = self.settings.sandbox.mode != "off"
        settings = [value for key, value in self.settings._asdict().items() if key not in UNRELATED_SETTINGS]
        # Two projects with the same identity share their results, since their guards refuse the same calls.
        self.identity = repr((settings, missing, self._links, self.is_of_first_release))

    def is_protected(self, path: str) -> bool:
        return SHARED not in self.missing and paths.is_protected(self.project, path)

    def judge(self, setup: Setup, agent: str, tool: str, text: str) -> Judgement:
        """Claims, budgets and escalations change from minute to minute, and are left out."""
        if self.missing:
            return Judgement(text)
        tool = tool_on(1, tool)
        args = {INPUTS[tool]: text} if tool in INPUTS else {}
        rulebook, handed_on = self._rulebook(setup), text
        call = ToolCall(tool, args)
        if agent not in rulebook.agents:
            return Judgement(text)
        if rulebook.of(agent).withholding(tool):
            call = ToolCall(INVALID, {"tool": tool})
        try:
            resolved = resolve(self.project, call)
            if call.args.get("path") != resolved.call.args.get("path"):
                handed_on = self.project.relative(resolved.call.args["path"])
            limits.require_within(self.project, rulebook, agent, resolved, self._found())
        except Refusal as refusal:
            return Judgement(handed_on, str(refusal))
        if tool == "bash":
            return Judgement(resolved.call.args["command"], self._stopped_by_sandbox(agent, text))
        holder = {"crew_git": self.settings.committer, "crew_review": self.settings.reviewer}.get(tool, agent)
        return Judgement(handed_on, None if holder == agent else f"Only {holder} may use {tool}.")

    def _rulebook(self, setup: Setup) -> Rulebook:
        if setup.major not in self._rulebooks:
            rulebook = self._rulebooks[setup.major] = Rulebook(setup.major, {})
            for name, agent in setup.agents.items():
                rulebook.agents[name] = setup.sources.memo.call(
                    _as_guards, agent, setup.major, setup.path_prefix
                )
        return self._rulebooks[setup.major]

    def _found(self) -> Found:
        return Found(
            [name for name in self._links if paths.named_protected(self.project, name)],
            [name for name in self._links if paths.named_secret(self.project, name)],
        )

    def _stopped_by_sandbox(self, agent: str, source: str) -> str | None:
        """Of what a command will write, only its redirections can be told beforehand."""
        if not self.has_sandbox:
            return None
        for invocation in invocations(source, self.project.root):
            for full in map(invocation.path, invocation.files_written()):
                if not paths.covers(self.project.top, full):
                    continue
                if agent in self.settings.read_only:
                    return f"The shell of {agent} is read-only: nothing that it writes in the project stays."
                path = os.path.relpath(full, self.project.root)
                if limits.is_protected_by_any_name(self.project, self._found(), path):
                    return f"{path} is protected, so the sandbox keeps it read-only."
        return None


def _as_guards(agent: Agent, major: int, path_prefix: str) -> AgentRules:
    return AgentRules(agent.name, major, agent.with_path_prefix(path_prefix).rules)


@cache
def writes_git(source: str) -> bool:
    try:
        commands = map(git_command, invocations(source, "/"))
    except UnreadableCommand:
        return False
    return any(command and command.writes for command in commands)


def read_guard(root: Path) -> Guard | None:
    """None where there is no crew."""
    missing = [part for part in PARTS if not (root / part).is_file()]
    if len(missing) == len(PARTS):
        return None
    try:
        return Guard(root, missing)
    except GuardError as error:
        if found := PLACE_AND_CAUSE.fullmatch(str(error)):
            raise OcrewError(found[3], root / found[1], int(found[2] or 1)) from None
        raise OcrewError(str(error)) from None
