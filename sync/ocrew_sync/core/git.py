"""Run git on somebody's repository without running anything that the repository brings."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ocrew_sync.core.errors import OcrewError

# When ocrew runs in a git hook, these would send git to the hook's repository instead of the one we name.
INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)
NO_FOREIGN_CODE = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "protocol.ext.allow=never")
STAND_IN_IDENTITY = {
    "GIT_AUTHOR_NAME": "ocrew",
    "GIT_AUTHOR_EMAIL": "ocrew@localhost",
    "GIT_COMMITTER_NAME": "ocrew",
    "GIT_COMMITTER_EMAIL": "ocrew@localhost",
}
# Only these get a time limit. With one, Python polls for git's exit, which slows every short call down.
NETWORK_COMMANDS = frozenset({"clone", "fetch", "push", "ls-remote"})
TIMEOUT_SECONDS = 600


class GitError(OcrewError):
    pass


def environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in INHERITED}
    return {**kept, "GIT_TERMINAL_PROMPT": "0", **(extra or {})}


def git_bytes(
    folder: Path,
    *args: str,
    stdin: bytes = b"",
    env: dict[str, str] | None = None,
    settings: Sequence[str] = (),
) -> bytes:
    """`settings` are NAME=VALUE pairs of git's configuration, for this call alone."""
    command = ["git", "-C", os.fspath(folder)]
    for setting in (*NO_FOREIGN_CODE, *settings):
        command += ["-c", setting]
    timeout = TIMEOUT_SECONDS if NETWORK_COMMANDS.intersection(args) else None
    try:
        done = subprocess.run(
            [*command, *args], input=stdin, capture_output=True, env=environment(env), timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git {args[0]} gave no answer in {TIMEOUT_SECONDS} seconds") from None
    if done.returncode:
        raise GitError(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git(
    folder: Path,
    *args: str,
    stdin: bytes = b"",
    env: dict[str, str] | None = None,
    settings: Sequence[str] = (),
) -> str:
    return os.fsdecode(git_bytes(folder, *args, stdin=stdin, env=env, settings=settings)).removesuffix("\n")


def ask_git(folder: Path, *args: str, stdin: bytes = b"") -> str | None:
    """For questions that git answers with its exit status: None means no."""
    try:
        return git(folder, *args, stdin=stdin)
    except GitError:
        return None


def commit_id(folder: Path, revision: str) -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")


def identity(folder: Path) -> dict[str, str]:
    """Environment that lets a commit succeed where git knows no name or address."""
    return {} if ask_git(folder, "var", "GIT_COMMITTER_IDENT") else STAND_IN_IDENTITY
