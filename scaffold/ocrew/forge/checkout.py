"""What the forge commands need from the local clone."""

import re
import subprocess
from pathlib import Path

from ocrew.forge.keys import Token, git_login
from ocrew_guard.delivery.refused_pushes import missing_right
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, environment, git


def setting(root: Path, key: str) -> str:
    return git(root, "config", "--default=", "--get", key)


def remotes(root: Path) -> dict[str, str]:
    """Addresses by name, `origin` first."""
    found = re.findall(r"^(\S+)\t(.*) \(push\)$", git(root, "remote", "-v"), re.MULTILINE)
    addresses = dict(found)
    if "origin" in addresses:
        return {"origin": addresses["origin"]} | addresses
    return addresses


def has_branch(root: Path, name: str) -> bool:
    return bool(git(root, "branch", "--list", name))


def head_commit(root: Path) -> str:
    return git(root, "rev-parse", "--verify", "HEAD")


def current_branch(root: Path) -> str:
    name = git(root, "branch", "--show-current")
    if not name:
        raise OcrewError("HEAD is on no branch. Switch to one first.")
    return name


def main_branch(root: Path) -> str:
    for name in ("main", "master"):
        if has_branch(root, name):
            return name
    name = current_branch(root)
    if not has_branch(root, name):
        raise OcrewError("There is no commit to push yet. Commit first.", root)
    return name


def committed_text(root: Path, revision: str, path: str) -> str | None:
    """`path` is from the top of the repository."""
    return ask_git(root, "cat-file", "blob", f"{revision}:{path}")


def push(root: Path, url: str, token: Token, remote: str, branch: str, target: str) -> None:
    """Unlike ocrew's other git calls, this runs the person's hooks, which may scan or upload files."""
    command = ["git", "push", "-q", remote, f"refs/heads/{branch}:refs/heads/{target}"]
    if branch == target and not setting(root, f"branch.{branch}.remote"):
        command.append("--set-upstream")
    env = environment(git_login(url, token))
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = token.hidden_in(done.stderr.strip())
        raise OcrewError(f"git push failed: {said}\n{missing_right(said)}".strip())
