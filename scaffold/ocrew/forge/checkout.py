"""What the forge commands need from the local clone."""

import re
import subprocess
from pathlib import Path

from ocrew.forge.keys import git_login
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import environment, git
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.project.discovery import repository_top

CHECK_WORKFLOWS = ("ci.yml", "crew.yml")


def setting(root: Path, key: str) -> str:
    return git(root, "config", "--default=", "--get", key)


def remotes(root: Path) -> dict[str, str]:
    """Addresses by name, `origin` first."""
    found = re.findall(r"^(\S+)\t(.*) \(push\)$", git(root, "remote", "-v"), re.MULTILINE)
    return dict(sorted(found, key=lambda remote: remote[0] != "origin"))


def has_branch(root: Path, name: str) -> bool:
    return bool(git(root, "branch", "--list", name))


def head_commit(root: Path) -> str:
    return git(root, "rev-parse", "--verify", "HEAD")


def current_branch(root: Path) -> str:
    if not (name := git(root, "branch", "--show-current")):
        raise OcrewError("HEAD is on no branch. Switch to one first.")
    return name


def main_branch(root: Path) -> str:
    for name in ("main", "master"):
        if has_branch(root, name):
            return name
    if not has_branch(root, name := current_branch(root)):
        raise OcrewError("There is no commit to push yet. Commit first.", root)
    return name


def first_push(root: Path, url: str, remote: str, branch: str) -> None:
    """With the person's own hooks, which may scan for secrets or upload large files."""
    tracking = () if setting(root, f"branch.{branch}.remote") else ("--set-upstream",)
    command = ["git", "push", "-q", *tracking, remote, f"refs/heads/{branch}"]
    done = subprocess.run(command, cwd=root, env=environment(git_login(url)), capture_output=True, text=True)
    if done.returncode:
        raise OcrewError(f"git push failed: {done.stderr.strip()}")


def required_checks(root: Path) -> list[str]:
    """Status patterns of the crew's workflows; one that skips pull requests would block every merge."""
    checks = []
    top = repository_top(root) or root
    for file in (top / ".forgejo/workflows" / name for name in CHECK_WORKFLOWS):
        workflow = parse_yaml(read_text(file), str(file)).value if file.exists() else None
        if isinstance(workflow, dict) and "pull_request" in str(workflow.get("on")):
            checks.append(f"{workflow.get('name', file.name)} / *")
    return checks
