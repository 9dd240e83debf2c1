"""Split a shell command into the texts that OpenCode matches against its rules.

OpenCode 1 reads a tree-sitter parse and OpenCode 2 has its own scanner. They differ mostly in redirections:
OpenCode 1 sees one only on the first command of a chain, and never on a group.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

MAX_NESTING = 64

BLANKS = re.compile(r"(?:[ \t\r]|\\\n)*(?:#[^\n]*)?")
PLAIN = re.compile(r"[^ \t\r\n;&|<>()'\"`$\\]+")
KEYWORD = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?=[\s;&|<>()]|\Z)")
REDIRECT = re.compile(r"&>>?|\d*(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>](?!\())")
CONNECTOR = re.compile(r"&&|\|\||\|&?")
SEPARATOR = re.compile(r";(?![;&])|&(?!>)")
CASE_END = re.compile(r";;&?|;&")
FUNCTION = re.compile(r"function[ \t]+[\w.:-]+(?:[ \t]*\(\))?|[\w.:-]+[ \t]*\([ \t]*\)")
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[[^\]]*\])?\+?=")
QUOTED = re.compile(r"'[^']*'|\$'(?:[^'\\]|\\.)*'", re.DOTALL)

BLOCKS = {"{": "}", "if": "fi", "while": "done", "until": "done", "for": "done", "select": "done"}
JOINTS = {"then", "elif", "else", "do"}
DECLARATIONS = {"declare", "export", "local", "readonly", "typeset", "unset"}
DIRECTORY_CHANGES = {"cd", "chdir", "pushd", "popd"}


class UnreadableCommand(ValueError):
    """The text is not valid shell, or is nested too deeply."""


class Command:
    """A simple command. `text` is what rules are matched against; `words` leaves out assignments."""

    def __init__(self, start: int, leads: bool):
        self.start = self.end = start
        self.leads = leads
        self.first_redirect: int | None = None
        self.redirected = False
        self.words: list[str] = []
        self.written: list[str] = []
        self.text = ""
        self.checked = False


@lru_cache(maxsize=1024)
def split(source: str, line: int) -> list[Command]:
    """The simple commands in order. Some, such as `cd x` and `A=1`, are not `checked` against any rule."""
    scanner = Scanner(source, line)
    scanner.statements(None)
    for command in scanner.commands:
        unseen_from = command.first_redirect if line == 1 and not command.leads else None
        command.text = source[command.start : unseen_from or command.end].strip()
        command.checked = is_checked(command, line)
    return [command for command in scanner.commands if command.text]


def is_checked(command: Command, line: int) -> bool:
    name = command.words[0] if command.words else None
    if name in DIRECTORY_CHANGES:
        # OpenCode 2 asks about a change of directory only when it cannot tell where that leads.
        target = " ".join(command.words[1:])
        return line == 2 and (not target or bool(re.search(r"\$(?!HOME|PWD)|`", target)))
    if name is None and line == 1:
        return command.redirected and bool(ASSIGNMENT.match(command.text))
    if name is None or name in DECLARATIONS:
        return line == 2 and command.redirected
    return line == 2 or name != "["


class Scanner:
    def __init__(self, source: str, line: int):
        self.source, self.line = source, line
        self.at = self.depth = 0
        self.in_backticks = False
        self.commands: list[Command] = []
        self.heredocs: list[tuple[Command, str]] = []

    def fail(self, cause: str) -> UnreadableCommand:
        return UnreadableCommand(f"cannot read the shell command: {cause} at character {self.at + 1}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.fail(f"more than {MAX_NESTING} levels of nesting")
        yield
        self.depth -= 1

    def sees(self, *texts: str) -> bool:
        return self.source.startswith(texts, self.at)

    def peek(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.source, self.at)
        return found[0] if found else ""

    def take(self, pattern: re.Pattern[str]) -> str:
        text = self.peek(pattern)
        self.at += len(text)
        return text

    def skip_lines(self) -> None:
        self.take(BLANKS)
        while self.sees("\n"):
            self.read_heredocs()
            self.take(BLANKS)

    def statements(self, closer: str | None) -> None:
        """Read up to and including `closer`. The statements of a `case` branch end before `;;` or `esac`."""
        with self.nested():
            while True:
                self.skip_lines()
                keyword = self.peek(KEYWORD)
                if closer == "esac" and (keyword == closer or self.peek(CASE_END)):
                    return
                if closer and (keyword == closer or (closer in ")`" and self.sees(closer))):
                    self.at += len(closer)
                    return
                if self.at >= len(self.source):
                    if closer:
                        raise self.fail(f"missing {closer}")
                    return
                if keyword in JOINTS:
                    self.at += len(keyword)
                    continue
                self.command(leads=True)
                while self.take(CONNECTOR):
                    self.skip_lines()
                    self.command(leads=False)
                self.take(SEPARATOR)

    def command(self, leads: bool) -> None:
        while self.peek(KEYWORD) == "!":
            self.at += 1
            self.take(BLANKS)
            leads = False
        if self.take(FUNCTION):
            self.skip_lines()
        before = self.at
        self.compound()
        self.take(BLANKS)
        self.simple(leads)
        if self.at == before:
            raise self.fail(f"unexpected {self.source[self.at : self.at + 1] or 'end'}")

    def compound(self) -> None:
        keyword = self.peek(KEYWORD)
        if self.sees("(("):
            command = Command(self.at, leads=False)
            self.enclosed("(", ")")
            if self.line == 1:
                command.words, command.end = ["(("], self.at
                self.commands.append(command)
        elif self.sees("("):
            self.at += 1
            self.statements(")")
        elif keyword == "[[":
            self.words_until("]]")
        elif keyword == "case":
            self.words_until("in")
            self.skip_lines()
            while self.peek(KEYWORD) != "esac":
                self.words_until(")")
                self.statements("esac")
                self.take(CASE_END)
                self.skip_lines()
            self.at += len("esac")
        elif keyword in BLOCKS:
            self.at += len(keyword)
            if keyword in ("for", "select"):
                self.words_until("do")
            self.statements(BLOCKS[keyword])

    def words_until(self, closer: str) -> None:
        """Pass over words that are no command; only the substitutions in them count."""
        while self.at < len(self.source):
            word = self.word()
            if not word:
                word = self.source[self.at]
                self.at += 1
            if word == closer:
                return
        raise self.fail(f"missing {closer}")

    def simple(self, leads: bool) -> None:
        command = Command(self.at, leads)
        self.commands.append(command)
        while True:
            start = self.at
            if operator := self.take(REDIRECT):
                command.redirected = True
                if command.words and command.first_redirect is None and not operator.endswith("<<<"):
                    command.first_redirect = start
                self.take(BLANKS)
                target = self.word()
                if not target:
                    raise self.fail(f"nothing after {operator}")
                if ">" in operator and not operator.endswith("&"):
                    command.written.append(target.strip("\"'"))
                if operator.lstrip("0123456789") in ("<<", "<<-"):
                    self.heredocs.append((command, target))
            elif not command.words and self.peek(KEYWORD) in (*JOINTS, *BLOCKS.values(), "esac"):
                return
            elif word := self.word():
                if ASSIGNMENT.fullmatch(word) and self.sees("("):
                    self.enclosed("(", ")")
                if command.words or not ASSIGNMENT.match(word):
                    command.words.append(word)
            else:
                return
            command.end = self.at
            self.take(BLANKS)

    def read_heredocs(self) -> None:
        line_end = self.at
        self.at += 1
        pending, self.heredocs = self.heredocs, []
        for command, marker in pending:
            delimiter = re.sub(r"['\"\\]", "", marker)
            last = re.compile(rf"^\t*{re.escape(delimiter)}$", re.MULTILINE).search(self.source, self.at)
            end = last.end() if last else len(self.source)
            while delimiter == marker and self.at < end:
                self.expansion()
            self.at = end
            if self.line == 1 or not self.source[command.end : line_end].strip():
                command.end = end

    def word(self) -> str:
        start = self.at
        while True:
            if self.take(PLAIN) or self.take(QUOTED):
                continue
            if self.sees("'"):
                raise self.fail("missing '")
            if self.sees('"'):
                self.enclosed('"', '"')
            elif self.sees("<(", ">("):
                self.at += 2
                self.statements(")")
            elif self.sees("$", "\\") or (self.sees("`") and not self.in_backticks):
                self.expansion()
            else:
                return self.source[start : self.at]

    def expansion(self) -> None:
        """Pass over one substitution, escape or character."""
        if self.sees("$((", "${"):
            self.at += 1
            self.enclosed(*(("{", "}") if self.sees("{") else ("(", ")")))
        elif self.sees("$(", "`"):
            outer, self.in_backticks = self.in_backticks, self.sees("`")
            self.at += 1 if self.in_backticks else 2
            self.statements("`" if self.in_backticks else ")")
            self.in_backticks = outer
        else:
            self.at += 2 if self.sees("\\") else 1

    def enclosed(self, opener: str, closer: str) -> None:
        with self.nested():
            self.at += 1
            while not self.sees(closer):
                if self.at >= len(self.source):
                    raise self.fail(f"missing {closer}")
                if self.sees(opener):
                    self.enclosed(opener, closer)
                else:
                    self.expansion()
            self.at += 1
