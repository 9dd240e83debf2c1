"""The tokens of the shell's language, and the record of one simple command."""

from __future__ import annotations

import re

BLANKS = re.compile(r"(?:[ \t\r]|\\\n)*(?:#[^\n]*)?")
PLAIN = re.compile(r"[^ \t\r\n;&|<>()'\"`$\\]+")
KEYWORD = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?=[\s;&|<>()`]|\Z)")
REDIRECT = re.compile(r"&>>?|\d*(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>](?!\())")
CONNECTOR = re.compile(r"&&|\|\||\|&?")
SEPARATOR = re.compile(r";(?![;&])|&(?!>)")
CASE_END = re.compile(r";;&?|;&")
FUNCTION = re.compile(r"function[ \t]+[\w.:-]+(?:[ \t]*\(\))?|[\w.:-]+[ \t]*\([ \t]*\)")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[[^\]]*\])?\+?=")
QUOTED = re.compile(r"'[^']*'|\$'(?:[^'\\]|\\.)*'", re.DOTALL)
UNEXPANDED = re.compile(r"[^$`\\]+")
# `time` before a group is a keyword, and before a simple command it is one of the words.
TIMED_GROUP = re.compile(r"time(?:[ \t]+-p)?[ \t]+(?=\(|(?:\{|if|for|while|until|case)\s)")

BLOCKS = {"{": "}", "if": "fi", "while": "done", "until": "done", "for": "done", "select": "done"}
JOINTS = {"then", "elif", "else", "do"}

PARENTHESIS = re.compile(r"[()]")


def is_arithmetic(source: str, at: int) -> bool:
    """`((` opens arithmetic only if both parentheses close together. Otherwise it opens two subshells."""
    if not source.startswith("((", at):
        return False
    depth = 0
    for found in PARENTHESIS.finditer(source, at + 1):
        depth += 1 if found[0] == "(" else -1
        if depth == 0:
            return source.startswith("))", found.start())
    return False


class UnreadableCommand(ValueError):
    """The text is not valid shell, or is past a limit of size or nesting."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"cannot read the shell command: {cause}")


class Command:
    """A simple command, filled in as it is scanned. Its words keep their quotes."""

    def __init__(self, start: int, leads: bool, subshells: tuple[int, ...]) -> None:
        self.start = self.end = start
        self.leads = leads  # whether it is the first of its chain
        self.subshells = subshells  # where each subshell around it starts, outermost first
        self.first_redirect: int | None = None
        self.redirected = False
        self.assignments: list[str] = []
        self.words: list[str] = []
        self.read: list[str] = []  # the files after `<`
        self.written: list[str] = []  # the files after `>`
        self.document = ""  # the text of a here-document
        self.here_string = ""
        self.piped_from: Command | None = None
        self.text = ""  # what OpenCode matches against its rules
        self.checked = False  # whether it does so at all
