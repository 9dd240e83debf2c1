"""Models and agents that are named but not there."""

from collections.abc import Iterator
from typing import Any

from ocrew_sync.checks.catalog import Finding, Place, found
from ocrew_sync.checks.project import Block, Project, place_in, place_of
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.layers import Setup, last_with, setting
from ocrew_sync.permissions.spelling import closest

# A crew's config enables only this provider, until the guard's plugin has loaded and lifts the limit.
GATE = "ocrew-guard-not-loaded"


def check_references(project: Project) -> Iterator[Finding]:
    for block in project.blocks:
        setup, definition, _ = block
        model_keys = ("model", "small_model") if definition.name is None else ("model",)
        for key in model_keys:
            if last_with(key, block.layers) is definition:
                yield from _check_model(setup, definition.value[key], place_in(definition, key))
        if definition.name is None and last_with("default_agent", block.layers) is definition:
            yield from _check_default_agent(setup, definition)
        yield from _check_delegates(block)


def _check_delegates(block: Block) -> Iterator[Finding]:
    setup = block.setup
    task = tool_on(setup.major, "task")
    for rule in block.rules:
        if rule.tool != task or rule.pattern in setup.agents or "*" in rule.pattern or "?" in rule.pattern:
            continue
        # A name that is like no other may be an agent from a plugin or from someone's global config.
        if near := closest(rule.pattern, setup.agents):
            message = f"OpenCode {setup.major} has no agent `{rule.pattern}`, so this rule does nothing."
            yield found("unknown-agent", place_of(rule), message, f"It calls the agent `{near}`.", "warning")


def _providers(setup: Setup) -> dict[str, list[dict[str, Any]]]:
    """Each provider's entries in all configs."""
    providers: dict[str, list[dict[str, Any]]] = {}
    for config in setup.configs:
        for key in ("provider", "providers"):
            for name, entry in _as_map(config.value.get(key)).items():
                providers.setdefault(name, []).append(_as_map(entry))
    return providers


def _as_map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_switched_off(setup: Setup, provider: str) -> bool:
    enabled, disabled = (
        setting("enabled_providers", setup.configs),
        setting("disabled_providers", setup.configs),
    )
    if isinstance(disabled, list) and provider in disabled:
        return True
    return isinstance(enabled, list) and provider not in enabled and GATE not in enabled


def _check_model(setup: Setup, model: Any, place: Place) -> Iterator[Finding]:
    if not isinstance(model, str) or not model or "{env:" in model or "{file:" in model:
        return
    provider, _, name = model.partition("#")[0].partition("/")
    providers = _providers(setup)
    entries = providers.get(provider, [])
    listed = [other for entry in entries for other in _as_map(entry.get("models"))]
    if not name:
        plugins = setting("plugin", setup.configs)
        message = (
            f"`{model}` names no provider. {'Unless a plugin maps it, ' if plugins else ''}OpenCode 1 fails "
            "when it needs the model, and OpenCode 2 takes another or drops the agent."
        )
        remedy = "Write `provider/model`, or remove the key to inherit."
        yield found("unknown-model", place, message, remedy, "warning" if plugins else None)
    elif _is_switched_off(setup, provider):
        message = f"The provider `{provider}` is switched off, so every request for `{model}` fails."
        remedy = "Change `enabled_providers`, `disabled_providers` or the model."
        yield found("unknown-model", place, message, remedy)
    elif name not in listed and any("npm" in entry or "package" in entry for entry in entries):
        # A provider from OpenCode's catalogue has more models than a config lists.
        near = closest(name, listed)
        remedy = f"Did you mean `{near}`?" if near else "List it under `models`."
        message = f"`{provider}` lists no model `{name}`. Unless OpenCode's catalogue has it, requests fail."
        yield found("unknown-model", place, message, remedy, "warning")
    elif not entries and (near := closest(provider, providers)):
        message = f"No provider `{provider}` is configured, so requests for `{model}` fail."
        yield found("unknown-model", place, message, f"Did you mean `{near}`?", "warning")


def _check_default_agent(setup: Setup, config: Definition) -> Iterator[Finding]:
    name = config.value["default_agent"]
    if not isinstance(name, str) or not name or "{env:" in name:
        return
    agent = setup.agents.get(name)
    remedy, severity = "Name a primary agent.", None
    if agent is None:
        if any(one.name == name and one.source.error for one in setup.definitions):
            return  # the file's own finding says why
        state = "does not exist"
        if setting("plugin", setup.configs):
            state, severity = "does not exist, unless a plugin adds it", "warning"
        if near := closest(name, setup.agents):
            remedy = f"Did you mean `{near}`?"
    elif agent.mode == "subagent":
        state = "is a subagent"
    elif setting("hidden", agent.definitions) is True:
        state = "is hidden"
    else:
        return
    effect = "OpenCode 1 fails to start a session" if setup.major == 1 else "OpenCode 2 silently runs `build`"
    message = f"The default agent `{name}` {state}. {effect}."
    yield found("unknown-agent", place_in(config, "default_agent"), message, remedy, severity)
