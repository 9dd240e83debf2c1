"""Whether a person's commit meets the check of claims. This reads files, and runs no hook."""

from __future__ import annotations

import os

from ocrew_guard.core import claim_hook
from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import chaining, redirection, scripts

REMEDY = "Run `ocrew guard install`."


def examine(project: Project, top: str) -> tuple[str, str]:
    """The level and the text of the doctor's line for one worktree."""
    config = redirection.read(project, top)
    folder = os.path.join(project.common_dir, "hooks")
    if config.scope == "worktree":
        return "fail", f"{top} sets its own core.hooksPath, so its commits are not checked against claims"
    check = read_text(os.path.join(project.shared_dir, scripts.CHECK_FILE))
    has_old_hooks = chaining.has_old_hooks(folder)
    if not check and not has_old_hooks and not claim_hook.is_anything_claimed(project):
        return "ok", f"nothing is claimed in {top}, and the check of claims is set up when OpenCode starts"
    if check != scripts.CHECK or has_old_hooks:
        return "fail", f"the check of claims is missing or out of date in {top}. {REMEDY}"
    if _is_in_place(project, config, folder):
        return "ok", f"commits in {top} are checked against claims"
    if claim_hook.is_anything_claimed(project):
        return "fail", f"commits in {top} are not checked against claims. {REMEDY}"
    return "warn", f"the check of claims was displaced in {top}; it is put back when something is claimed"


def _is_in_place(project: Project, config: redirection.HooksConfig, folder: str) -> bool:
    if redirection.is_needed(project, config):
        return redirection.is_in_place(project, config)
    if claim_hook.waiting_hook(project) and not claim_hook.is_anything_claimed(project):
        return not chaining.has_others(folder)
    return chaining.is_in_place(folder)
