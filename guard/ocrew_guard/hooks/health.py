"""Whether a person's commit meets the check of claims. This reads files, and runs no hook."""

from __future__ import annotations

import os

from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import chaining, redirection, scripts
from ocrew_guard.ledger import claim_mark

REMEDY = "Run `ocrew guard install`."


def examine(project: Project, top: str) -> tuple[str, str]:
    """The level and the text of the doctor's line for one worktree."""
    config = redirection.read(project, top)
    folder = os.path.join(project.common_dir, "hooks")
    if config.scope == "worktree":
        return "fail", f"{top} sets its own core.hooksPath, so its commits are not checked against claims"
    if read_text(os.path.join(project.shared_dir, scripts.CHECK_FILE)) != scripts.CHECK:
        return "fail", f"the check of claims is missing or out of date in {top}. {REMEDY}"
    if redirection.is_needed(project, config):
        in_place, cause = redirection.is_in_place(project, config), "core.hooksPath"
    else:
        in_place, cause = chaining.is_in_place(folder), chaining.manager_of(f"{folder}/{chaining.HOOK}")
    if in_place:
        return "ok", f"fire in {top}"
    if cause and not os.path.exists(claim_mark.path_of(project)):
        return (
            "warn",
            f"{cause} displaced the check of claims in {top}; it is put back when something is claimed",
        )
    return "fail", f"commits in {top} are not checked against claims. {REMEDY}"
