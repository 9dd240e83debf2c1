"""Take the lines of files that an agent may not read out of what its searches found."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice

from ocrew_guard.core.project import Project
from ocrew_guard.opencode import diffs, permissions
from ocrew_guard.opencode.calls import KINDS, Call
from ocrew_guard.opencode.protocol import ToolCall
from ocrew_guard.policy.paths import is_secret
from ocrew_guard.policy.reading import MAX_NAME, WITHHELD, denying_rule
from ocrew_guard.rules.invocations import invocations
from ocrew_guard.rules.operands import SEARCHERS
from ocrew_guard.rules.wildcard import matches_path

WITHOUT_THE_CREWS_FILES = "!**/{.ocrew,.opencode}/**"


def skip_the_crews_files(project: Project, role: str, call: Call) -> None:
    """The guard's source holds most common words, and would crowd the project's own lines out of a search."""
    is_broad = not call.args.get("include") and project.relative(str(call.args.get("path") or ".")) == "."
    if is_broad and role in project.settings.roles:
        call.args["include"] = WITHOUT_THE_CREWS_FILES


def without_closed_files(
    project: Project, request: ToolCall, role: str, texts: Sequence[str]
) -> Sequence[str]:
    if request.tool == "grep":
        is_closed = _closed_from(project, request, role, [request.directory or project.root])
        return [_filter_listing(text, is_closed) for text in texts]
    if KINDS.get(request.tool, request.tool) != "shell" or not request.rulebook:
        return texts
    command = str(request.args.get("command", ""))
    texts = [diffs.without_closed_hunks(project, request.rulebook, role, text, command) for text in texts]
    start = project.absolute(str(request.args.get("workdir") or "."))
    folders = []
    for invocation in invocations(command, start):
        if invocation.program in SEARCHERS or (
            invocation.program == "git" and "grep" in invocation.arguments
        ):
            folders.append(invocation.folder)
    if not folders:
        return texts
    is_closed = _closed_from(project, request, role, list(dict.fromkeys(folders)))
    return [_filter_output(text, is_closed) for text in texts]


def _closed_from(project: Project, request: ToolCall, role: str, folders: list[str]) -> Callable[[str], bool]:
    """A test for the file names that a search in one of these folders prints."""

    def is_closed_file(full: str) -> bool:
        spelt, real = os.path.relpath(full, project.root), project.relative(full)
        if request.tool != "grep" and matches_path(real, project.settings.needs_of(role).files):
            return False
        if is_secret(project, spelt) or is_secret(project, real):
            return True
        if not request.rulebook:
            return False
        rules = request.rulebook.of(role)
        # The folder that was searched is within reach, so only a link can have led out of it.
        if real != spelt:
            return permissions.is_closed(project, rules, full)
        return denying_rule(project, rules, full) is not None

    @cache
    def is_closed(name: str) -> bool:
        paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
        return any(os.path.isfile(full) and is_closed_file(full) for full in paths)

    return is_closed


def _filter_listing(listing: str, is_closed: Callable[[str], bool]) -> str:
    """The grep tool's output, which names a file and then indents its lines, less those of closed files."""
    kept = []
    hiding = False
    for line in listing.split("\n"):
        if line.endswith(":") and not line.startswith("  Line "):
            hiding = is_closed(line[:-1])
            kept.append(line)
            if hiding:
                kept.append(f"  {WITHHELD}")
        elif not (hiding and line):
            kept.append(line)
    return "\n".join(kept)


def _filter_output(output: str, is_closed: Callable[[str], bool]) -> str:
    """The same for a command such as `grep -r`, which begins each line with the file's name."""
    kept = []
    for line in output.split("\n"):
        for name in _leading_names(line):
            if is_closed(name):
                line = f"{name}: {WITHHELD}"
        kept.append(line)
    return "\n".join(kept)


def _leading_names(line: str) -> set[str]:
    start = line[:MAX_NAME]
    names = {start[: found.start()] for found in islice(re.finditer(r":|-\d+-", start), 2)}
    return {name for name in names if name and "\0" not in name}
