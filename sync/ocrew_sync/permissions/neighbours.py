"""Find the rules that may meet a pattern without trying each, so that long lists of rules stay quick."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import overlap


class Neighbours:
    """Two patterns share a text only if the plain text that opens one also opens the other."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self.by_opening: dict[str, list[int]] = defaultdict(list)
        for position, rule in enumerate(self.rules):
            self.by_opening[_opening(rule.pattern)].append(position)
        self.openings = sorted(self.by_opening)

    def of(self, rule: Rule) -> list[int]:
        """The positions, in order, of the rules that match some call which this one matches."""
        opening = _opening(rule.pattern)
        shorter = [opening[:length] for length in range(len(opening))]
        start, end = bisect_left(self.openings, opening), bisect_left(self.openings, opening + "\U0010ffff")
        positions: list[int] = []
        for candidate in shorter + self.openings[start:end]:
            positions += self.by_opening.get(candidate, ())
        return sorted(position for position in positions if _meet(rule, self.rules[position]))


def _opening(pattern: str) -> str:
    return re.split(r" ?\*|[?\\/]", pattern, maxsplit=1)[0]


def _meet(one: Rule, other: Rule) -> bool:
    return overlap(one.tool, other.tool) is not None and overlap(one.pattern, other.pattern) is not None
