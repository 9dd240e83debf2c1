"""Find the rules that may meet a pattern without trying each, so that long lists of rules stay quick."""

from collections.abc import Iterable

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import overlap
from ocrew_sync.permissions.pattern_sets import PatternIndex


class Neighbours:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self.index = PatternIndex(rule.pattern for rule in self.rules)

    def of(self, rule: Rule) -> list[int]:
        """The positions, in order, of the rules that match some call which this one matches."""
        return [position for position in self.index.near(rule.pattern) if _meet(rule, self.rules[position])]

    def near(self, pattern: str) -> list[Rule]:
        """In order, all rules that can decide a text which the pattern matches, and a few more."""
        return [self.rules[position] for position in self.index.near(pattern)]


def _meet(one: Rule, other: Rule) -> bool:
    return overlap(one.tool, other.tool) is not None and overlap(one.pattern, other.pattern) is not None
