"""The shell that an agent gets: no keys, no git writes and, under bubblewrap, a narrowed file system."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.files import keep_current
from ocrew_guard.core.people import AGENT_VARIABLE
from ocrew_guard.core.project import Project
from ocrew_guard.policy import secrets
from ocrew_guard.policy.paths import PERSONAL_CONFIG, covers, expand, hidden_places, named_secret
from ocrew_guard.policy.scan import Found
from ocrew_guard.rules.wildcard import matches_path

# A user namespace keeps /proc/PID/environ of outside processes closed. Process ids and the network stay
# shared, so that an agent can reach, and later stop, a server that it started.
BASE = ("--unshare-user-try", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev")
CREDENTIAL_VARIABLES = ("SSH_AUTH_SOCK", "SSH_ASKPASS", "GIT_ASKPASS", "DBUS_SESSION_BUS_ADDRESS", "BASH_ENV")
# Each key is read only by the commands named beside it, and git stops on a value that it cannot parse.
# That holds however git is spelt or started, needs no sandbox, and also covers `git clean`, which writes
# nothing under .git and runs no hook.
GIT_LOCKS = {
    "commit.status": "commit",
    "push.followTags": "push",
    "merge.stat": "merge",
    "rebase.stat": "rebase",
    "stash.showStat": "stash",
    "clean.requireForce": "clean",
    "checkout.workers": "reset, restore or check out files",
}
LOCK_MESSAGE = "ocrew: an agent's shell may not"
WRAPPER = """#!/bin/sh
# Written by ocrew. A command that a person types comes without OCREW_LAUNCH, and runs as it is.
[ -n "$OCREW_LAUNCH" ] || exec {shell} "$@"
eval "$OCREW_LAUNCH"
"""


def quote(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"


def _on_path(program: str) -> str:
    places = (os.path.join(folder, program) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((place for place in places if os.access(place, os.X_OK)), "")


def probe() -> tuple[str, str]:
    """The path of a bubblewrap that works here, or nothing and the reason."""
    import subprocess

    program = _on_path("bwrap")
    if not program:
        return "", "bubblewrap (bwrap) is not installed"
    done = subprocess.run([program, *BASE, "/bin/sh", "-c", ":"], capture_output=True, text=True)
    return ("", done.stderr.strip() or "bwrap cannot start here") if done.returncode else (program, "")


def chosen(project: Project, working: str) -> str:
    """The bubblewrap to use, given the one that works."""
    mode = project.settings.sandbox.mode
    if mode == "required" and not working:
        raise Refusal(
            "This project runs commands only in a sandbox, and bubblewrap does not work here. "
            f"Ask the person to run `ocrew doctor`. {setting('sandbox.mode')}"
        )
    return "" if mode == "off" else working


def wrapper(project: Project) -> str:
    """The program that OpenCode starts as its shell. It chooses arguments by that program's name."""
    shell = os.environ.get("SHELL", "")
    if os.path.basename(shell) != "zsh":
        shell = _on_path("bash") or "/bin/sh"
    path = os.path.join(project.shared_dir, "bin", os.path.basename(shell))
    keep_current(path, WRAPPER.format(shell=quote(shell)), 0o755)
    return path


def launch(
    project: Project, role: str, bwrap: str, found: Found, read_only: Sequence[str] = (), mark: str = ""
) -> str:
    """Shell code that replaces its own process with the agent's shell, passing on its arguments."""
    needs = project.settings.needs_of(role)
    hidden = [*project.settings.secrets.env, *CREDENTIAL_VARIABLES]
    hidden += sorted(secrets.in_files(project, found.secret).names)
    kept = ["*[!A-Za-z0-9_]*", "[0-9]*", *needs.env]
    command = [_on_path("bash") or "/bin/sh"]
    if bwrap:
        command = [bwrap, *BASE, *_mounts(project, role, found, read_only, list(needs.files)), *command]
    exports = {AGENT_VARIABLE: role, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    lines = [
        f"echo $$ > {quote(mark)}" if mark else "",
        "set -f; unset OCREW_LAUNCH; ocrew_n=${GIT_CONFIG_COUNT:-0}",
        "for ocrew_name in $(env | cut -d= -f1); do case $ocrew_name in",
        f'{"|".join(kept)}) ;; {"|".join(hidden)}) unset "$ocrew_name" ;; esac; done',
        *(f"export {name}={quote(value)}" for name, value in exports.items()),
    ]
    for key in conditional_includes(project, "/modules/"):
        lines += [
            f'export "GIT_CONFIG_KEY_$ocrew_n"={quote(key)}',
            f'export "GIT_CONFIG_VALUE_$ocrew_n"={quote(_git_locks(project))}; ocrew_n=$((ocrew_n + 1))',
        ]
    lines += ['export GIT_CONFIG_COUNT="$ocrew_n"', f'exec {" ".join(map(quote, command))} "$@"']
    return "\n".join(lines)


def conditional_includes(project: Project, *also: str) -> list[str]:
    """Keys that include a git config file in this clone's worktrees, and in no unrelated repository."""
    literal = "".join("\\" + c if c in "*?[]\\" else c for c in project.common_dir)
    return [f"includeIf.gitdir:{literal}{below}.path" for below in ("", "/worktrees/", *also)]


def _git_locks(project: Project) -> str:
    path = os.path.join(project.shared_dir, "agents.gitconfig")
    sections = (
        "[{}]\n\t{} = {} {}\n".format(*key.split("."), LOCK_MESSAGE, verb) for key, verb in GIT_LOCKS.items()
    )
    keep_current(path, "".join(sections) + "[credential]\n\thelper =\n")
    return path


def _mounts(
    project: Project, role: str, found: Found, read_only: Sequence[str], needed: list[str]
) -> list[str]:
    """Later mounts lie over earlier ones: scratch space, the worktree, then what must not be touched."""
    mounts: list[str] = []

    def bind(option: str, places: Sequence[str]) -> None:
        for place in places:
            mounts.extend((option, place, place))

    def real(paths: Sequence[str]) -> list[str]:
        return [os.path.realpath(project.absolute(path)) for path in paths]

    writable = [place for path in project.settings.sandbox.writable for place in expand(project, path)]
    for place in writable:
        with contextlib.suppress(OSError):
            os.makedirs(place, exist_ok=True)
    bind("--bind-try", [*real(["/tmp", "/var/tmp", os.environ.get("TMPDIR") or "/tmp"]), *writable])
    bind("--ro-bind-try", [place for path in PERSONAL_CONFIG for place in expand(project, path)])
    others = [top for top in project.worktrees().values() if top != project.top]
    bind("--ro-bind-try", [top for top in others if covers(top, project.top)])
    bind("--ro-bind" if role in project.settings.read_only else "--bind", [project.top])
    bind("--ro-bind-try", [top for top in others if not covers(top, project.top)])
    bind("--ro-bind-try", real([*found.protected, *read_only, project.common_dir, project.top + "/.git"]))

    beside = [
        os.path.join(folder, name)
        for folder in {os.path.join(top, prefix) for top in others for prefix in ("", project.prefix)}
        if os.path.isdir(folder)
        for name in os.listdir(folder)
        if named_secret(project, name) and os.path.isfile(os.path.join(folder, name))
    ]
    allowed = {place for path in needed for place in expand(project, path)}
    bind("--ro-bind-try", real([path for path in found.secret if matches_path(path, needed)]))
    secret = real([*(path for path in found.secret if not matches_path(path, needed)), *beside])
    empty = os.path.join(project.shared_dir, "empty")
    keep_current(empty, "")
    agent_socket = [os.environ["SSH_AUTH_SOCK"]] if os.environ.get("SSH_AUTH_SOCK") else []
    if "SSH_AUTH_SOCK" in project.settings.needs_of(role).env:
        agent_socket = []
    for place in sorted({*secret, *hidden_places(project), *real(agent_socket)} - allowed, reverse=True):
        if os.path.isdir(place):
            mounts += ["--tmpfs", place]
        elif os.path.exists(place):
            mounts += ["--ro-bind", empty, place]
    return mounts


def explain_failure(output: str) -> str:
    """A note for an agent whose command ran into the sandbox."""
    if LOCK_MESSAGE in output or ("/.git/" in output and ".lock': Read-only file system" in output):
        return (
            "No agent's shell writes to git or discards changes through it. To undo your own edit, edit the "
            "file. For a commit, call crew_request_commit; the committing role uses crew_git. "
            + setting("committer")
        )
    if any(sign in output for sign in ("Read-only file system", "EROFS", "Device or resource busy")):
        return (
            "The sandbox keeps these read-only: git's files, protected files, paths that others have "
            "claimed, all outside the worktree and its caches, and everything for a read-only role. Do not "
            "work around it; report what you need. Give a formatter only the paths that you changed. "
            + setting('protected", "read_only" and "sandbox.writable')
        )
    return ""
