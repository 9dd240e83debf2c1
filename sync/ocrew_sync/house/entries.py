"""An answer seen as entries, each of which belongs to the house or to the project."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

from ocrew_sync.rendering.answers import Given, canonical
from ocrew_sync.rendering.questions import cast

# The answers that are lists, with the key that two of their entries must not share, if there is one.
LISTS = {"roles": None, "mcp": "name", "house_rules": None, "house_prompts": None, "house_files": "path"}
MAPS = ("models", "direct_models", "settings")


class Entry(NamedTuple):
    """Of two entries with the same `slot`, such as two MCP servers of one name, an answer can have only one.

    `position` is its place in the list that `source` gave, and `keys` its place in the map.
    """

    value: Any
    source: Given
    digest: str
    slot: str
    position: int = 0
    keys: tuple[str, ...] = ()


def is_single(name: str) -> bool:
    return name not in LISTS and name not in MAPS


def entries_of(name: str, given: Given | None) -> list[Entry]:
    if given is None or given.value is None:
        return []
    if is_single(name):
        return [Entry(given.value, given, digest_of_entry(given.value), slot=name)]
    value = cast(name, given, "yaml")
    if value is None:
        return []
    if name in MAPS:
        if not isinstance(value, dict):
            raise given.error(name, "give a map, as KEY: VALUE lines")
        return list(_map_entries(name, given, value, ()))
    if not isinstance(value, list):
        raise given.error(name, "give a list, with one entry on each line after a dash")
    return [_list_entry(name, given, index, item) for index, item in enumerate(value)]


def answer_from(name: str, entries: Sequence[Entry], blamed: Given) -> Given:
    """The answer that has these entries. An error that is about no single entry is reported at `blamed`."""
    if name in LISTS:
        parts = tuple((entry.source, entry.position) for entry in entries)
        return blamed._replace(value=[entry.value for entry in entries], parts=parts)
    value: dict[str, Any] = {}
    for entry in entries:
        _place(name, entry, value)
    return blamed._replace(value=value)


def digest_of_entry(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:12]


def digests_of(entries: Iterable[Entry]) -> set[str]:
    return {entry.digest for entry in entries}


def _list_entry(name: str, given: Given, index: int, item: Any) -> Entry:
    digest = slot = digest_of_entry(item)
    key = LISTS[name]
    if key and isinstance(item, dict) and key in item:
        slot = str(item[key])
    return Entry(item, given, digest, slot, index)


def _map_entries(name: str, given: Given, value: dict[str, Any], above: tuple[str, ...]) -> Iterator[Entry]:
    """In `settings`, each item of a list is an entry, so both layers can add some. Other lists stay whole."""
    for key, item in value.items():
        keys = (*above, key)
        if name == "settings" and item and isinstance(item, dict):
            yield from _map_entries(name, given, item, keys)
        elif name == "settings" and item and isinstance(item, list):
            for member in item:
                digest = digest_of_entry([keys, [member]])
                yield Entry([member], given, digest, slot=digest, keys=keys)
        else:
            yield Entry(item, given, digest_of_entry([keys, item]), slot=".".join(keys), keys=keys)


def _place(name: str, entry: Entry, value: dict[str, Any]) -> None:
    *above, key = entry.keys
    for step in above:
        value = value.setdefault(step, {})
        if not isinstance(value, dict):
            raise entry.source.error(name, f"{step} is a map here, but not in the other layer")
    if key not in value:
        # A copy, since later entries are added to it.
        value[key] = copy(entry.value)
    elif isinstance(value[key], list) and isinstance(entry.value, list):
        value[key] += entry.value
    elif entry.value != {}:
        raise entry.source.error(name, f"{key} is of another kind in the other layer")
