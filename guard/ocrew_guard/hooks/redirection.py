"""Checking claims where .git/hooks cannot be used: `core.hooksPath` is set, or the folder is a symlink.

An include at the end of .git/config outranks a hook manager's setting, even when that is written again. It
includes a file that exists only while something is claimed, and that points git at the guard's own hooks.
Those check the claims and then run the person's hooks.
"""

from __future__ import annotations

import contextlib
import os
from typing import NamedTuple

from ocrew_guard.core import claim_hook, git
from ocrew_guard.core.files import keep_current, read_text
from ocrew_guard.core.git_includes import conditional_includes
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import scripts

INCLUDE = "ocrew/hooks.gitconfig"


class HooksConfig(NamedTuple):
    folder: str  # the person's core.hooksPath, if they have one
    scope: str  # the kind of config file that sets it
    includes: list[str]  # the keys of our includes
    outranked: bool  # whether the person's setting comes after them


def read(project: Project, top: str) -> HooksConfig:
    listing = ("--show-scope", "-z", "--get-regexp", r"^(core\.hookspath|includeif\..*)$")
    words = git.git(project, "config", *listing, check=False, cwd=top).split("\0")
    found = HooksConfig("", "", [], False)
    for scope, entry in zip(words[::2], words[1::2]):
        key, _, value = entry.partition("\n")
        if scope == "local" and value == INCLUDE:
            found.includes.append(key)
        elif key == "core.hookspath" and scope != "command" and not value.endswith("/ocrew/hooks"):
            found = found._replace(folder=value, scope=scope, outranked=bool(found.includes))
    return found


def is_needed(project: Project, config: HooksConfig) -> bool:
    """In a project that has husky, the next `npm install` sets `core.hooksPath` if it is not set yet."""
    if config.folder or os.path.isdir(os.path.join(project.top, ".husky")):
        return True
    return os.path.islink(os.path.join(project.common_dir, "hooks"))


def is_in_place(project: Project, config: HooksConfig) -> bool:
    hook = os.path.join(project.shared_dir, "hooks", "pre-commit")
    return (
        _is_included(project, config)
        and claim_hook.mark_name(project.prefix) in read_text(os.path.join(project.common_dir, INCLUDE))
        and read_text(hook) == scripts.passing_on("pre-commit")
        and os.access(hook, os.X_OK)
    )


def _is_included(project: Project, config: HooksConfig) -> bool:
    wanted = [key.lower() for key in conditional_includes(project)]
    return not config.outranked and [key.lower() for key in config.includes] == wanted


def put_in(project: Project, config: HooksConfig, prefixes: list[str]) -> None:
    persons = os.path.join(project.top, os.path.expanduser(config.folder or f"{project.common_dir}/hooks"))
    for hook in scripts.ALL_HOOKS:
        path = os.path.join(project.shared_dir, "hooks", hook)
        if hook in scripts.COMMON_HOOKS or os.path.exists(os.path.join(persons, hook)):
            keep_current(path, scripts.passing_on(hook), 0o755)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)
    # Git ignores an include whose file is missing.
    marks = "".join(f"\tpath = {claim_hook.mark_name(prefix)}\n" for prefix in prefixes)
    keep_current(os.path.join(project.common_dir, INCLUDE), f"[include]\n{marks}")
    if not _is_included(project, config):
        take_out(project, config)
        # Conditional, so that a clone that is moved falls back to its own hooks.
        for key in conditional_includes(project):
            git.git(project, "config", "--local", "--add", key, INCLUDE)


def take_out(project: Project, config: HooksConfig) -> None:
    for key in dict.fromkeys(config.includes):
        git.git(project, "config", "--local", "--unset-all", key, INCLUDE)
