"""The order of keys in a map, as data."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from itertools import count
from typing import Any

from ocrew_guard.rules.wildcard import overlap
from ocrew_sync.permissions.pattern_sets import PatternIndex


def moved_keys(before: Collection[str], after: Collection[str]) -> set[str]:
    """The fewest keys that must have moved: all but a longest sequence that is in one order on both sides."""
    old = [key for key in before if key in after]
    new = [key for key in after if key in before]
    if old == new:
        return set()
    old_place = {key: place for place, key in enumerate(old)}
    # This is the usual search for a longest increasing subsequence. `run_ends[n]` is the last key of the
    # sequence of n + 1 keys that ends earliest in `old`, and `previous` links each key to the one before it.
    run_ends: list[str] = []
    previous: dict[str, str | None] = {}
    for key in new:
        length = bisect_left(run_ends, old_place[key], key=old_place.__getitem__)
        previous[key] = run_ends[length - 1] if length else None
        run_ends[length : length + 1] = [key]
    moved = set(old)
    staying: str | None = run_ends[-1]
    while staying is not None:
        moved.remove(staying)
        staying = previous[staying]
    return moved


def merged_order(
    base: Collection[str], mine: Collection[str], theirs: Collection[str], kept: Collection[str]
) -> list[str]:
    """The owner's order, with each key that the template added or moved behind its neighbour there."""
    moved = moved_keys(base, theirs)
    if moved:
        moved -= moved_keys(base, mine)
    followers: dict[str | None, list[str]] = {}
    neighbour = None
    for key in theirs:
        if key not in kept:
            continue
        if key in moved or key not in mine:
            followers.setdefault(neighbour, []).append(key)
        else:
            neighbour = key
    order = followers.get(None, [])
    for key in mine:
        if key in kept and key not in moved:
            order += key, *followers.get(key, ())
    return order


class RuleBlock:
    """One tool's rules, which can be moved and compared without walking the whole block.

    Each pattern has a rank, and ranks sort like section numbers: 4.-1 is just before 4.0, and 4.1 just after.
    """

    def __init__(self, actions: dict[str, Any], expected: Iterable[str] = ()) -> None:
        """`expected` are the patterns that may be added later."""
        self.actions = dict(actions)
        self.ranks: dict[str, tuple[int, ...]] = {pattern: (at, 0) for at, pattern in enumerate(actions)}
        self.patterns = list(dict.fromkeys([*actions, *expected]))
        self.index = PatternIndex(self.patterns)
        self.ticks = count(len(actions))

    def rank(self, pattern: str) -> tuple[int, ...]:
        return self.ranks[pattern]

    def is_before(self, first: str, second: str) -> bool:
        return self.ranks[first] < self.ranks[second]

    def touching(self, pattern: str, denies: bool) -> list[str]:
        """In order, the patterns that match a call which this one matches: the denies, or all the others."""
        found = []
        for position in self.index.near(pattern):
            other = self.patterns[position]
            is_wanted = other in self.actions and (self.actions[other] == "deny") == denies
            if is_wanted and overlap(other, pattern) is not None:
                found.append(other)
        return sorted(found, key=self.rank)

    def append(self, pattern: str, action: str) -> None:
        self.actions[pattern], self.ranks[pattern] = action, (next(self.ticks), 0)

    def remove(self, pattern: str) -> None:
        del self.actions[pattern]

    def move_before(self, pattern: str, other: str) -> None:
        self.ranks[pattern] = (*self.ranks[other][:-1], -1, next(self.ticks), 0)

    def move_after(self, patterns: list[str], other: str) -> None:
        for pattern in reversed(patterns):
            self.ranks[pattern] = (*self.ranks[other][:-1], 1, -next(self.ticks), 0)

    def as_map(self) -> dict[str, Any]:
        return {pattern: self.actions[pattern] for pattern in sorted(self.actions, key=self.rank)}
