"""Reading a JSON file that people edit: it may have comments and trailing commas, and errors name a line."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.records import Mismatch

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 50
# A string or a comment that is never closed takes the rest along, so that no text is searched twice.
STRING = r'"(?:[^"\\\n]|\\.)*"?'
STRING_OR_COMMENT = re.compile(rf"({STRING})|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)")
STRING_OR_TRAILING_COMMA = re.compile(rf"({STRING})|,(?=\s*[\]}}])")
NUL_OR_HALF_A_PAIR = re.compile(r"[\0\ud800-\udfff]")
TOKEN = re.compile("(?P<string>" + STRING + r")(?P<colon>\s*:)?|[][}{]")


class JsonFile(NamedTuple):
    name: str
    value: dict[str, Any]
    lines: dict[tuple[str, ...], int]  # the line of each key, by the keys that lead to it

    def error(self, mismatch: Mismatch) -> GuardError:
        """Points at the key, or for a missing key at the object that lacks it."""
        keys = tuple(step for step in mismatch.path if isinstance(step, str))
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return GuardError(f"{self.name}:{self.lines.get(keys, 1)}: {mismatch}")


def parse(name: str, text: str) -> JsonFile:
    if len(text) > MAX_CHARACTERS:
        raise GuardError(f"{name}: larger than {MAX_CHARACTERS:,} characters")
    plain = _plain_json(text)
    try:
        value = json.loads(plain) if plain.strip() else {}
    except json.JSONDecodeError as error:
        raise GuardError(f"{name}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise GuardError(f"{name}: nested too deeply") from None
    except ValueError:
        raise GuardError(f"{name}: holds a number that is too long") from None
    if not isinstance(value, dict):
        raise GuardError(f"{name}:1: must hold an object")
    _require_usable_texts(name, plain)
    return JsonFile(name, value, _lines_of_keys(name, plain))


def _require_usable_texts(name: str, text: str) -> None:
    """JSON can spell characters that no path, variable or command can hold."""
    if "\\u" not in text:
        return
    for string in re.finditer(STRING, text):
        if NUL_OR_HALF_A_PAIR.search(json.loads(string[0])):
            line = text.count("\n", 0, string.start()) + 1
            raise GuardError(f"{name}:{line}: a \\u escape here stands for no usable character")


def _plain_json(text: str) -> str:
    """Comments leave their line breaks behind, so that line numbers stay true."""
    text = STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return STRING_OR_TRAILING_COMMA.sub(lambda found: found[1] or "", text)


def _lines_of_keys(name: str, text: str) -> dict[tuple[str, ...], int]:
    """Refuses a key that an object has twice: JSON would drop the first value without a word."""
    lines = {}
    open_levels: list[dict[str, int]] = []  # for each open bracket, its keys so far and their lines
    line, counted_to = 1, 0
    for token in TOKEN.finditer(text):
        if token[0] in ("{", "["):
            open_levels.append({})
            if len(open_levels) > MAX_DEPTH:
                raise GuardError(f"{name}: nested too deeply")
        elif token[0] in ("}", "]"):
            open_levels.pop()
        elif token["colon"]:
            line += text.count("\n", counted_to, token.start())
            counted_to = token.start()
            key, siblings = json.loads(token["string"]), open_levels[-1]
            if key in siblings:
                raise GuardError(f'{name}:{line}: "{key}" is already on line {siblings[key]}. Join the two.')
            siblings[key] = line
            lines[tuple(next(reversed(level)) for level in open_levels if level)] = line
    return lines
