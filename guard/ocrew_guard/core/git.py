"""Running git in the project, as the person."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterable, Mapping

from ocrew_guard.core import generated
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project

# Inherited from a hook, these would point git at another index or repository.
INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE")
# These run people's hooks, which would inherit the literal reading of paths.
RUN_HOOKS = ("commit", "merge", "push", "fetch", "switch", "checkout", "worktree")
REBASING = ("rebase-merge", "rebase-apply")


def run(
    project: Project, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, cwd: str = ""
) -> subprocess.CompletedProcess[bytes]:
    variables = {name: value for name, value in os.environ.items() if name not in INHERITED}
    variables.update(GIT_TERMINAL_PROMPT="0", GIT_OPTIONAL_LOCKS="0")
    if args[0] not in RUN_HOOKS:
        variables["GIT_LITERAL_PATHSPECS"] = "1"
    with subprocess.Popen(
        ["git", *args],
        cwd=cwd or project.root,
        env={**variables, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,  # a password prompt must fail, not draw over OpenCode's screen
    ) as process:
        try:
            stdout, stderr = process.communicate(stdin)
        except BaseException:
            # The call was stopped. This ends git's hooks and helpers too, and lets git remove its locks.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGTERM)
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def git(
    project: Project,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    check: bool = True,
    cwd: str = "",
) -> str:
    done = run(project, *args, stdin=stdin, env=env, cwd=cwd)
    if check and done.returncode:
        raise GuardError(f"git {args[0]} failed:\n{said(done)}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def said(done: subprocess.CompletedProcess[bytes]) -> str:
    return (done.stdout + done.stderr).decode(errors="replace").strip()[-4000:]


def head(project: Project) -> str:
    return git(project, "rev-parse", "--quiet", "--verify", "HEAD", check=False)


def branch(project: Project) -> str:
    return git(project, "branch", "--show-current")


def merging(project: Project) -> bool:
    return os.path.exists(os.path.join(project.git_dir, "MERGE_HEAD"))


def identity(project: Project) -> dict[str, str]:
    """Variables that supply an author where git has none."""
    if run(project, "var", "GIT_COMMITTER_IDENT").returncode == 0:
        return {}
    fields = {"NAME": "ocrew", "EMAIL": "ocrew@localhost"}
    return {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in fields.items()}


def without_hooks(*settings: str) -> dict[str, str]:
    """Variables with which git starts no hook, and has these further settings, each as KEY=VALUE."""
    variables = {}
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for setting in (f"core.hooksPath={os.devnull}", *settings):
        key, _, value = setting.partition("=")
        variables.update({f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value})
        count += 1
    return {**variables, "GIT_CONFIG_COUNT": str(count)}


def unknown_files(project: Project, folder: str = "") -> tuple[list[str], list[str]]:
    """The untracked files, and the ignored files and folders, from the top of the folder's repository.

    An installed folder counts as ignored even where nobody has told git so.
    """
    options = ("--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
    entries = git(project, "status", "--no-renames", *options, cwd=folder).split("\0")
    installed_part = generated.installed_under(folder or project.top)
    unknown = [entry[3:] for entry in entries if entry.startswith("??")]
    ignored = [entry[3:].rstrip("/") for entry in entries if entry.startswith("!!")]
    installed = set(map(installed_part, unknown)) - {""}
    ignored = [path for path in ignored if installed_part(path) not in installed]
    return [path for path in unknown if not installed_part(path)], [*ignored, *sorted(installed)]


def nul_separated(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def from_top(project: Project, path: str) -> str:
    """The project's name for a path that git gave from the top of the worktree."""
    return os.path.relpath(os.path.join(project.top, path), project.root) if project.prefix else path


def changed_names(project: Project, *args: str, env: Mapping[str, str] | None = None) -> list[str]:
    """The paths in a diff, with both names of a rename."""
    names = git(project, "diff", "--name-only", "--no-renames", "--no-relative", "-z", *args, env=env)
    return [from_top(project, name) for name in names.split("\0") if name]
