"""Masking the secrets in a tool's result."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ocrew_guard.core.project import Project
from ocrew_guard.opencode.calls import Resolved
from ocrew_guard.opencode.protocol import ToolCall
from ocrew_guard.policy import secrets
from ocrew_guard.policy.secrets import inventory, strays
from ocrew_guard.rules.rulebook import Rulebook


def masked(project: Project, request: ToolCall, resolved: Resolved, texts: Sequence[str]) -> list[str]:
    is_shell = resolved.call.tool == "shell"
    if request.rulebook:
        _heed_read_denies(project, request.rulebook)
    shown = [*resolved.named, *_files_found(project, request, texts)]
    listed = inventory.after_reading(project, [] if resolved.call.tool == "edit" else shown)
    # Outside the project lie the files in which OpenCode keeps long output.
    may_quote_a_secret_file = is_shell or any(
        path in listed.private or path.startswith("../") for path in shown
    )
    known = secrets.known(project)
    texts = [secrets.mask(text, known, assignments=may_quote_a_secret_file) for text in texts]
    return [strays.mask(project, text) for text in texts]


def _files_found(project: Project, request: ToolCall, texts: Sequence[str]) -> list[str]:
    """The grep tool names a file, and then indents its lines."""
    if request.tool != "grep":
        return []
    lines = (line for text in texts for line in text.split("\n"))
    names = (line[:-1] for line in lines if line.endswith(":") and not line.startswith(" "))
    return [project.relative(os.path.join(request.directory, name)) for name in names if "\0" not in name]


def _heed_read_denies(project: Project, rulebook: Rulebook) -> None:
    """Programs may load a tracked file that an owner has closed, so its secrets have to be known."""
    denied = set()
    for role in rulebook.agents:
        for rule in rulebook.of(role).for_tool("read"):
            if rule.action == "deny" and rule.pattern != "*":
                denied.add(rule.pattern.removeprefix(project.prefix))
    patterns = sorted(denied.difference(project.settings.secrets.files))
    if patterns != inventory.current(project).denied:
        inventory.take(project, denied=patterns)
