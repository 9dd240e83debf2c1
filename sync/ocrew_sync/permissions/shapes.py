"""Describe the values that a key takes, and find where a value differs."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

KeyPath = tuple[str | int, ...]
SHOWN_CHARACTERS = 60


class Problem(NamedTuple):
    """Most problems keep OpenCode 1 from starting. With the others it drops the entry."""

    path: KeyPath
    cause: str
    is_fatal: bool = True


class Shape(Protocol):
    def problems(self, value: Any, path: KeyPath) -> Iterator[Problem]: ...


class Kind(NamedTuple):
    name: str
    fits: Callable[[Any], bool]

    def problems(self, value: Any, path: KeyPath) -> Iterator[Problem]:
        if not self.fits(value):
            subject = f"`{path[-1]}`" if path else "an agent"
            yield Problem(path, f"{subject} must be {self.name}, but is {_shown(value)}")


class Record(NamedTuple):
    """A map with known keys. Any other key passes."""

    keys: Mapping[str, Shape]
    required: tuple[str, ...] = ()

    def problems(self, value: Any, path: KeyPath) -> Iterator[Problem]:
        if not isinstance(value, dict):
            yield from MAP.problems(value, path)
            return
        for key, item in value.items():
            if key in self.keys:
                yield from self.keys[key].problems(item, (*path, key))
        for key in self.required:
            if key not in value:
                yield Problem((*path, key), f"`{path[-1]}` lacks the key `{key}`")


class MapOf(NamedTuple):
    entry: Shape

    def problems(self, value: Any, path: KeyPath) -> Iterator[Problem]:
        if not isinstance(value, dict):
            yield from MAP.problems(value, path)
            return
        for key, item in value.items():
            yield from self.entry.problems(item, (*path, key))


class Either(NamedTuple):
    """A value of the `plain` kind, or else one of the `other` shape."""

    plain: Kind
    other: Shape

    def problems(self, value: Any, path: KeyPath) -> Iterator[Problem]:
        if not self.plain.fits(value):
            yield from self.other.problems(value, path)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "a map"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "empty"
    return json.dumps(value)[:SHOWN_CHARACTERS]


def one_of(*words: str) -> Kind:
    return Kind(f"{', '.join(words[:-1])} or {words[-1]}", lambda value: value in words)


def list_of(name: str, item: Kind) -> Kind:
    return Kind(name, lambda value: isinstance(value, list) and all(map(item.fits, value)))


def any_of(*kinds: Kind) -> Kind:
    name = ", or ".join(kind.name for kind in kinds)
    return Kind(name, lambda value: any(kind.fits(value) for kind in kinds))


TEXT = Kind("text", lambda value: isinstance(value, str))
FLAG = Kind("true or false", lambda value: isinstance(value, bool))
OFF = Kind("false", lambda value: value is False)
MAP = Kind("a map", lambda value: isinstance(value, dict))
LIST = Kind("a list", lambda value: isinstance(value, list))
NUMBER = Kind("a number", lambda value: type(value) in (int, float))
COUNT = Kind("a whole number above 0", lambda value: NUMBER.fits(value) and value > 0 and value % 1 == 0)
TEXTS = list_of("a list of texts", TEXT)
