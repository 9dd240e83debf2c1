"""Keeping an agent's git from writing to this clone, with a sandbox or without."""

from __future__ import annotations

import json
import os

from ocrew_guard.core.files import keep_current
from ocrew_guard.core.git_includes import conditional_includes
from ocrew_guard.core.project import Project
from ocrew_guard.policy.reflogs import AGENT_NAME

# Each key is read only by the commands named beside it, and git stops on a value that it cannot parse.
# That holds however git is spelt or started, needs no sandbox, and also covers `git clean`, which writes
# nothing under .git and runs no hook.
LOCKS = {
    "commit.status": "commit",
    "push.followTags": "push",
    "merge.stat": "merge",
    "rebase.stat": "rebase",
    "clean.requireForce": "clean",
    "checkout.workers": "reset, restore or check out files",
}
MESSAGE = "ocrew: an agent's shell may not"
# These also stop git's plumbing, which reads none of the keys above. Only an agent's git is sent to them.
REFUSAL = f'echo "{MESSAGE} commit, tag, push or move a ref." >&2; exit 1'
HOOKS = {"pre-push": REFUSAL, "reference-transaction": f'if [ "$1" = prepared ]; then {REFUSAL}; fi'}


def config(project: Project) -> dict[str, str]:
    """The git settings that put the locks on this clone and its submodules."""
    text = f"[committer]\n\tname = {AGENT_NAME}\n"
    for key, verb in LOCKS.items():
        section, name = key.split(".")
        text += f"[{section}]\n\t{name} = {MESSAGE} {verb}\n"
    hooks = os.path.join(project.shared_dir, "agent-hooks")
    for name, body in HOOKS.items():
        keep_current(os.path.join(hooks, name), f"#!/bin/sh\n{body}\n", 0o755)
    text += f"[core]\n\thooksPath = {json.dumps(hooks, ensure_ascii=False)}\n"
    path = os.path.join(project.shared_dir, "agents.gitconfig")
    keep_current(path, text + "[credential]\n\thelper =\n")
    return dict.fromkeys(conditional_includes(project, "/modules/"), path)
