"""Find the rules that may meet a pattern without trying each, so that long lists of rules stay quick."""

from collections.abc import Iterable

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import longest_word, matches, overlap
from ocrew_sync.permissions.pattern_sets import PatternIndex


class Neighbours:
    """A list of rules, indexed by their patterns."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(rules)
        self.index = PatternIndex(rule.pattern for rule in self.rules)

    def of(self, rule: Rule) -> list[int]:
        """The positions, in order, of the rules that match some call which this one matches."""
        return [position for position in self.index.near(rule.pattern) if _meet(rule, self.rules[position])]

    def near(self, pattern: str) -> list[Rule]:
        """In order, all rules that can decide a text which the pattern matches, and a few more."""
        return [self.rules[position] for position in self.index.near(pattern)]

    def decide(self, tool: str, text: str) -> Rule | None:
        for rule in reversed(self.near(text)):
            if longest_word(rule.pattern) not in text:
                continue
            if matches(rule.pattern, text) and matches(rule.tool, tool):
                return rule
        return None


def _meet(one: Rule, other: Rule) -> bool:
    return _overlap(one.tool, other.tool) and _overlap(one.pattern, other.pattern)


def _overlap(left: str, right: str) -> bool:
    if left == right:
        return True
    # Between two stars there is room for any text, so a pattern like `*a*` meets every one that has a star.
    for one, other in ((left, right), (right, left)):
        if one.startswith("*") and one.endswith("*") and "*" in other:
            return True
    return overlap(left, right) is not None
