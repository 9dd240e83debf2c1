"""Answers that a repository gives by itself."""

import re
import shlex
from pathlib import Path
from typing import Any

from ocrew_sync.core.text import read_text
from ocrew_sync.planning.forges import origin_answers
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


def detect_answers(root: Path) -> dict[str, Given]:
    return {name: Given(value) for name, value in _stack_and_tests(root).items()} | origin_answers(root)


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
