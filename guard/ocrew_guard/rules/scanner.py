"""Read shell source as bash does, far enough to find every simple command in it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ocrew_guard.rules import syntax
from ocrew_guard.rules.syntax import BLANKS, BLOCKS, JOINTS, KEYWORD, Command, UnreadableCommand

MAX_NESTING = 64


class Scanner:
    def __init__(self, source: str, major: int):
        self.source, self.major = source, major
        self.at = self.depth = 0
        self.in_backticks = False
        self.subshells: tuple[int, ...] = ()
        self.commands: list[Command] = []
        self.heredocs: list[tuple[Command, str]] = []

    def fail(self, cause: str) -> UnreadableCommand:
        return UnreadableCommand(f"{cause} at character {self.at + 1}")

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
                if closer == "esac" and (keyword == closer or self.peek(syntax.CASE_END)):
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
                self.chain()
                self.take(syntax.SEPARATOR)

    def subshell(self, closer: str) -> None:
        outer = self.subshells
        self.subshells = (*outer, self.at)
        self.statements(closer)
        self.subshells = outer

    def chain(self) -> None:
        previous = self.command(leads=True)
        while connector := self.take(syntax.CONNECTOR):
            self.skip_lines()
            command = self.command(leads=False)
            if connector in ("|", "|&"):
                command.piped_from = previous
            previous = command

    def command(self, leads: bool) -> Command:
        self.take(syntax.TIMED_GROUP)
        while self.peek(KEYWORD) == "!":
            self.at += 1
            self.take(BLANKS)
            leads = False
        if self.take(syntax.FUNCTION):
            self.skip_lines()
        before = self.at
        self.compound()
        self.take(BLANKS)
        command = self.simple(leads)
        if self.at == before:
            raise self.fail(f"unexpected {self.source[self.at : self.at + 1] or 'end'}")
        return command

    def compound(self) -> None:
        keyword = self.peek(KEYWORD)
        if syntax.is_arithmetic(self.source, self.at):
            command = Command(self.at, leads=False, subshells=self.subshells)
            self.enclosed("(", ")")
            if self.major == 1:
                command.words, command.end = ["(("], self.at
                self.commands.append(command)
        elif self.sees("("):
            self.at += 1
            self.subshell(")")
        elif keyword == "[[":
            self.words_until("]]")
        elif keyword == "case":
            self.words_until("in")
            self.skip_lines()
            while self.peek(KEYWORD) != "esac":
                self.words_until(")")
                self.statements("esac")
                self.take(syntax.CASE_END)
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

    def simple(self, leads: bool) -> Command:
        command = Command(self.at, leads, self.subshells)
        self.commands.append(command)
        while True:
            if self.peek(syntax.REDIRECT):
                self.redirect(command)
            elif not command.words and self.peek(KEYWORD) in (*JOINTS, *BLOCKS.values(), "esac"):
                return command
            elif word := self.word():
                if syntax.ASSIGNMENT.fullmatch(word) and self.sees("("):
                    self.array()
                if command.words or not syntax.ASSIGNMENT.match(word):
                    command.words.append(word)
                else:
                    command.assignments.append(word)
            else:
                return command
            command.end = self.at
            self.take(BLANKS)

    def array(self) -> None:
        self.at += 1
        self.skip_lines()
        while self.word():
            self.skip_lines()
        if not self.sees(")"):
            raise self.fail("missing )")
        self.at += 1

    def redirect(self, command: Command) -> None:
        start = self.at
        operator = self.take(syntax.REDIRECT).lstrip("0123456789")
        command.redirected = True
        if command.words and command.first_redirect is None and operator != "<<<":
            command.first_redirect = start
        self.take(BLANKS)
        target = self.word()
        if not target:
            raise self.fail(f"nothing after {operator}")
        if operator in ("<<", "<<-"):
            self.heredocs.append((command, target))
        elif operator == "<<<":
            command.here_string = target
        elif operator == "<":
            command.read.append(target)
        elif not operator.endswith("&"):
            command.written.append(target)

    def read_heredocs(self) -> None:
        line_end = self.at
        self.at += 1
        pending, self.heredocs = self.heredocs, []
        for command, marker in pending:
            delimiter = re.sub(r"['\"\\]", "", marker)
            last = re.compile(rf"^\t*{re.escape(delimiter)}$", re.MULTILINE).search(self.source, self.at)
            end = last.end() if last else len(self.source)
            command.document = self.source[self.at : last.start() if last else end]
            # A quoted delimiter makes all of the document plain text.
            while delimiter == marker and self.at < end:
                if not self.take(syntax.UNEXPANDED):
                    self.expansion()
            self.at = end
            if self.major == 1 or not self.source[command.end : line_end].strip():
                command.end = end

    def word(self) -> str:
        start = self.at
        while True:
            if self.take(syntax.PLAIN) or self.take(syntax.QUOTED):
                continue
            if self.sees("'"):
                raise self.fail("missing '")
            if self.sees('"'):
                self.enclosed('"', '"')
            elif self.sees("<(", ">("):
                self.at += 2
                self.subshell(")")
            elif self.sees("$", "\\") or (self.sees("`") and not self.in_backticks):
                self.expansion()
            else:
                return self.source[start : self.at]

    def expansion(self) -> None:
        """Pass over one substitution, escape or character."""
        if self.sees("${") or (self.sees("$") and syntax.is_arithmetic(self.source, self.at + 1)):
            self.at += 1
            opener = self.source[self.at]
            self.enclosed(opener, "}" if opener == "{" else ")")
        elif self.sees("$(", "`"):
            outer, self.in_backticks = self.in_backticks, self.sees("`")
            self.at += 1 if self.in_backticks else 2
            self.subshell("`" if self.in_backticks else ")")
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
