"""Models and agents that are named but not there."""

from collections.abc import Iterator
from typing import Any

from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.project import Project
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.layers import Setup, last_with, setting
from ocrew_sync.permissions.spelling import closest

# A crew's config enables only this provider, until the guard's plugin has loaded and lifts the limit.
GATE = "ocrew-guard-not-loaded"


def check_references(project: Project) -> Iterator[Finding]:
    for setup, one, agent in project.blocks():
        layers = setup.configs if one.name is None else agent.definitions
        for key in ("model", "small_model") if one.name is None else ("model",):
            if last_with(key, layers) is one:
                yield from _check_model(setup, one, key)
        if one.name is None and last_with("default_agent", layers) is one:
            yield from _check_default_agent(setup, one)
        for rule in one.rules(setup.line):
            named = rule.tool == tool_on(setup.line, "task") and not {"*", "?"} & set(rule.pattern)
            # A name that is like no other may be an agent from a plugin or from someone's global config.
            if named and rule.pattern not in setup.agents and (near := closest(rule.pattern, setup.agents)):
                message = f"OpenCode {setup.line} has no agent `{rule.pattern}`, so this rule does nothing."
                remedy = f"It calls the agent `{near}`."
                yield found("unknown-agent", (rule.file, rule.line), message, remedy, "warning")


def _providers(setup: Setup) -> dict[str, list[dict[str, Any]]]:
    providers: dict[str, list[dict[str, Any]]] = {}
    for block in (config.value.get(key) for config in setup.configs for key in ("provider", "providers")):
        for name, entry in block.items() if isinstance(block, dict) else ():
            providers.setdefault(name, []).append(entry if isinstance(entry, dict) else {})
    return providers


def _check_model(setup: Setup, one: Definition, key: str) -> Iterator[Finding]:
    model, place = one.value[key], (one.source.path, one.line_of(key))
    if not isinstance(model, str) or not model or "{env:" in model or "{file:" in model:
        return
    provider, _, name = model.partition("#")[0].partition("/")
    providers = _providers(setup)
    entries = providers.get(provider, [])
    listed = [
        listed for entry in entries if isinstance(entry.get("models"), dict) for listed in entry["models"]
    ]
    enabled, disabled = (setting(f"{state}_providers", setup.configs) for state in ("enabled", "disabled"))
    if not name:
        plugins = setting("plugin", setup.configs)
        message = (
            f"`{model}` names no provider. {'Unless a plugin maps it, ' if plugins else ''}OpenCode 1 fails "
            "when it needs the model, and OpenCode 2 takes another or drops the agent."
        )
        remedy = "Write `provider/model`, or remove the key to inherit."
        yield found("unknown-model", place, message, remedy, "warning" if plugins else None)
    elif provider in _as_list(disabled) or (
        isinstance(enabled, list) and not {provider, GATE} & set(map(str, enabled))
    ):
        message = f"The provider `{provider}` is switched off, so every request for `{model}` fails."
        yield found(
            "unknown-model", place, message, "Change `enabled_providers`, `disabled_providers` or the model."
        )
    elif any("npm" in entry or "package" in entry for entry in entries) and name not in listed:
        # A provider from OpenCode's catalogue has more models than a config lists.
        remedy = f"Did you mean `{near}`?" if (near := closest(name, listed)) else "List it under `models`."
        message = f"`{provider}` lists no model `{name}`. Unless OpenCode's catalogue has it, requests fail."
        yield found("unknown-model", place, message, remedy, "warning")
    elif not entries and (near := closest(provider, providers)):
        message = f"No provider `{provider}` is configured, so requests for `{model}` fail."
        yield found("unknown-model", place, message, f"Did you mean `{near}`?", "warning")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _check_default_agent(setup: Setup, config: Definition) -> Iterator[Finding]:
    name = config.value["default_agent"]
    if not isinstance(name, str) or not name or "{env:" in name:
        return
    agent = setup.agents.get(name)
    if agent and agent.mode != "subagent" and setting("hidden", agent.definitions) is not True:
        return
    if agent is None and any(one.name == name and one.source.error for one in setup.definitions):
        return  # the file's own finding says why
    state = (
        "does not exist" if agent is None else "is a subagent" if agent.mode == "subagent" else "is hidden"
    )
    effect = "OpenCode 1 fails to start a session" if setup.line == 1 else "OpenCode 2 silently runs `build`"
    from_plugin = agent is None and setting("plugin", setup.configs)
    yield found(
        "unknown-agent",
        (config.source.path, config.line_of("default_agent")),
        f"The default agent `{name}` {state}{', unless a plugin adds it' if from_plugin else ''}. {effect}.",
        f"Did you mean `{near}`?"
        if not agent and (near := closest(name, setup.agents))
        else "Name a primary agent.",
        "warning" if from_plugin else None,
    )
