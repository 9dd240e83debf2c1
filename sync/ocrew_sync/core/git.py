"""Run git on somebody's repository without running anything that the repository brings."""

import os
import subprocess
from pathlib import Path

from ocrew_sync.core.errors import OcrewError

# Inside a hook these point at the repository that called us.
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
    f"GIT_{who}_{part}": value
    for who in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "ocrew"), ("EMAIL", "ocrew@localhost"))
}
TIMEOUT_SECONDS = 600


class GitError(OcrewError):
    pass


def environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in INHERITED}
    return {**kept, "GIT_TERMINAL_PROMPT": "0", **(extra or {})}


def git_bytes(folder: Path, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    settings = [word for setting in NO_FOREIGN_CODE for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", "-C", folder, *settings, *args],
            input=stdin,
            capture_output=True,
            env=environment(env),
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git {args[0]} gave no answer in {TIMEOUT_SECONDS} seconds") from None
    if done.returncode:
        raise GitError(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git(folder: Path, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
    return os.fsdecode(git_bytes(folder, *args, stdin=stdin, env=env)).removesuffix("\n")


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
