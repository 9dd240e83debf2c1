"""Sending a job's files with its brief, which saves the subagent the request in which it would read them."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.files import read_bytes
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.opencode import before, results
from ocrew_guard.opencode.calls import resolve
from ocrew_guard.opencode.protocol import ToolCall
from ocrew_guard.rules.rulebook import Rulebook

# In bytes. In a longer file, a search for the place costs less than the whole text in every request.
LONGEST_FILE = 12_000
LONGEST_TOTAL = 30_000
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")


def texts_of(project: Project, rulebook: Rulebook, role: str, paths: Sequence[str]) -> str:
    """The short text files among the paths, as the role's own `read` would show them."""
    parts = []
    room = LONGEST_TOTAL
    for path in paths:
        if _has_own_instructions(project, path):
            continue
        text = _read_as(project, rulebook, role, path)
        if text and len(text) <= room:
            room -= len(text)
            lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
            numbered = [f"{number}: {line}" for number, line in enumerate(lines, 1)]
            parts.append("\n".join([f"<file {path}>", *numbered, "</file>"]))
    if not parts:
        return ""
    return "\n".join(["[ocrew] These files were just read for you:", *parts])


def _has_own_instructions(project: Project, path: str) -> bool:
    """OpenCode adds a folder's instructions to a `read` below it, so such a file is left to that tool."""
    folder = os.path.dirname(path)
    while folder:
        if any(os.path.exists(project.absolute(f"{folder}/{name}")) for name in INSTRUCTION_FILES):
            return True
        folder = os.path.dirname(folder)
    return False


def _read_as(project: Project, rulebook: Rulebook, role: str, path: str) -> str:
    """Nothing for a file that is long or binary, or that the role may not read without asking."""
    if not os.path.isfile(project.absolute(path)):
        return ""
    if rulebook.of(role).decide_path(project, "read", path).action != "allow":
        return ""
    call = ToolCall("read", {"path": path}, rulebook=rulebook)
    try:
        before.decide(project, Actor(role, "", "", 0), call)
        content = read_bytes(project.absolute(path), LONGEST_FILE + 1)
        text = content.decode("utf-8-sig")
    except (Refusal, OSError, UnicodeDecodeError):
        return ""
    if len(content) > LONGEST_FILE or "\0" in text:
        return ""
    return results.masked(project, call, resolve(project, call), [text])[0]
