"""OpenCode's patterns: `*` is any text, `?` any character, and a final ` *` may also match nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

# Stands for "something else" in example calls.
FILLER = "x"
WILDCARDS = ("*", "?")


@lru_cache(maxsize=8192)
def spellings(pattern: str) -> tuple[str, ...]:
    """The pattern with single stars. If it ends in ` *`, it comes also without that end."""
    pattern = pattern.replace("\\", "/")
    single = re.sub(r"\*\*+", "*", pattern)
    if pattern.endswith(" *"):
        return single[:-2], single
    return (single,)


def _fits(pattern: str, text: str, text_is_pattern: bool = False) -> bool:
    """Each piece between stars takes its earliest place, so no input makes this backtrack."""
    if "?" in pattern:
        return _fits_with_marks(pattern, text, text_is_pattern)
    first, *rest = pattern.split("*")
    if not rest:
        return text == first
    if not text.startswith(first):
        return False
    at = len(first)
    for piece in rest[:-1]:
        at = text.find(piece, at)
        if at < 0:
            return False
        at += len(piece)
    return len(text) - at >= len(rest[-1]) and text.endswith(rest[-1])


def _fits_with_marks(pattern: str, text: str, text_is_pattern: bool) -> bool:
    any_one = "[^*]" if text_is_pattern else "."
    first, *rest = (any_one.join(map(re.escape, piece.split("?"))) for piece in pattern.split("*"))
    if not rest:
        return re.fullmatch(first, text, re.DOTALL) is not None
    found = re.match(first, text, re.DOTALL)
    for piece in (*rest[:-1], rest[-1] + r"\Z"):
        if found is None:
            return False
        found = re.compile(piece, re.DOTALL).search(text, found.end())
    return found is not None


def matches(pattern: str, text: str) -> bool:
    text = text.replace("\\", "/")
    return any(_fits(form, text) for form in spellings(pattern))


def matches_path(path: str, patterns: Iterable[str]) -> bool:
    """Whether any pattern matches. It is blind to case, because some file systems are."""
    path = path.lower().replace("\\", "/")
    return any(word in path and _fits(form, path) for word, form in _path_forms(tuple(patterns)))


@lru_cache(maxsize=256)
def _path_forms(patterns: tuple[str, ...]) -> list[tuple[str, str]]:
    forms = [form for pattern in patterns if pattern for form in spellings(pattern.lower())]
    return [(longest_word(form), form) for form in forms]


@lru_cache(maxsize=8192)
def longest_word(pattern: str) -> str:
    """Whatever the pattern matches holds this, which rules most patterns out quickly."""
    return max(re.split(r"[*?/\\ ]", pattern), key=len)


def contains(outer: str, inner: str) -> bool:
    """Whether `outer` matches all that `inner` does. It never says yes wrongly."""
    return all(_contains_spelling(outer, spelling) for spelling in spellings(inner))


def _contains_spelling(outer: str, spelling: str) -> bool:
    return any(_fits(wide, spelling, True) for wide in spellings(outer))


def examples(pattern: str) -> list[str]:
    """Short texts that the pattern matches: with its stars empty, and with them filled.

    Those that are empty or have a space at an end come last, since they look like no real call.
    """
    texts = []
    for fill in ("", FILLER):
        texts += [form.replace("?", FILLER).replace("*", fill) for form in spellings(pattern)]
    return sorted(dict.fromkeys(texts), key=lambda text: not text or text != text.strip())


def overlap(left: str, right: str) -> str | None:
    """A short text that both patterns match, or None if there is none."""
    starts = _literal_start(left), _literal_start(right)
    if not (starts[0].startswith(starts[1]) or starts[1].startswith(starts[0])):
        return None
    for one in spellings(left):
        for other in spellings(right):
            if (text := _common_text(one, other)) is not None:
                return text
    return None


@lru_cache(maxsize=8192)
def _literal_start(pattern: str) -> str:
    return spellings(pattern)[0].partition("*")[0].partition("?")[0]


def _common_text(left: str, right: str) -> str | None:
    """Walk both patterns together, breadth first. `texts` has a text for each pair of positions reached."""
    texts = {(0, 0): ""}
    queue = [(0, 0)]
    for i, j in queue:
        if i == len(left) and j == len(right):
            return texts[i, j]
        a, b = left[i : i + 1], right[j : j + 1]
        steps = []
        if a == "*":
            steps.append((i + 1, j, ""))
        if b == "*":
            steps.append((i, j + 1, ""))
        if letter := _common_letter(a, b):
            # A star stays where it is, because it may match more.
            left_after = i if a == "*" else i + 1
            right_after = j if b == "*" else j + 1
            steps.append((left_after, right_after, letter))
        for next_i, next_j, letter in steps:
            if (next_i, next_j) not in texts:
                texts[next_i, next_j] = texts[i, j] + letter
                queue.append((next_i, next_j))
    return None


def _common_letter(a: str, b: str) -> str:
    """A character that both of these match. Empty if there is none, or if a pattern has ended."""
    if a in WILDCARDS and b in WILDCARDS:
        return FILLER
    if a in WILDCARDS:
        return b
    if b in WILDCARDS or a == b:
        return a
    return ""
