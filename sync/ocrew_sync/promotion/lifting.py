"""Add hand edits to a house file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.house.entries import LISTS, entries_of
from ocrew_sync.house.file import House, parse_house
from ocrew_sync.promotion.appending import append_entries
from ocrew_sync.promotion.edit import Addition, Edit
from ocrew_sync.promotion.project import Project
from ocrew_sync.rendering.answers import canonical

# The key that names what an entry adds. A second entry of that name would undo the house's first.
NAMING_KEYS = {"roles": "name", "mcp": "name", "house_files": "path"}


def lift(project: Project, edits: Iterable[Edit], path: Path, text: str, every_agent: bool) -> str:
    """The house file's text with the edits added, once the template has accepted it."""
    house = parse_house(text, path, by_caller=True)
    lists: dict[str, list[Any]] = defaultdict(list)
    for edit in edits:
        for answer, entry in _for_the_house(project, edit, every_agent):
            lists[answer].append(entry)
    for answer in LISTS:
        entries = lists[answer]
        if answer not in house.answers and (entries or not house.answers):
            # The new list would withdraw what an earlier house file delivered, so it starts with that.
            entries = _delivered(project, answer) + entries
        if missing := _missing(house, answer, entries):
            text = append_entries(parse_yaml(text, str(path)), answer, missing)

    # Other projects lack this one's own entries, so the house must hold without them.
    settings = {name: given for name, given in project.stored.answers.items() if name not in LISTS}
    house = parse_house(text, path, by_caller=True)
    project.template.render(house.answers, settings, project.root.name, needs=lambda _: False)
    return text


def _for_the_house(project: Project, edit: Edit, every_agent: bool) -> Iterator[Addition]:
    """Other projects know a role by its first name, not by one that this project gave it."""
    ids = {role["name"]: role["id"] for role in project.team}
    for answer, entry in edit.additions:
        if answer in ("house_rules", "house_prompts") and "agents" not in entry and not every_agent:
            entry = {"agents": edit.agents, **entry}
        if "agents" in entry:
            entry = entry | {"agents": [ids.get(agent, agent) for agent in entry["agents"]]}
        yield Addition(answer, entry)


def _delivered(project: Project, answer: str) -> list[Any]:
    entries, record = entries_of(answer, project.stored.answers.get(answer)), project.stored.house
    if record is None:
        return [entry.value for entry in entries]
    origins = record.origins.get(answer, {})
    return [entry.value for entry in entries if origins.get(entry.digest, "own") != "own"]


def _missing(house: House, answer: str, entries: list[Any]) -> list[Any]:
    present = entries_of(answer, house.answers.get(answer))
    seen = {canonical(entry.value) for entry in present}
    key = NAMING_KEYS.get(answer)
    named = {str(entry.value.get(key)): entry for entry in present if key and isinstance(entry.value, dict)}
    missing = []
    for entry in entries:
        if canonical(entry) in seen:
            continue
        if other := named.get(entry.get(key)):
            cause = (
                f"entry {other.position + 1}: this is another {entry[key]}; delete it to lift the project's"
            )
            raise other.source.error(answer, cause)
        seen.add(canonical(entry))
        missing.append(entry)
    return missing
