"""What `ocrew doctor` examines. Nothing here changes the project or prints a key."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ocrew import probes, trust
from ocrew.forge.health import check_forge, token_variable
from ocrew.router.health import check_router
from ocrew.router.model_health import check_models
from ocrew_guard.cli.health import Check
from ocrew_guard.core import settings as guard_settings
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Settings
from ocrew_guard.core.trust import remember
from ocrew_guard.models import router
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.layers import Setup, load
from ocrew_sync.permissions.sources import read_sources

# The only provider that the template enables for OpenCode 1, until the plugin lifts the limit.
NO_PROVIDER = "ocrew-guard-not-loaded"


def examine(root: Path, trusted: bool) -> Iterator[Check]:
    major, version_check = probes.opencode_version()
    yield version_check
    settings = None
    try:
        project = Project(str(root))
        settings = guard_settings.load(project.root)
        trial = probes.Trial(_refusals(project, trusted))
        if not trial.checks:
            trial = probes.try_guard_and_plugin(project, major)
    except GuardError as error:
        trial = probes.Trial([Check("guard", "fail", str(error)), probes.untried_plugin(root)])
    yield from trial.checks
    setup = load(read_sources(root), major or 1)
    if not settings:
        yield from _agents(root, setup, roles=())
        return
    yield from _agents(root, setup, settings.roles)
    yield from _fail_safe(setup, settings.roles)
    yield check_forge(root)
    yield from _keys(settings, major)
    routed = router.in_use(settings)
    if routed:
        yield from check_router(root, settings)
    if trial.offer is not None:
        yield from check_models(settings, trial.offer, routed, setup)


def _refusals(project: Project, trusted: bool) -> list[Check]:
    """A failed check for the guard, the plugins or both, if they hold code that the person does not trust."""
    if trusted:
        remember(project)
        return []
    guard_files = trust.foreign_guard(project)
    plugin_files = trust.foreign_plugins(project)
    foreign = [*guard_files, *plugin_files]
    if not foreign or trust.person_agrees(project, foreign):
        return []
    checks = []
    if guard_files:
        checks.append(Check("guard", "fail", trust.refusal(guard_files)))
    if plugin_files:
        checks.append(Check("plugin", "fail", trust.refusal(plugin_files)))
    return checks


def _agents(root: Path, setup: Setup, roles: Sequence[str]) -> Iterator[Check]:
    faults = []
    if setup.fatal:
        faults.append(str(setup.fatal))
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


def _fail_safe(setup: Setup, roles: Sequence[str]) -> Iterator[Check]:
    """Warn if the person has replaced the setting that stops the crew when the plugin does not load."""
    consequence = "so a broken plugin stops only agents on the router"
    if setup.major == 1:
        if _enabled_providers(setup) != [NO_PROVIDER]:
            yield Check("fail-safe", "warn", f'"enabled_providers" in the config is your own, {consequence}')
        return
    steps = {}
    for definition in setup.definitions:
        if "steps" in definition.value:
            steps[definition.name] = definition.value["steps"]
    changed = ", ".join(role for role in roles if steps.get(role) != 1)
    if changed:
        yield Check("fail-safe", "warn", f'"steps" is your own for {changed}, {consequence}')


def _enabled_providers(setup: Setup) -> object:
    """The last config that has the setting decides."""
    for config in reversed(setup.configs):
        if "enabled_providers" in config.value:
            return config.value["enabled_providers"]
    return None


def _keys(settings: Settings, major: int | None) -> Iterator[Check]:
    # The crew can do without these two, so they matter only where the person has set them.
    names = [name for name in (router.KEY_VARIABLE, "OPENAI_API_KEY") if os.environ.get(name)]
    if settings.forge_url:
        names.append(token_variable(settings))
    in_service = None
    if major == 2 and any(map(os.environ.get, names)):
        in_service = probes.service_environment()
    for name in names:
        key = os.environ.get(name)
        if not key:
            yield Check("keys", "warn", f"{name} is not set, so the forge tools cannot log in")
        elif in_service is not None and in_service.get(name) != key:
            remedy = "run `opencode service restart`"
            yield Check("keys", "fail", f"OpenCode's background service lacks this {name}; {remedy}")
        else:
            yield Check("keys", "ok", f"{name} is set")
