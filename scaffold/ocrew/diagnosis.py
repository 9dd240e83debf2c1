"""What `ocrew doctor` examines. Nothing here changes the project or prints a key."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ocrew import trust
from ocrew.forge.health import origin_check, token_variable
from ocrew.plain_git import without_foreign_programs
from ocrew.router.health import check_router
from ocrew.router.model_health import check_models, read_offer
from ocrew_guard.cli.health import Check
from ocrew_guard.core import settings as guard_settings
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Settings
from ocrew_guard.core.trust import remember
from ocrew_guard.models import router
from ocrew_guard.models.offer import Offer
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.layers import Setup, load
from ocrew_sync.permissions.sources import read_sources

LAUNCHER = ".ocrew/guard/__main__.py"
PLUGIN = ".opencode/plugins/ocrew.js"
CLOSED = "ocrew-guard-not-loaded"
OLDEST_OPENCODE = (1, 18, 29)
# Each makes OpenCode load the project's plugins and exit, without calling a model.
LOADS_PLUGINS = {1: ("debug", "config"), 2: ("debug", "agents", "--standalone")}
SECONDS = 120


def examine(root: Path, trusted: bool) -> Iterator[Check]:
    line, version = _opencode()
    yield version
    settings = None
    try:
        project = Project(str(root))
        settings = guard_settings.load(project.root)
        tried = _refusals(project, trusted) or _try_out(project, line)
    except GuardError as error:
        tried = [Check("guard", "fail", str(error)), _plugin(root, None)]
    yield from tried
    setup = load(read_sources(root), line or 1)
    yield from _agents(root, setup, settings.roles if settings else ())
    if settings:
        yield from _locks(setup, settings.roles)
        yield _forge(root)
        yield from _keys(settings, _service_environment() if line == 2 else None)
        routed = router.in_use(settings)
        if routed:
            yield from check_router(root, settings)
        if tried[-1][:2] == ("plugin", "ok"):
            yield from check_models(settings, _offer(project, line), routed, setup)


def _refusals(project: Project, trusted: bool) -> list[Check]:
    """One for each part that has code which the person does not agree to run."""
    if trusted:
        remember(project)
        return []
    parts = {
        "guard": trust.foreign_guard(project),
        "plugin": trust.foreign_plugins(project),
    }
    foreign = [path for paths in parts.values() for path in paths]
    if not foreign or trust.person_agrees(project, foreign):
        return []
    return [Check(part, "fail", trust.refusal(paths)) for part, paths in parts.items() if paths]


def _try_out(project: Project, line: int | None) -> list[Check]:
    """These checks run the clone's guard and its plugins."""
    root = Path(project.root)
    with without_foreign_programs(project):
        checks = _guard(root)
        guard_runs = checks[0].level == "ok"
        return [*checks, _plugin(root, line if guard_runs else None)]


def _offer(project: Project, line: int | None) -> Offer:
    alone = ["--standalone"] if line == 2 else []
    with without_foreign_programs(project), tempfile.TemporaryDirectory() as folder:
        # As a probe, the plugin starts without setting the clone up.
        root, probe = Path(project.root), os.path.join(folder, "started")
        return read_offer(lambda *words: _run(root, "opencode", *words, *alone, OCREW_PROBE=probe).stdout)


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


def _opencode() -> tuple[int | None, Check]:
    done = _ask_opencode("--version")
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", done.stdout)
    if not found:
        return None, Check("opencode", "fail", f"{done.stderr.strip() or 'no version'}; see opencode.ai")
    version = tuple(map(int, found.groups()))
    if version < OLDEST_OPENCODE:
        oldest = ".".join(map(str, OLDEST_OPENCODE))
        return None, Check(
            "opencode", "fail", f"{found[0]} cannot load the plugin; upgrade to {oldest} or newer"
        )
    if version[0] not in LOADS_PLUGINS:
        return 2, Check("opencode", "warn", f"{found[0]} is newer than the lines that ocrew knows, 1 and 2")
    return version[0], Check("opencode", "ok", found[0])


def _guard(root: Path) -> list[Check]:
    """The guard runs on the `python3` that the plugin and the hooks find, which may not be ocrew's own."""
    if not (root / LAUNCHER).is_file():
        return [Check("guard", "fail", f"{LAUNCHER} is missing; restore it from git, or run `ocrew sync`")]
    health = _run(root, "python3", "-I", LAUNCHER, "health", "--json")
    try:
        return [Check(**row) for row in json.loads(health.stdout)]
    except json.JSONDecodeError:
        return [Check("guard", "fail", _cause(health.stderr, root))]


def _cause(stderr: str, root: Path) -> str:
    last = (stderr.strip().splitlines() or ["it gave no answer"])[-1].removeprefix("ocrew: ")
    places = re.findall(r'File "([^"<]+)", line (\d+)', stderr)
    if not places:
        return last
    return f"{os.path.relpath(places[-1][0], root)}:{places[-1][1]}: {last}; restore it from git"


def _plugin(root: Path, line: int | None) -> Check:
    if not (root / PLUGIN).is_file():
        return Check("plugin", "fail", f"{PLUGIN} is missing; restore it from git, or run `ocrew sync`")
    if line is None:
        return Check("plugin", "warn", "not tried, because it needs OpenCode and a working guard")
    with tempfile.TemporaryDirectory() as folder:
        proof = Path(folder, "started")
        done = _run(root, "opencode", *LOADS_PLUGINS[line], OCREW_PROBE=str(proof))
        if proof.exists():
            return Check("plugin", "ok", "OpenCode loads it, and it reaches the guard")
    if done.returncode:  # its own words may quote the configuration with the keys filled in
        return Check("plugin", "fail", f"`opencode {' '.join(LOADS_PLUGINS[line])}` fails; run it to see why")
    return Check(
        "plugin", "fail", f"OpenCode does not load {PLUGIN}; restore it from git, and unset OPENCODE_PURE"
    )


def _agents(root: Path, setup: Setup, roles: Sequence[str]) -> Iterator[Check]:
    faults = [str(setup.fatal)] if setup.fatal else []
    files = {source.name: source for source in setup.sources.files if source.own and source.kind == "agent"}
    for name, source in files.items():
        agent = setup.agents.get(name)
        own_rules = agent and any(rule.file == str(source.path) for rule in agent.rules)
        if not own_rules and not source.value.get("disable"):
            cause = source.error or OcrewError("OpenCode reads no rules from it", source.path)
            faults.append(f"{cause}, so {name} has no tools")
    for fault in dict.fromkeys(faults):
        yield Check("agents", "fail", f"{fault}; see `ocrew check`".replace(f"{root}/", ""))
    missing = [role for role in roles if role not in files and role not in setup.agents]
    if missing:
        yield Check("agents", "warn", f"there is no file for {', '.join(missing)}")
    elif not faults:
        yield Check("agents", "ok", f"{len(files)} load with their rules")


def _locks(setup: Setup, roles: Sequence[str]) -> Iterator[Check]:
    """Without these, the crew would work on another provider even if the plugin did not load."""
    configs = [config.value for config in setup.configs]
    if setup.line == 1:
        lists = [config["enabled_providers"] for config in configs if "enabled_providers" in config]
        lacking = "" if lists and lists[-1] == [CLOSED] else '"enabled_providers" in the config is your own'
    else:
        steps = {d.name: d.value["steps"] for d in setup.definitions if "steps" in d.value}
        changed = ", ".join(role for role in roles if steps.get(role) != 1)
        lacking = f'"steps" is your own for {changed}' if changed else ""
    if lacking:
        yield Check("fail-safe", "warn", f"{lacking}, so a broken plugin stops only agents on the router")


def _forge(root: Path) -> Check:
    try:
        agrees, detail = origin_check(root)
    except (OcrewError, OSError) as error:
        return Check("forge", "fail", str(error))
    return Check("forge", "ok" if agrees else "warn", detail)


def _service_environment() -> dict[str, str] | None:
    """OpenCode 2's background service outlives its terminal, and keeps the variables that it started with."""
    import psutil

    # Asking a stopped service would start it.
    if "://" in _ask_opencode("service", "status").stdout:
        with suppress(ValueError, KeyError, psutil.Error):
            info = json.loads(_ask_opencode("api", "GET", "/api/info").stdout)
            return psutil.Process(info["pid"]).environ()
    return None


def _keys(settings: Settings, in_service: dict[str, str] | None) -> Iterator[Check]:
    # The crew can do without these two, so they matter only where the person has set them.
    wanted = {name: "" for name in (router.KEY_VARIABLE, "OPENAI_API_KEY") if os.environ.get(name)}
    if settings.forge_url:
        wanted[token_variable(settings)] = "the forge tools cannot log in"
    for name, effect in wanted.items():
        key = os.environ.get(name)
        if key and in_service is not None and in_service.get(name) != key:
            remedy = "run `opencode service restart`"
            yield Check("keys", "fail", f"OpenCode's background service lacks this {name}; {remedy}")
        elif key:
            yield Check("keys", "ok", f"{name} is set")
        else:
            yield Check("keys", "warn", f"{name} is not set, so {effect}")
