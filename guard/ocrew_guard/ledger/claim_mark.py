"""Keeping the project's mark (see core/claim_hook.py) true to the claims in the ledger."""

from __future__ import annotations

import contextlib
import json
import os

from ocrew_guard.core import claim_hook
from ocrew_guard.core.files import keep_current
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.state import State


def path_of(project: Project) -> str:
    return os.path.join(project.shared_dir, claim_hook.mark_name(project.prefix))


def update(project: Project, state: State) -> None:
    """The mark is a git config file. A clone that needs it includes it; see hooks/redirection.py."""
    if state.claims:
        folder = json.dumps(os.path.join(project.shared_dir, "hooks"), ensure_ascii=False)
        keep_current(path_of(project), f"[core]\n\thooksPath = {folder}\n")
    else:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path_of(project))
    claim_hook.follow_marks(project)
