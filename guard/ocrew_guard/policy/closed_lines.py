"""Withholding the lines of tracked files that an agent may not read, however a command came to print them.

Such a file stays in the sandbox, because programs may load it and git would see it as changed.
"""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import without_colour
from ocrew_guard.policy import old_versions, reading, repository_text
from ocrew_guard.policy.reading import WITHHELD
from ocrew_guard.policy.secrets import encodings, files, inventory
from ocrew_guard.rules.rulebook import AgentRules

# A shorter line, such as `},`, says nothing, and any output could hold it.
SHORTEST_LINE = 6
# From this length on, a line is also recognised if it is cut short or other text follows it.
UNMISTAKABLE = 20
LONGEST_COMPARED = 500
MOST_CHARACTERS = 20_000_000
# Where a quoted line can begin: after a mark of a diff, a line's number, a file's name or the like.
START = re.compile(r"\b\w|[^\w\s]")
HAS_A_WORD = re.compile(r"\w\w")


class Lines(NamedTuple):
    ordered: list[str]
    beginnings: frozenset[str]  # each of SHORTEST_LINE characters

    def quoted_in(self, text: str) -> set[str]:
        """The parts of the text that are one of these lines, or its beginning."""
        found = set()
        for row in text.split("\n"):
            end = 0
            for start in map(re.Match.start, START.finditer(row)):
                if row[start : start + SHORTEST_LINE] in self.beginnings and start >= end:
                    quoted = self._at_the_start_of(row[start : start + LONGEST_COMPARED].rstrip())
                    end = start + len(quoted)
                    found.add(quoted)
        return found - {""}

    def _at_the_start_of(self, rest: str) -> str:
        position = bisect_left(self.ordered, rest)
        neighbours = self.ordered[max(0, position - 1) : position + 1]
        if rest in neighbours:
            return rest
        shared = max((os.path.commonprefix([rest, line]) for line in neighbours), key=len)  # noqa: RUF071
        return shared if len(shared) >= UNMISTAKABLE else ""


class Memory(NamedTuple):
    key: tuple[object, ...]
    lines: Lines


_memories: dict[str, Memory] = {}  # by role


def withhold(project: Project, rules: AgentRules, text: str) -> str:
    """A line that an open file has too stays."""
    is_closed = cache(lambda path: reading.is_closed_to_commands(project, rules, path))
    lines = _lines_for(project, rules, is_closed)
    if not lines.ordered:
        return text

    def closed_parts(printed: str) -> set[str]:
        quoted = lines.quoted_in(printed)
        return quoted - repository_text.held(project, quoted, is_closed)

    for block in encodings.blocks_hiding(text, lambda decoded: bool(closed_parts(decoded))):
        text = text.replace(block, WITHHELD)
    plain = without_colour(text)
    closed = closed_parts(plain)
    if not closed:
        return text
    return "\n".join(_without(row, lines.quoted_in(row) & closed) for row in plain.split("\n"))


def _without(row: str, closed: set[str]) -> str:
    """The rest of the row goes too, since it may be the rest of a line that differs from the known one."""
    if not closed:
        return row
    return row[: min(map(row.find, closed))] + WITHHELD


def _lines_for(project: Project, rules: AgentRules, is_closed: Callable[[str], bool]) -> Lines:
    listed = inventory.current(project)
    versions = old_versions.listed(project, listed.denied)
    if not listed.tracked and not versions:
        return Lines([], frozenset())
    key = (project.root, listed.made, versions, rules.for_tool("read"), project.settings.needs_of(rules.name))
    memory = _memories.get(rules.name)
    if memory is None or memory.key != key:
        present = (files.text_of(project.absolute(path)) for path in listed.tracked if is_closed(path))
        past = old_versions.texts(project, [version for version in versions if is_closed(version.path)])
        memory = _memories[rules.name] = Memory(key, _index(present, past))
    return memory.lines


def _index(present: Iterable[str], past: Iterable[str]) -> Lines:
    lines: set[str] = set()
    for texts in (present, past):
        characters = 0
        for text in texts:
            lines.update(line.strip() for line in text.removeprefix("\ufeff").split("\n"))
            characters += len(text)
            if characters > MOST_CHARACTERS:
                break
    ordered = sorted(line for line in lines if len(line) >= SHORTEST_LINE and HAS_A_WORD.search(line))
    return Lines(ordered, frozenset(line[:SHORTEST_LINE] for line in ordered))
