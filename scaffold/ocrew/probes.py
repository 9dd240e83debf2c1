"""The checks of `ocrew doctor` that run a program: OpenCode, or the project's guard."""

import json
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ocrew.plain_git import without_foreign_programs
from ocrew.router.model_health import read_offer
from ocrew_guard.cli.health import Check
from ocrew_guard.core.project import Project
from ocrew_guard.models.offer import Offer

LAUNCHER = ".ocrew/guard/__main__.py"
PLUGIN = ".opencode/plugins/ocrew.js"
OLDEST_OPENCODE = (1, 18, 29)
KNOWN_MAJORS = (1, 2)
SECONDS = 120
# OpenCode 2 gives plugins five seconds to start, which a busy machine can miss. It then fails with this.
PLUGINS_WERE_SLOW = "did not finish activating"
TRIES_FOR_SLOW_PLUGINS = 4


class Trial(NamedTuple):
    """`offer` has the models that OpenCode lists in the project, and is None unless the plugin loaded."""

    checks: list[Check]
    offer: Offer | None = None


def try_guard_and_plugin(project: Project, major: int | None) -> Trial:
    """These checks run the clone's guard and its plugins."""
    root = Path(project.root)
    with without_foreign_programs(project):
        checks = _try_guard(root)
        if major is None or checks[0].level != "ok" or not (root / PLUGIN).is_file():
            return Trial([*checks, untried_plugin(root)])
        plugin = try_plugin(root, major)
    return Trial(checks + plugin.checks, plugin.offer)


def _run(root: Path, *words: str, **env: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            words,
            cwd=root,
            input="",
            env=os.environ | {"PWD": str(root)} | env,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS,
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(words, 1, "", f"{words[0]} is not on the PATH")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 1, "", f"{words[0]} gave no answer in {SECONDS} s")


def _ask_opencode(*words: str) -> subprocess.CompletedProcess[str]:
    """Away from the project, so that OpenCode loads none of it."""
    with tempfile.TemporaryDirectory() as elsewhere:
        return _run(Path(elsewhere), "opencode", *words)


def opencode_version() -> tuple[int | None, Check]:
    """OpenCode's major version, or None if it cannot be used, and the check that reports it."""
    done = _ask_opencode("--version")
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", done.stdout)
    if not found:
        return None, Check("opencode", "fail", f"{done.stderr.strip() or 'no version'}; see opencode.ai")
    version = tuple(map(int, found.groups()))
    if version < OLDEST_OPENCODE:
        oldest = ".".join(map(str, OLDEST_OPENCODE))
        problem = f"{found[0]} cannot load the plugin; upgrade to {oldest} or newer"
        return None, Check("opencode", "fail", problem)
    if version[0] not in KNOWN_MAJORS:
        doubt = f"{found[0]} is newer than the versions that ocrew knows, 1 and 2"
        return 2, Check("opencode", "warn", doubt)
    return version[0], Check("opencode", "ok", found[0])


def _try_guard(root: Path) -> list[Check]:
    """The guard runs on the `python3` that the plugin and the hooks find, which may not be ocrew's own."""
    if not (root / LAUNCHER).is_file():
        return [Check("guard", "fail", f"{LAUNCHER} is missing; restore it from git, or run `ocrew sync`")]
    health = _run(root, "python3", "-I", LAUNCHER, "health", "--json")
    try:
        return [Check(**row) for row in json.loads(health.stdout)]
    except json.JSONDecodeError:
        return [Check("guard", "fail", _cause(health.stderr, root))]


def _cause(stderr: str, root: Path) -> str:
    """The error on the last line, with the innermost place of its traceback if there is one."""
    lines = stderr.strip().splitlines()
    if not lines:
        return "it gave no answer"
    error = lines[-1].removeprefix("ocrew: ")
    places = re.findall(r'File "([^"<]+)", line (\d+)', stderr)
    if not places:
        return error
    file, line = places[-1]
    return f"{os.path.relpath(file, root)}:{line}: {error}; restore it from git"


def untried_plugin(root: Path) -> Check:
    if not (root / PLUGIN).is_file():
        return Check("plugin", "fail", f"{PLUGIN} is missing; restore it from git, or run `ocrew sync`")
    return Check("plugin", "warn", "not tried, because it needs OpenCode and a working guard")


def try_plugin(root: Path, major: int) -> Trial:
    """Listing the models makes OpenCode load the project's plugins, and calls no model."""
    with tempfile.TemporaryDirectory() as folder:
        # With this file named, the guard creates it when it starts, and does not set the clone up.
        proof = Path(folder, "started")
        listing = _probe(root, major, proof, "models")
        if PLUGINS_WERE_SLOW in listing.stderr:
            cause = "OpenCode stopped waiting for the plugins; try again when the machine is less busy"
            return Trial([Check("plugin", "fail", cause)])
        if listing.returncode:
            # OpenCode's message is not shown, because it may quote the configuration with the keys filled in.
            return Trial([Check("plugin", "fail", "`opencode models` fails; run it to see why")])
        if not proof.exists():
            remedy = "restore it from git, and unset OPENCODE_PURE"
            return Trial([Check("plugin", "fail", f"OpenCode does not load {PLUGIN}; {remedy}")])
        offer = read_offer(listing.stdout, lambda: _probe(root, major, proof, "auth", "list").stdout)
    return Trial([Check("plugin", "ok", "OpenCode loads it, and it reaches the guard")], offer)


def _probe(root: Path, major: int, proof: Path, *words: str) -> subprocess.CompletedProcess[str]:
    if major == 2:
        words += ("--standalone",)
    for _ in range(TRIES_FOR_SLOW_PLUGINS):
        done = _run(root, "opencode", *words, OCREW_PROBE=str(proof))
        if PLUGINS_WERE_SLOW not in done.stderr:
            break
    return done


def service_environment() -> dict[str, str] | None:
    """OpenCode 2's background service outlives its terminal, and keeps the variables that it started with."""
    # Asking a stopped service would start it.
    if "://" in _ask_opencode("service", "status").stdout:
        with suppress(ValueError, KeyError, psutil.Error):
            info = json.loads(_ask_opencode("api", "GET", "/api/info").stdout)
            return psutil.Process(info["pid"]).environ()
    return None
