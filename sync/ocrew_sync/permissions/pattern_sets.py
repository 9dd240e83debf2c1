"""Questions about many patterns at once: which may overlap, and whether a text escapes them all."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from ocrew_guard.rules.wildcard import FILLER, contains, longest_word, matches, overlap, spellings

WILDCARD = re.compile(r"[*?]")
MOST_STATES = 50_000
AFTER_EVERY_LETTER = "\U0010ffff"
# Stands for every letter that no pattern names.
SPARE_LETTERS = f"{FILLER}zq_~\ue000"


@lru_cache(maxsize=8192)
def _fixed_ends(pattern: str) -> tuple[str, str]:
    """The text that every match starts with, and the text that it ends with, reversed."""
    forms = spellings(pattern)
    return WILDCARD.split(forms[0])[0], WILDCARD.split(forms[-1])[-1][::-1]


def _agree(left: str, right: str) -> bool:
    return left.startswith(right) or right.startswith(left)


class _PrefixIndex:
    def __init__(self, keys: Iterable[tuple[int, str]]) -> None:
        self.positions: dict[str, list[int]] = {}
        for position, key in keys:
            self.positions.setdefault(key, []).append(position)
        self.keys = sorted(self.positions)
        self.lengths = sorted({len(key) for key in self.keys})

    def agreeing(self, key: str) -> list[int]:
        """The positions of the keys that start with `key`, or that it starts with."""
        shorter = [key[:length] for length in self.lengths if length < len(key)]
        longer = self.keys[bisect_left(self.keys, key) : bisect_left(self.keys, key + AFTER_EVERY_LETTER)]
        return [position for other in shorter + longer for position in self.positions.get(other, ())]


class PatternIndex:
    """Spares comparing every rule with every other: most patterns differ in how they start or end."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = list(patterns)

    @cached_property
    def ends(self) -> list[tuple[str, str]]:
        return list(map(_fixed_ends, self.patterns))

    @cached_property
    def by_start(self) -> _PrefixIndex:
        return _PrefixIndex((at, start) for at, (start, _) in enumerate(self.ends) if start)

    @cached_property
    def open_by_end(self) -> _PrefixIndex:
        """Those that start with a wildcard agree with every start, so only their ends tell them apart."""
        return _PrefixIndex((at, end) for at, (start, end) in enumerate(self.ends) if not start)

    @cached_property
    def by_end(self) -> _PrefixIndex:
        return _PrefixIndex((at, end) for at, (_, end) in enumerate(self.ends))

    def near(self, pattern: str) -> list[int]:
        """In order, the positions of all patterns that overlap this one, and of a few that do not."""
        start, end = _fixed_ends(pattern)
        if len(start) >= len(end):
            found = [at for at in self.by_start.agreeing(start) if _agree(end, self.ends[at][1])]
            found += self.open_by_end.agreeing(end)
        else:
            found = [at for at in self.by_end.agreeing(end) if _agree(start, self.ends[at][0])]
        return sorted(found)


def shared_text(left: str, right: str, excluded: Sequence[str]) -> str | None:
    """A text that `left` and `right` both match and no excluded pattern does. None proves there is none."""
    if any(contains(pattern, left) for pattern in _with_word_in(left, excluded)):
        return None
    if any(contains(pattern, right) for pattern in _with_word_in(right, excluded)):
        return None
    shortest = overlap(left, right)
    if shortest is None or not any(matches(one, shortest) for one in _with_word_in(shortest, excluded)):
        return shortest
    automaton = _Automaton([left, right, *excluded])
    texts = {automaton.start: ""}
    queue = [automaton.start]
    for state in queue:
        if automaton.matches_only_first_two(state):
            return texts[state]
        if len(queue) > MOST_STATES:
            # Too intricate to decide, so it must not count as proved.
            return shortest
        for letter in automaton.letters:
            following = automaton.step(state, letter)
            if following not in texts and automaton.first_two_may_match(following):
                texts[following] = texts[state] + letter
                queue.append(following)
    return None


def _with_word_in(text: str, patterns: Sequence[str]) -> list[str]:
    """Only these patterns can match the text, and finding them is much quicker than matching."""
    return [pattern for pattern in patterns if longest_word(pattern) in text]


class _Automaton:
    """Reads a text against several patterns at once.

    Each character of each pattern has one bit, and so has the pattern's end. A state has the bits of
    the places that the text read so far can have reached.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self.places: dict[str, int] = {"*": 0, "?": 0}
        self.spans: list[int] = []
        self.ends = starts = 0
        bit = 1
        for pattern in patterns:
            first_bit = bit
            for form in spellings(pattern):
                starts |= bit
                for character in form:
                    self.places[character] = self.places.get(character, 0) | bit
                    bit <<= 1
                self.ends |= bit
                bit <<= 1
            self.spans.append(bit - first_bit)
        self.stars, self.marks = self.places.pop("*"), self.places.pop("?")
        spare = next((letter for letter in SPARE_LETTERS if letter not in self.places), "\0")
        self.letters = [spare, *self.places]
        self.start = self.past_stars(starts)

    def past_stars(self, state: int) -> int:
        return state | (state & self.stars) << 1

    def step(self, state: int, letter: str) -> int:
        advanced = (state & (self.places.get(letter, 0) | self.marks)) << 1
        return self.past_stars(advanced | state & self.stars)

    def first_two_may_match(self, state: int) -> bool:
        return bool(state & self.spans[0] and state & self.spans[1])

    def matches_only_first_two(self, state: int) -> bool:
        finished = state & self.ends
        return self.first_two_may_match(finished) and not finished & ~(self.spans[0] | self.spans[1])
