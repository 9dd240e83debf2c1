"""Installing, linting and testing each stack, wherever in the repository its code is."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ocrew_guard.ci.runner import Failed, Finding, add_to_path, annotate, execute
from ocrew_guard.core.errors import setting
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import outcomes
from ocrew_guard.policy.paths import covers
from ocrew_guard.rules.wildcard import matches_path

NOT_PACKAGES = {".ocrew", ".opencode", "node_modules", "vendor", "testdata", "fixtures", "examples", "docs"}
RUFF = "ruff==0.17.8"  # pinned, because a new release can bring new default rules
JUDGED_BYTES = 60_000
# Lock file -> the npm package that provides the installer, and its command.
NODE_INSTALLERS = {
    "pnpm-lock.yaml": ("corepack", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("corepack", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("", "npm ci"),
}


class Stack(NamedTuple):
    sources: list[str]  # without one of these there is nothing to do
    manifests: list[str]
    locks: list[str]  # beside one of these, a nested manifest is a package in its own right
    install: Callable[[list[str]], None]
    lint: Callable[[list[str]], None]


def _holds(path: Path, pattern: str) -> bool:
    return path.is_file() and bool(re.search(pattern, path.read_text("utf-8-sig", "replace"), re.MULTILINE))


def install_python(folders: list[str]) -> None:
    """Into one environment, since there is one test command."""
    if not shutil.which("uv"):
        tools = tempfile.mkdtemp()
        execute(sys.executable, "-m", "venv", tools)
        execute(f"{tools}/bin/pip", "install", "--quiet", "uv")
        os.mkdir(f"{tools}/uv")
        os.symlink(f"{tools}/bin/uv", f"{tools}/uv/uv")
        add_to_path(f"{tools}/uv")
    os.environ["UV_NO_PROGRESS"] = "1"
    environment = os.environ["VIRTUAL_ENV"] = os.environ["UV_PROJECT_ENVIRONMENT"] = os.path.abspath(".venv")
    execute("uv", "venv", "--allow-existing", environment, cwd=folders[0] if folders else ".")
    for folder in folders:
        here = Path(folder)
        if (here / "poetry.lock").exists():
            execute("uv", "tool", "run", "poetry", "install", "--all-extras", cwd=folder)
        elif _holds(here / "pyproject.toml", r"^\[(project|dependency-groups|tool\.uv\.workspace)\]"):
            locked = ["--locked"] if (here / "uv.lock").exists() else []
            execute("uv", "sync", "--inexact", "--all-extras", "--all-groups", *locked, cwd=folder)
        elif (here / "setup.py").exists():
            execute("uv", "pip", "install", "--editable", ".", cwd=folder)
        for requirements in sorted(here.glob("requirements*.txt")):
            execute("uv", "pip", "install", "--requirements", requirements.name, cwd=folder)
    # Versions that the project chose stay.
    execute("uv", "pip", "install", "pytest", "ruff" if Path(environment, "bin/ruff").exists() else RUFF)
    add_to_path(f"{environment}/bin")


def lint_python(folders: list[str]) -> None:
    execute("ruff", "check", "--extend-exclude", ".ocrew", ".")


def install_node(folders: list[str]) -> None:
    for folder in folders:
        installers = (entry for lock, entry in NODE_INSTALLERS.items() if Path(folder, lock).exists())
        package, command = next(installers, ("", "npm install"))
        if package:
            tools = tempfile.mkdtemp()
            execute("npm", "install", "--global", "--prefix", tools, package)
            add_to_path(f"{tools}/bin")
        execute(*command.split(), cwd=folder)


def in_each(*commands: str) -> Callable[[list[str]], None]:
    def run(folders: list[str]) -> None:
        for folder in folders:
            for command in commands:
                execute(*command.split(), cwd=folder)

    return run


def lint_go(folders: list[str]) -> None:
    for folder in folders:
        names = execute("gofmt", "-l", ".", cwd=folder, capture=True).splitlines()
        unformatted = [name for name in names if NOT_PACKAGES.isdisjoint(name.split("/"))]
        if unformatted:
            raise Failed(f"run gofmt in {folder} on {', '.join(unformatted)}")
        execute("go", "vet", "./...", cwd=folder)


def lint_other(folders: list[str]) -> None:
    in_each("make lint")([folder for folder in folders if _holds(Path(folder, "Makefile"), r"^lint\s*:")])


STACKS = {
    "python": Stack(
        ["*.py"],
        ["pyproject.toml", "setup.py", "requirements*.txt"],
        ["uv.lock", "poetry.lock", "requirements*.txt"],
        install_python,
        lint_python,
    ),
    "node": Stack(
        ["*package.json"],
        ["package.json"],
        list(NODE_INSTALLERS),
        install_node,
        in_each("npm run --if-present lint"),
    ),
    "go": Stack(["*.go"], ["go.mod"], ["go.mod"], in_each("go mod download"), lint_go),
    "rust": Stack(
        ["*.rs"],
        ["Cargo.toml"],
        ["Cargo.lock"],
        in_each("cargo fetch"),
        in_each("cargo fmt --all --check", "cargo clippy --workspace --all-targets -- -D warnings"),
    ),
    "other": Stack(["*Makefile"], ["Makefile"], [], in_each(), lint_other),
}


def package_folders(files: list[str], stack: Stack) -> list[str]:
    def holding(names: list[str]) -> set[str]:
        return {os.path.dirname(path) or "." for path in files if matches_path(os.path.basename(path), names)}

    folders, locked = holding(stack.manifests), holding(stack.locks)
    return sorted(
        folder
        for folder in folders
        if folder in locked or not any(covers(outer, folder) for outer in folders - {folder})
    )


def run_step(project: Project, step: str, names: list[str]) -> None:
    tracked = git(project, "ls-files", "-z").split("\0")
    files = [path for path in tracked if NOT_PACKAGES.isdisjoint(path.split("/")[:-1])]
    for name in names:
        stack = STACKS[name]
        if any(matches_path(path, stack.sources) for path in files):
            (stack.install if step == "install" else stack.lint)(package_folders(files, stack))
        else:
            print(f"There is no {name} code yet.")


def test(project: Project) -> None:
    """Judged as the QA gate judges it."""
    command = project.settings.test_command
    if not command.strip():
        raise Failed(f"there is no test command. {setting('test_command')}")
    print(f"$ {command}", flush=True)
    # A file, not a pipe: a server that the tests leave running would keep a pipe open.
    with tempfile.NamedTemporaryFile() as log, open(log.name, "rb") as reader:
        process = subprocess.Popen(
            ["/bin/sh", "-c", command], stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            shutil.copyfileobj(reader, sys.stdout.buffer)
            sys.stdout.flush()
        reader.seek(max(0, reader.tell() - JUDGED_BYTES))
        result = outcomes.of(project, process.returncode, reader.read().decode(errors="replace"))
    if result == "failed":
        raise Failed(f"the tests failed, with exit status {process.returncode}")
    if result == "none":
        annotate(Finding("notice", "This project has no tests yet."))
