"""CI for Python. All packages go into one environment, since there is one test command."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys

from ocrew_guard.ci.runner import add_to_path, execute
from ocrew_guard.ci.stacks import Package
from ocrew_guard.core.files import read_text

RUFF = "ruff==0.17.8"  # pinned, because a new release can bring new default rules
RUFF_SETTINGS = ("ruff.toml", ".ruff.toml")
# For a project that has not chosen ruff. Its default rules also judge style, and fail most older code.
MISTAKES = "E9,F"
POETRY_DEPENDENCIES = r"^\[tool\.poetry\.(dependencies|dev-dependencies|group)"
# uv's `conflicts` is a list of lists. Each inner one names extras or groups that exclude each other.
INNER_LIST = r"\[[^][]*\]"
CONFLICTS = re.compile(rf"^conflicts\s*=\s*\[((?:[^][]|{INNER_LIST})*)\]", re.MULTILINE)
EXTRA_OR_GROUP = re.compile(r"""\b(extra|group)\s*=\s*["']([\w.-]+)""")


def install(packages: list[Package]) -> None:
    tools = os.environ["TOOLS"]
    environment = os.path.abspath(".venv")
    os.environ.update(VIRTUAL_ENV=environment, UV_PROJECT_ENVIRONMENT=environment, UV_NO_PROGRESS="1")
    os.environ.update(UV_TOOL_DIR=f"{tools}/uv-tools", UV_TOOL_BIN_DIR=f"{tools}/bin")
    if not shutil.which("uv"):
        execute(sys.executable, "-m", "venv", f"{tools}/uv")
        execute(f"{tools}/uv/bin/pip", "install", "--quiet", "uv")
        os.makedirs(f"{tools}/bin", exist_ok=True)
        os.symlink(f"{tools}/uv/bin/uv", f"{tools}/bin/uv")
    execute("uv", "venv", "--allow-existing", environment, cwd=packages[0].folder if packages else ".")
    for package in packages:
        _install_package(package)
    execute("uv", "pip", "install", "pytest")  # uv keeps a version that the project has installed
    if not os.path.exists(f"{environment}/bin/ruff"):
        execute("uv", "pip", "install", RUFF)
    add_to_path(f"{environment}/bin")


def _install_package(package: Package) -> None:
    folder = package.folder
    if _uses_poetry(package):
        execute("uv", "tool", "install", "poetry")
        execute("poetry", "install", "--all-extras", cwd=folder)
    elif package.has("Pipfile"):
        execute("uv", "tool", "install", "pipenv")
        execute("pipenv", "install", "--dev", cwd=folder)
    elif package.has("pyproject.toml", r"^\[(project|dependency-groups|tool\.uv\.workspace)\]"):
        everything = ["--all-packages", "--all-extras", "--all-groups", *_without_rivals(package)]
        locked = ["--locked"] if package.has("uv.lock") else []
        execute("uv", "sync", "--inexact", *everything, *locked, cwd=folder)
    elif package.has("setup.py"):
        execute("uv", "pip", "install", "--editable", ".", cwd=folder)
    for requirements in sorted(glob.glob(os.path.join(glob.escape(folder), "requirements*.txt"))):
        execute("uv", "pip", "install", "--requirements", os.path.basename(requirements), cwd=folder)
    if package.has("tox.ini tox.toml") or package.has("pyproject.toml setup.cfg", r"^\[(tool\.tox|testenv)"):
        execute("uv", "tool", "install", "tox")
    if package.has("noxfile.py"):
        execute("uv", "tool", "install", "nox")


def _uses_poetry(package: Package) -> bool:
    """Many libraries commit no lock file."""
    if package.has("poetry.lock"):
        return True
    return package.has("pyproject.toml", POETRY_DEPENDENCIES) and not package.has("uv.lock")


def _without_rivals(package: Package) -> list[str]:
    """Options that leave only the first of the extras or groups which cannot be installed together."""
    conflicts = CONFLICTS.search(read_text(os.path.join(package.folder, "pyproject.toml")))
    if conflicts is None:
        return []
    options = []
    for rivals in re.findall(INNER_LIST, conflicts[1]):
        for kind, name in EXTRA_OR_GROUP.findall(rivals)[1:]:
            options.append(f"--no-{kind}={name}")
    return options


def lint(packages: list[Package]) -> None:
    command = ["ruff", "check", "--extend-exclude", ".ocrew", "."]
    if not any(map(os.path.exists, RUFF_SETTINGS)) and not any(map(_uses_ruff, packages)):
        command += ["--select", MISTAKES]
    execute(*command)


def _uses_ruff(package: Package) -> bool:
    if any(package.has(f"**/{name}") for name in RUFF_SETTINGS):
        return True
    return package.has("**/pyproject.toml requirements*.txt Pipfile", r"\bruff\b")
