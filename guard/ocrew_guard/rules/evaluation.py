"""Permission rules in order. The last one that matches a call decides it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ocrew_guard.rules.wildcard import longest_word, matches

ACTIONS = ("allow", "ask", "deny")


class Rule(NamedTuple):
    tool: str
    pattern: str
    action: str
    file: str | None = None
    line: int | None = None


def for_tool(rules: Iterable[Rule], tool: str) -> list[Rule]:
    """A rule may name its tool by a pattern. Most name it plainly, which is quicker to compare."""
    return [
        rule for rule in rules if rule.tool == tool or (not rule.tool.isalnum() and matches(rule.tool, tool))
    ]


def matching(rules: Iterable[Rule], tool: str, text: str) -> list[Rule]:
    """Every rule that matches the call, in order; the last one decides."""
    return [rule for rule in for_tool(rules, tool) if matches(rule.pattern, text)]


def decide(rules: Sequence[Rule], tool: str, text: str) -> Rule | None:
    for rule in reversed(rules):
        if (rule.tool == tool or matches(rule.tool, tool)) and matches(rule.pattern, text):
            return rule
    return None


def last_match(rules: Sequence[Rule], text: str) -> Rule | None:
    """As `decide`, among rules that all apply to the call's tool."""
    for rule in reversed(rules):
        if longest_word(rule.pattern) in text and matches(rule.pattern, text):
            return rule
    return None
