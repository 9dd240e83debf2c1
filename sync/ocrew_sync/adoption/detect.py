"""Answers that a repository gives by itself."""

import re
import shlex
from pathlib import Path
from typing import Any

from ocrew_sync.core.git import ask_git
from ocrew_sync.core.text import read_text
from ocrew_sync.project.discovery import NOT_SEARCHED
from ocrew_sync.rendering.answers import Given

MANIFESTS = {
    "python": ("pyproject.toml", "setup.py", "requirements.txt"),
    "node": ("package.json",),
    "go": ("go.mod",),
    "rust": ("Cargo.toml",),
}
RUNNERS = {
    "python": {"uv.lock": "uv run pytest", "poetry.lock": "poetry run pytest", "": "python3 -m pytest"},
    "node": {
        "pnpm-lock.yaml": "pnpm test",
        "yarn.lock": "yarn test",
        "bun.lock": "bun run test",
        "": "npm test",
    },
    "go": {"": "go test ./..."},
    "rust": {"": "cargo test"},
}
REMOTE = re.compile(
    r"(?:(?P<web>https?)://|ssh://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?P<port>:\d+(?=/))?[:/]"
    r"(?P<base>(?:[\w.-]+/)*?)(?P<repo>\w[\w.-]*/[\w.-]+?)(?:\.git)?/?",
    re.ASCII,
)
OTHER_FORGES = re.compile(r"github|gitlab|bitbucket|azure|visualstudio|amazonaws|googlesource|sr\.ht")


def detect_answers(root: Path) -> dict[str, Given]:
    return {name: Given(value) for name, value in (_stack_and_tests(root) | _forge(root)).items()}


def _stack_and_tests(root: Path) -> dict[str, Any]:
    below = sorted(path for path in root.iterdir() if path.name[0] != "." and path.name not in NOT_SEARCHED)
    stacks, commands = [], []
    for stack, manifests in MANIFESTS.items():
        folders = [
            folder for folder in (root, *below) if any((folder / name).is_file() for name in manifests)
        ]
        stacks += [stack] if folders else []
        for folder in [root] if root in folders else folders:
            if stack != "node" or _has_test_script(folder):
                command = next(run for lock, run in RUNNERS[stack].items() if (folder / lock).exists())
                commands.append(
                    command if folder == root else f"(cd {shlex.quote(folder.name)} && {command})"
                )
    if (root / "Makefile").is_file() and re.search(r"^test\s*:", read_text(root / "Makefile"), re.MULTILINE):
        commands = ["make test"]
    return {"stack": stacks or ["other"]} | ({"test_command": " && ".join(commands)} if commands else {})


def _has_test_script(folder: Path) -> bool:
    return bool(re.search(r'"test"\s*:\s*"(?!echo \\"Error: no test)', read_text(folder / "package.json")))


def _forge(root: Path) -> dict[str, Any]:
    remote = REMOTE.fullmatch(ask_git(root, "config", "remote.origin.url") or "")
    # A host with no dot is a folder or an SSH alias, unless it came with http.
    if (
        not remote
        or OTHER_FORGES.search(remote["host"])
        or not (remote["web"] or "." in remote["host"].strip("."))
    ):
        return {}
    if not remote["web"]:
        return {"forge_url": f"https://{remote['host']}", "forge_repo": remote["repo"]}
    url = f"{remote['web']}://{remote['host']}{remote['port'] or ''}/{remote['base']}"
    return {"forge_url": url.rstrip("/"), "forge_repo": remote["repo"]}
