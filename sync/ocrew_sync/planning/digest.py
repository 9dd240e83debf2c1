"""A sync's changes in a few lines, for previews, commits and pull requests."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.planning.draft import Change
from ocrew_sync.planning.effects import Effect
from ocrew_sync.project.layout import CONFIG_FILES, SETTINGS_FILE, agent_name

GUARD_CODE = (".ocrew/guard/", ".ocrew/ci/", ".opencode/plugins/")
COMMAND_OR_SKILL = re.compile(r"\.opencode/(command|skill)s?/([^/]+?)(?:\.md|/.+)")
TOPICS = ("roles", "prompts", "commands", "skills", "MCP servers", "guard settings")
MOST_NAMES = 4


class Digest(NamedTuple):
    """`topics` has, for each of `TOPICS` that changed, the names by `added`, `changed` and `removed`."""

    topics: dict[str, dict[str, list[str]]]
    guard_code: bool

    def lines(self) -> list[str]:
        lines = []
        for topic, names_by_kind in self.topics.items():
            for kind, names in names_by_kind.items():
                lines.append(f"{topic} {kind}: {', '.join(names)}")
        if self.guard_code:
            lines.append("guard code changed")
        return lines


def digest_of(changes: Iterable[Change]) -> Digest:
    before: dict[str, dict[str, Any]] = {topic: {} for topic in TOPICS}
    after: dict[str, dict[str, Any]] = {topic: {} for topic in TOPICS}
    guard_code = False
    for change in changes:
        if change.path.startswith(GUARD_CODE):
            guard_code = True
        else:
            _collect(change.path, change.before, before)
            _collect(change.path, change.after, after)
    # A role that comes or goes takes its prompt along, which is no further news.
    for role in before["roles"].keys() ^ after["roles"].keys():
        before["prompts"].pop(role, None)
        after["prompts"].pop(role, None)
    topics = {}
    for topic in TOPICS:
        if names_by_kind := _differences(before[topic], after[topic]):
            topics[topic] = names_by_kind
    return Digest(topics, guard_code)


def changes_servers(changes: Iterable[Change]) -> bool:
    """OpenCode runs an MCP server outside the sandbox, so no sync changes one in silence."""
    for change in changes:
        if change.path in CONFIG_FILES and change.after and b'"mcp"' in change.after:
            before = _map_in(change.path, change.before, "mcp") if change.before else {}
            if before != _map_in(change.path, change.after, "mcp"):
                return True
    return False


def _collect(path: str, data: bytes | None, parts: dict[str, dict[str, Any]]) -> None:
    """Add what one version of a file says to `parts`, by topic and name."""
    if data is None:
        return
    if role := agent_name(path):
        header = _map_in(path, data)
        parts["roles"][role] = {key: value for key, value in header.items() if key != "permission"}
        markdown = split_frontmatter(decode(data))
        parts["prompts"][role] = markdown.body if markdown else data
    elif path == "AGENTS.md":
        parts["prompts"][path] = data
    elif named := COMMAND_OR_SKILL.fullmatch(path):
        parts[f"{named[1]}s"].setdefault(named[2], []).append((path, data))
    elif path in CONFIG_FILES:
        parts["MCP servers"].update(_map_in(path, data, "mcp"))
    elif path == SETTINGS_FILE:
        parts["guard settings"].update(_map_in(path, data))


def _map_in(path: str, data: bytes, *keys: str) -> dict[str, Any]:
    with suppress(OcrewError):
        document = parse_file(path, decode(data))
        if document and isinstance(value := value_at(document.value, keys), dict):
            return value
    return {}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, list[str]]:
    names_by_kind = {
        "added": [name for name in after if name not in before],
        "changed": [name for name in after if name in before and before[name] != after[name]],
        "removed": [name for name in before if name not in after],
    }
    return {kind: names for kind, names in names_by_kind.items() if names}


class RuleLine(NamedTuple):
    text: str
    widens: bool
    withdrawn: bool


def rule_lines(effects: Sequence[Effect], in_full: bool = False) -> list[RuleLine]:
    """One line for the rules that change alike for the same agents, with the widenings first.

    A long list of patterns is cut unless it widens.
    """
    agents_by_effect: dict[Effect, list[str]] = {}
    for effect in effects:
        agents_by_effect.setdefault(effect._replace(agent="", example=""), []).append(effect.agent)
    patterns_by_group: dict[Effect, list[str]] = {}
    for effect, agents in agents_by_effect.items():
        # A rule for a whole tool keeps a line of its own.
        kind = "*" if effect.pattern == "*" else ""
        group = effect._replace(agent=", ".join(dict.fromkeys(agents)), pattern=kind)
        patterns_by_group.setdefault(group, []).append(effect.pattern)
    lines = []
    for group, patterns in patterns_by_group.items():
        names = [f"`{pattern}`" for pattern in patterns]
        if len(names) > MOST_NAMES + 1 and not (group.widens or in_full):
            names[MOST_NAMES - 1 :] = [f"{names[MOST_NAMES - 1]} and {len(names) - MOST_NAMES} more"]
        lines.append(RuleLine(group.describe(", ".join(names)), group.widens, group.withdrawn))
    return sorted(lines, key=lambda line: not line.widens)
