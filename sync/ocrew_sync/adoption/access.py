"""Keep the access that the owner's agents had.

The crew's project-wide deny would take away what they inherit from OpenCode's defaults. So those defaults
are written out in each agent, above its own rules.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide, for_tool, last_match
from ocrew_guard.rules.wildcard import contains, examples
from ocrew_sync.adoption.denies import portable
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.nodes import value_at, with_value
from ocrew_sync.merging.result import Note
from ocrew_sync.permissions.defaults import SYNONYMS, TOOLS, default_rules, tool_on
from ocrew_sync.permissions.layers import Agent, Setup, load
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.permissions.sources import MAJORS, read_sources
from ocrew_sync.planning.draft import Draft

ANY_OTHER_TOOL = "a_custom_tool"

# What each major version of OpenCode makes of the project.
ByMajor = dict[int, Setup]
Difference = Literal["wider", "narrower"]


class Setups(NamedTuple):
    """Loads a project as OpenCode would. `personal` includes the person's global configuration."""

    root: Path
    personal: bool

    def after(self, draft: Draft) -> ByMajor:
        texts = {self.root / path: draft.text(path) or "" for path in draft.changes}
        sources = read_sources(self.root, personal=self.personal, texts=texts)
        return {major: load(sources, major) for major in MAJORS}


class Place(NamedTuple):
    """Where an agent's rules can be written: under these keys of this file."""

    agent: Agent
    file: str
    keys: tuple[str, ...]


def keep_access(setups: Setups, draft: Draft, before: ByMajor, config: str) -> None:
    """An agent that would gain access by the edit is left alone, and one that loses some gets a note."""
    places = _places_of_affected_agents(setups, draft, before, config)
    untouched = dict(draft.changes)
    left_alone: set[str] = set()
    while True:
        draft.changes = dict(untouched)
        for name, place in places.items():
            if name not in left_alone:
                inherited = default_rules(1, name) + before[1].shared_rules
                _write_out(draft, place, _as_permission(inherited, place.agent))
        now = setups.after(draft)
        differences = {name: set(_differences(name, before, now)) for name in places}
        widened = {name for name in places if "wider" in differences[name]} - left_alone
        if not widened:
            break
        left_alone |= widened
    for name, place in places.items():
        if differences[name]:
            cause = f"{name} now falls under the project-wide deny, as its file cannot be edited safely"
            draft.notes.append(Note(place.file, f"{cause}; see ocrew check"))


def _places_of_affected_agents(
    setups: Setups, draft: Draft, before: ByMajor, config: str
) -> dict[str, Place]:
    now, top = setups.after(draft), before[1].sources.top
    places = {}
    for name, agent in (before[2].agents | before[1].agents).items():
        if not any(_differences(name, before, now)):
            continue
        own = [one for one in agent.definitions if one.source.own]
        if own:
            file = own[0].source.path.relative_to(setups.root).as_posix()
            places[name] = Place(agent, file, own[0].path)
        elif agent.builtin:
            places[name] = Place(agent, config, ("agent", name))
        elif any(one.source.path.is_relative_to(top) for one in agent.definitions):
            # No note is due for an agent from outside the repository: the plugin restores its access.
            cause = f"{name} is defined outside this project; here it has only what its own rules allow"
            draft.notes.append(Note(config, cause))
    return places


def _write_out(draft: Draft, place: Place, inherited: dict[str, Any]) -> None:
    """Put the inherited rules before the agent's own, if its file can be read."""
    with suppress(OcrewError):
        text = draft.text(place.file) or ""
        has_header = place.keys or re.search(r"^---", text, re.MULTILINE)
        if not has_header and not place.file.endswith("/README.md"):
            draft.write_text(place.file, f"---\n---\n{text}")
        document = draft.document(place.file)
        if document is None:
            return
        agent = value_at(document.value, place.keys) or {}
        if not isinstance(agent, dict):
            return
        if "*" in inherited and isinstance(agent.get("tools"), dict):
            # The switches in `tools` come before all of `permission`, so the catch-all must come first there.
            inherited = dict(inherited)
            catch_all = {"*": inherited.pop("*") == "allow"}
            agent = agent | {"tools": catch_all | agent["tools"]}
        agent = agent | {"permission": _stacked(inherited, as_block(agent.get("permission")))}
        draft.write_value(document, with_value(document.value, place.keys, agent))


def _stacked(inherited: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """One `permission` map in which the agent's own rules come last, and so win."""
    permission = {tool: block for tool, block in inherited.items() if tool not in own}
    for tool, block in own.items():
        permission[tool] = block
        if isinstance(block, dict) and "*" not in block:
            below = as_block(inherited.get(tool))
            not_overridden = {pattern: action for pattern, action in below.items() if pattern not in block}
            permission[tool] = not_overridden | block
    return permission


def _as_permission(rules: list[Rule], agent: Agent) -> dict[str, Any]:
    """The rules as a map, without the tools that the agent's own rules decide in full."""
    own: list[Rule] = []
    for definition in agent.definitions:
        own += definition.rules(1)
    permission: dict[str, Any] = {}
    for tool, block in blocks_by_tool(rules).items():
        if any(rule.pattern == "*" for rule in for_tool(own, tool)):
            continue
        if list(block) == ["*"]:
            permission[tool] = block["*"]
        else:
            permission[tool] = block
    return permission


def blocks_by_tool(rules: list[Rule]) -> dict[str, dict[str, str]]:
    """Each tool's actions by pattern, without the rules that a later one overrides."""
    blocks: dict[str, dict[str, str]] = {}
    defaults = [rule for rule in rules if rule.file is None]
    for rule in rules:
        if _is_folder_of_this_machine(rule):
            continue
        if rule.tool == "*" and rule.pattern == "*":
            blocks.clear()
        # The last rule wins, so whatever is named again moves to the end.
        block = blocks.pop(rule.tool, {})
        if rule.pattern == "*":
            block.clear()
        block.pop(rule.pattern, None)
        for default in defaults:
            # Left in, a default that this rule overrides would be a finding of `ocrew check`.
            if rule.file and default.tool == rule.tool and contains(rule.pattern, default.pattern):
                block.pop(default.pattern, None)
        block[portable(rule.pattern)] = rule.action
        blocks[rule.tool] = block
    return blocks


def _differences(name: str, before: ByMajor, after: ByMajor) -> Iterator[Difference]:
    """Tries sample calls, and yields for each one that the agent's rules now decide differently."""
    for major in MAJORS:
        old, new = before[major].agents.get(name), after[major].agents.get(name)
        if old is None or new is None:
            continue
        for tool in _sample_tools(old):
            yield from _differences_for_tool(old, new, tool, major)


def _differences_for_tool(old: Agent, new: Agent, tool: str, major: int) -> Iterator[Difference]:
    was = Neighbours(old.rules_for(tool_on(major, tool)))
    now = Neighbours(new.rules_for(tool_on(major, tool)))
    for text in _sample_calls(was.rules + now.rules):
        had, has = last_match(was.near(text), text), last_match(now.near(text), text)
        if had is None or has is None or had.action == has.action:
            continue
        if _is_default_of_1(had, has, old.name, tool, text):
            continue
        if ACTIONS.index(has.action) < ACTIONS.index(had.action):
            yield "wider"
        else:
            yield "narrower"


def _sample_tools(agent: Agent) -> list[str]:
    """OpenCode's tools, one for each tool pattern in the agent's files, and one that nothing names."""
    tools = list(TOOLS)
    for pattern in dict.fromkeys(rule.tool for rule in agent.rules if rule.file):
        tool = examples(pattern)[-1]
        tools.append(SYNONYMS.get(tool, tool))
    tools.append(ANY_OTHER_TOOL)
    return list(dict.fromkeys(tools))


def _sample_calls(rules: list[Rule]) -> set[str]:
    calls: set[str] = set()
    for rule in rules:
        if not _is_folder_of_this_machine(rule):
            calls.update(examples(rule.pattern))
    return calls


def _is_folder_of_this_machine(rule: Rule) -> bool:
    """OpenCode's defaults allow a few absolute paths. They must not be written into a shared file."""
    return rule.file is None and rule.pattern.startswith("/")


def _is_default_of_1(had: Rule, has: Rule, name: str, tool: str, text: str) -> bool:
    """The defaults of OpenCode 1 and 2 differ a little. One file serves both, and it gets OpenCode 1's."""
    default = decide(default_rules(1, name), tool, text)
    return had.file is None and default is not None and default.action == has.action
