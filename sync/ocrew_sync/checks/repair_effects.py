"""What repairs change in effect."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.checks.project import OUTCOMES, Project, example_of, plain_agent
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.layers import Agent, Setup, load
from ocrew_sync.permissions.widening import find_widening

ANY_OTHER = "x"


class Effect(NamedTuple):
    subject: str
    before: str
    after: str
    majors: list[int]


class Harm(NamedTuple):
    reason: str
    widens: bool


def harms_of(before: Project, after: Project, changed: Collection[Path], may_widen: bool) -> dict[Path, Harm]:
    """The changed files that should stay as they were. It is judged for both OpenCode 1 and 2."""
    root, harms = before.sources.root, {}
    was_fatal, fatal = load(before.sources, 1).fatal, load(after.sources, 1).fatal
    if fatal and not was_fatal:
        # Rules that were ignored until now may hold a value that OpenCode refuses.
        for path in _among(changed, [root / str(fatal.file)]):
            harms[path] = Harm(f"stop OpenCode 1: {fatal.cause}", widens=False)
    if may_widen:
        return harms
    for setup, agent, reason in _widenings(before, after):
        own = [root / definition.file for definition in agent.definitions]
        configs = [root / config.file for config in setup.configs]
        for path in _among(changed, own, configs):
            harms.setdefault(path, Harm(reason, widens=True))
    return harms


def _among(changed: Collection[Path], *suspects: list[Path]) -> Collection[Path]:
    """The changed files in the first list that has any, or else all of them."""
    for paths in suspects:
        if found := [path for path in paths if path in changed]:
            return found
    return changed


def _widenings(before: Project, after: Project) -> Iterator[tuple[Setup, Agent, str]]:
    old_setups = [load(before.sources, major) for major in (1, 2)]
    # OpenCode 1 and 2 may name one agent differently, so its definitions tell whether either loaded it.
    loaded: set[tuple[str, tuple[str, ...]]] = set()
    for old in old_setups:
        for agent in old.agents.values():
            loaded.update((one.file, one.path) for one in agent.definitions)
    for old in old_setups:
        new = load(after.sources, old.major)
        for name, agent in new.agents.items():
            if name not in old.agents and loaded.isdisjoint(
                (one.file, one.path) for one in agent.definitions
            ):
                yield new, agent, f"switch on the agent {name}"
                continue
            # An agent that only the other major version loaded gets no more than one without rules has.
            earlier = old.agents.get(name) or plain_agent(old)
            if widening := before.sources.memo.call(find_widening, old.major, earlier, agent):
                call = _call_text(widening.tool, widening.text)
                change = f"{OUTCOMES[widening.before]} now, and then {OUTCOMES[widening.after]}"
                yield new, agent, f"widen what {name} may do: {call} {change}"


def _call_text(tool: str, text: str) -> str:
    shown = "any other tool" if tool == ANY_OTHER else tool_on(1, tool)
    return shown if text in (ANY_OTHER, "") else f"{shown} `{text}`"


def effects_of_repair(before: Project, after: Project, changed: Collection[Path]) -> list[Effect]:
    files = {str(path.relative_to(before.sources.root)) for path in changed}
    majors: dict[tuple[str, str, str], list[int]] = {}
    for major in before.majors:
        for change in dict.fromkeys(_changes(load(before.sources, major), load(after.sources, major), files)):
            majors.setdefault(change, []).append(major)
    return [Effect(*change, numbers) for change, numbers in majors.items()]


def _changes(old: Setup, new: Setup, files: set[str]) -> Iterator[tuple[str, str, str]]:
    if old.fatal:
        if not new.fatal:
            yield "OpenCode", "does not start", "starts"
        return
    for name in old.agents:
        if name not in new.agents:
            yield name, "loaded", "not loaded"
    for name, agent in new.agents.items():
        if name not in old.agents:
            yield name, "not loaded", "loaded"
            continue
        for tool, text in dict.fromkeys(example_of(rule) for rule in agent.rules if rule.file in files):
            was = rule_for(old, old.agents[name], tool, text).action
            now = rule_for(new, agent, tool, text).action
            if was != now:
                yield f"{name}: {_call_text(tool, text)}", was, now
