"""What a misspelt name was meant to be."""

from collections.abc import Iterable
from functools import cache

from ocrew_sync.permissions.defaults import SYNONYMS, TOOLS

# Names from other agent tools, reduced to their letters.
FOREIGN_TOOLS = {"multiedit": "edit", "applypatch": "edit", "fetch": "webfetch", "terminal": "bash"}


def letters(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def closest(name: str, names: Iterable[str]) -> str | None:
    """A name that differs only in case and separators, or by one slip of the hand."""
    by_letters = {letters(other): other for other in names}
    word = letters(name)
    near = (other for key, other in by_letters.items() if len(key) > 3 and _one_slip_apart(word, key))
    return by_letters.get(word) or next(near, None)


def _one_slip_apart(left: str, right: str) -> bool:
    if abs(len(left) - len(right)) > 1:
        return False
    at = 0
    while at < min(len(left), len(right)) and left[at] == right[at]:
        at += 1
    left, right = left[at:], right[at:]
    swapped = left[:2] == right[:2][::-1] and left[2:] == right[2:]
    # In a short word, another letter makes another word: task and talk, list and lint.
    replaced = at + len(left) > 4 and left[1:] == right[1:]
    return swapped or replaced or left[1:] == right or left == right[1:]


@cache
def tool_meant(key: str) -> str | None:
    """The built-in tool behind a key that is not its name. Names of MCP and custom tools give None."""
    if key in TOOLS or "*" in key or "?" in key:
        return None
    name = closest(key, (*TOOLS, *SYNONYMS))
    return SYNONYMS.get(name, name) if name else FOREIGN_TOOLS.get(letters(key))
