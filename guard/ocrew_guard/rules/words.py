"""What a word of a command stands for, as far as that is known before the command runs."""

from __future__ import annotations

import re
from collections.abc import Mapping

# Stands for whatever `mktemp` returns.
TEMPORARY = "/tmp/tmp.XXXXXXXXXX"
# Variables that are built from each other could otherwise double in size with each assignment.
MAX_VALUE = 4096

EXPANSION = (
    r"\$\{(?P<braced>\w+)(?::?-[^${}]*)?\}|\$(?P<bare>\w+)"
    r"|(?:\$\(|`)(?P<mktemp>mktemp)(?: +-[dqt]+(?: +[\w.-]+)?)*[)`]"
    r"|(?:\$\(|`)(?:which|command -v) +(?P<program>[\w.-]+)[)`]"
)
UNQUOTED = re.compile(
    r"\$?'(?P<single>[^']*)'|\$?\"(?P<double>(?:[^\"\\]|\\.)*)\"|\\(?P<escaped>.)|" + EXPANSION, re.DOTALL
)
IN_DOUBLE_QUOTES = re.compile(r"\\(?P<escaped>[$`\"\\\n])|" + EXPANSION)
LONE_VARIABLE = re.compile(r"\$\w+|\$\{\w+\}")


def value_of(word: str, variables: Mapping[str, str]) -> str:
    """The word without its quotes, and with known variables filled in. What is not known stays as written."""

    def replace(found: re.Match[str]) -> str:
        kind = str(found.lastgroup)
        text = found[kind]
        if kind == "double":
            return IN_DOUBLE_QUOTES.sub(replace, text)
        if kind == "escaped" and text == "\n":
            return ""
        if kind == "mktemp":
            return TEMPORARY
        if kind in ("braced", "bare"):
            return variables.get(text, found[0])[:MAX_VALUE]
        return text

    if word == "~" or word.startswith("~/"):
        word = "$HOME" + word[1:]
    return UNQUOTED.sub(replace, word)


def values_of(words: list[str], variables: Mapping[str, str]) -> list[str]:
    """The arguments that the words make. A variable outside quotes may make several."""
    values = []
    for word in words:
        value = value_of(word, variables)
        if LONE_VARIABLE.fullmatch(word):
            values += value.split()
        else:
            values.append(value)
    return values


def is_known(value: str) -> bool:
    return "$" not in value and "`" not in value
