"""Take the hunks of files that an agent may not read out of the diffs that git printed."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.policy import closed_lines
from ocrew_guard.policy.paths import is_secret
from ocrew_guard.policy.reading import MAX_NAME, WITHHELD, denying_rule
from ocrew_guard.rules.rulebook import Rulebook

# `git log --graph` draws a margin before each line.
HEADER = re.compile(r"([| ]*)diff --(git|cc|combined) (.+)")
MOVE = re.compile(r"(?:rename|copy) (?:from|to) (.+)")
SIDE = re.compile(r"^[abciow12]/")
CONTENT_BEGINS = ("@@", "GIT binary patch")
HUNK_MARKS = ("", " ", "+", "-", "@", "\\")
# With these options the lines of a hunk have no marks, so only the next file or commit ends it.
UNMARKED = re.compile(r"--(word-diff|color-words|binary|output-indicator)")
COMMIT = re.compile(r"[|* ]*commit [0-9a-f]{7}")


def without_closed_hunks(
    project: Project, rulebook: Rulebook | None, role: str, text: str, command: str = ""
) -> str:
    """`command` is the one that printed the text, if any did."""
    if not rulebook or role not in rulebook.agents:
        return text
    rules = rulebook.of(role)

    def is_closed(name: str) -> bool:
        paths = [git.from_top(project, name)]
        if "--relative" in command:
            paths.append(name)
        return any(is_secret(project, path) or denying_rule(project, rules, path) for path in paths)

    if "diff --" in text:
        text = _filter(text, is_closed, is_marked=not UNMARKED.search(command))
    return closed_lines.withhold(project, rules, text)


def _filter(text: str, is_closed: Callable[[str], bool], is_marked: bool) -> str:
    kept = []
    margin, names, hiding = 0, [], False
    for line in text.split("\n"):
        header, rest = HEADER.fullmatch(line), line[margin:]
        # A hunk of a patch file shows that file's own headers, after a blank.
        if header and not (hiding and len(header[1]) == margin + 1):
            margin, names, hiding = len(header[1]), _names(header[2], header[3]), False
        elif hiding:
            hiding = rest[:1] in HUNK_MARKS if is_marked else not COMMIT.match(line)
        elif names and (move := MOVE.fullmatch(rest)):
            names.append(_unquoted(move[1]))
        elif rest.startswith(CONTENT_BEGINS):
            hiding = any(is_closed(name) for name in names if 0 < len(name) < MAX_NAME and "\0" not in name)
            names = []
            if hiding:
                kept.append(WITHHELD)
        if not hiding:
            kept.append(line)
    return "\n".join(kept)


def _names(kind: str, named: str) -> list[str]:
    """A header names its file twice. For a moved file the name is empty, and later lines give both."""
    if kind != "git":
        return [_unquoted(named)]
    middle = len(named) // 2
    old, new = _unquoted(named[:middle]), _unquoted(named[middle + 1 :])
    if old != new:
        old, new = SIDE.sub("", old), SIDE.sub("", new)
    return [old if old == new else ""]


def _unquoted(name: str) -> str:
    """Git writes a name with unusual characters as a C string."""
    if not re.fullmatch(r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*"', name):
        return name
    return os.fsdecode(codecs.decode(os.fsencode(name[1:-1]), "unicode_escape").encode("latin-1"))
