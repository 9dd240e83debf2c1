"""A stack's record from the template's stacks.yml, and the commands that it gives for a repository."""

from __future__ import annotations

import os
import re
import shlex
from bisect import bisect_left
from collections.abc import Container, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from string import Template
from typing import Any, NamedTuple

from ocrew_guard.core.files import read_text
from ocrew_guard.rules.wildcard import matches_path

NOT_PACKAGES = frozenset(
    {
        "node_modules",
        "vendor",
        "third_party",
        "testdata",
        "fixtures",
        "example",
        "examples",
        "samples",
        "docs",
    }
)
ANY_DEPTH = "**/"
LONGEST_SEARCHED = 2_000_000


class Way(NamedTuple):
    """A command, for a package in which each key of `when` names a file that holds the key's regex."""

    run: str
    when: Mapping[str, str]


class Stack(NamedTuple):
    name: str
    manifests: Sequence[str]
    locks: Sequence[str]  # beside one of these, a nested manifest is a package in its own right
    sources: Sequence[str]
    tool: Sequence[Way]
    test: Sequence[Way]
    install: Sequence[Way]
    lint: Sequence[Way]
    module: str


class Package(NamedTuple):
    root: str
    folder: str  # from the root
    files: list[str]  # from the folder

    def command(self, ways: Sequence[Way], tools: Sequence[Way] = ()) -> str:
        """That of the first way that fits, or nothing."""
        for way in ways:
            values = self._values(way)
            if values is not None:
                quoted = {name: shlex.quote(value) for name, value in values.items()}
                return Template(way.run).safe_substitute(quoted, tool=self.command(tools)).strip()
        return ""

    def has(self, names: str, regex: str = "") -> bool:
        return self._search(names, regex) is not None

    def _values(self, way: Way) -> dict[str, str] | None:
        """What `$file` and the regexes' named groups stand for. None if the way does not fit."""
        values: dict[str, str] = {}
        for names, regex in way.when.items():
            found = self._search(names, regex)
            if found is None:
                return None
            values = {**found, **values}
        return values

    def _search(self, names: str, regex: str) -> dict[str, str] | None:
        for pattern in names.split():
            for file in self._named(pattern):
                path = os.path.join(self.root, self.folder, file)
                text = read_text(path, LONGEST_SEARCHED) if regex and os.path.isfile(path) else ""
                match = re.search(regex, text, re.MULTILINE)
                if match:
                    return {"file": file, **match.groupdict("")}
        return None

    def _named(self, pattern: str) -> list[str]:
        if pattern.startswith(ANY_DEPTH):
            name = pattern.removeprefix(ANY_DEPTH)
            return [file for file in self.files if fnmatchcase(file.rpartition("/")[2], name)]
        depth = pattern.count("/")
        return [file for file in self.files if file.count("/") == depth and fnmatchcase(file, pattern)]


def read_stacks(records: Mapping[str, Mapping[str, Any]]) -> dict[str, Stack]:
    stacks = {}
    for name, record in records.items():
        stacks[name] = Stack(
            name=name,
            manifests=record["manifests"],
            locks=record.get("locks", ()),
            sources=record["sources"],
            tool=_ways(record, "tool"),
            test=_ways(record, "test"),
            install=_ways(record, "install"),
            lint=_ways(record, "lint"),
            module=record.get("module", ""),
        )
    return stacks


def _ways(record: Mapping[str, Any], field: str) -> list[Way]:
    return [Way(way["run"], way.get("when", {})) for way in record.get(field, ())]


def own_files(paths: Iterable[str]) -> list[str]:
    """Sorted, and without those in hidden folders or in folders of samples and other people's code."""
    files = []
    for path in paths:
        folders = path.split("/")[:-1]
        if NOT_PACKAGES.isdisjoint(folders) and not any(name.startswith(".") for name in folders):
            files.append(path)
    return sorted(files)


def has_sources(stack: Stack, files: list[str]) -> bool:
    return any(matches_path(path, stack.sources) for path in files)


def package_folders(files: list[str], stack: Stack) -> list[str]:
    """The members of a workspace are left to its top folder."""
    folders, locked = _holding(files, stack.manifests), _holding(files, stack.locks)
    return sorted(folder for folder in folders if folder in locked or not is_nested(folder, folders))


def is_nested(folder: str, others: Container[str]) -> bool:
    return any(str(outer) in others for outer in PurePosixPath(folder).parents)


def _holding(files: list[str], names: Sequence[str]) -> set[str]:
    return {os.path.dirname(path) or "." for path in files if matches_path(os.path.basename(path), names)}


def package_at(root: str, folder: str, files: list[str]) -> Package:
    """`files` is sorted, so those of one folder lie together."""
    if folder == ".":
        return Package(root, folder, files)
    # "0" is the character after "/", so FOLDER0 sorts right behind the last path in FOLDER/.
    inside = files[bisect_left(files, f"{folder}/") : bisect_left(files, f"{folder}0")]
    return Package(root, folder, [path.removeprefix(f"{folder}/") for path in inside])
