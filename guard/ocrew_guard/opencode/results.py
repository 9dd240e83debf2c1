"""Masking the secrets in a tool's result."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import without_colour
from ocrew_guard.opencode import searches
from ocrew_guard.opencode.calls import Resolved
from ocrew_guard.opencode.protocol import ToolCall
from ocrew_guard.policy import reading, secrets
from ocrew_guard.policy.secrets import files, refreshing, strays


def masked(project: Project, request: ToolCall, resolved: Resolved, texts: Sequence[str]) -> list[str]:
    tool = resolved.call.tool
    shown = _files_shown(project, request, resolved, texts)
    listed = refreshing.after_reading(project, shown)
    # Outside the project lie the files in which OpenCode keeps long output.
    may_quote_a_secret_file = tool == "shell" or any(
        path in listed.private or path.startswith("../") for path in shown
    )
    may_quote_a_log = tool == "shell" or not all(map(files.SOURCE_FILE.fullmatch, shown))
    known = secrets.known(project)
    masked_texts = {}
    for text in set(texts):  # OpenCode repeats the output in the result's metadata
        plain = without_colour(text)  # A colour code in the middle of a secret would hide it from the mask.
        without_known = secrets.mask(plain, known, assignments=may_quote_a_secret_file)
        without_any = strays.mask(project, without_known, by_name=may_quote_a_log)
        # A file with no secret is shown exactly, so that the agent can edit it.
        masked_texts[text] = text if without_any == plain else without_any
    return [masked_texts[text] for text in texts]


def _files_shown(project: Project, request: ToolCall, resolved: Resolved, texts: Sequence[str]) -> list[str]:
    """The files whose content the result may hold, as far as the call or the result names them."""
    tool = resolved.call.tool
    if tool == "read":
        return resolved.named
    paths = []
    if tool == "shell":
        for invocation in searches.invocations_of(project, request):
            paths += [file.full for file in reading.files_read_by(invocation)]
    elif tool == "grep":
        for line in "\n".join(texts).split("\n"):
            if name := searches.file_in_listing(line):
                paths.append(os.path.join(request.directory, name))
    return [project.relative(path) for path in paths]
