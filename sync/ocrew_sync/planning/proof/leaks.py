"""Find each rule that lets through a call which a promise denies."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import contains, examples
from ocrew_sync.permissions.definitions import as_resolved
from ocrew_sync.permissions.layers import Agent
from ocrew_sync.permissions.pattern_sets import PatternIndex, shared_text
from ocrew_sync.permissions.rules import keys_for
from ocrew_sync.planning.proof.promises import Promise, Promises

# As a tool and as a call, something that only a catch-all matches.
UNNAMED = "…"


class Leak(NamedTuple):
    """`rule` decides the call `example` to `tool`, and does not deny it."""

    promise: Promise
    rule: Rule
    tool: str
    example: str


class _Allow(NamedTuple):
    """A rule that allows or asks, and its position among the promises' rules."""

    position: int
    pattern: str


class _ToolPromises:
    """One tool's promises, with the rules of their list that apply to the tool."""

    def __init__(self, tool: str, promises: list[Promise], rules: list[Rule]) -> None:
        self.promises = promises
        self.denied = [UNNAMED if one.is_default else rules[one.position].pattern for one in promises]
        self.index = PatternIndex(self.denied)
        first = min(promise.position for promise in promises)
        tools = keys_for(tool, frozenset(rule.tool for rule in rules))
        self.rules: list[Rule] = []
        self.allows: list[_Allow] = []
        for position, rule in enumerate(rules[first:], first):
            if rule.tool in tools:
                self.rules.append(rule)
                if rule.action != "deny":
                    self.allows.append(_Allow(position, rule.pattern))
        self.allows_index = PatternIndex(allow.pattern for allow in self.allows)

    def exceptions_to(self, promise: Promise, denied: str) -> list[str]:
        nearby = (self.allows[number] for number in self.allows_index.near(denied))
        return [allow.pattern for allow in nearby if allow.position > promise.position]

    def in_doubt(self, actual: list[Rule]) -> Iterable[int]:
        """The promises that need a closer look.

        The last match wins. So if the meant rules are all there, in order, only an allow that was put
        among or after them can undo one.
        """
        remaining, added = list(self.rules), []
        for rule in reversed(actual):
            if not remaining:
                break
            if rule.pattern == remaining[-1].pattern and rule.action == remaining[-1].action:
                remaining.pop()
            elif rule.action != "deny":
                added.append(rule.pattern)
        if remaining:
            return range(len(self.promises))
        numbers: set[int] = set()
        for pattern in added:
            numbers.update(self.index.near(pattern))
        return sorted(numbers)


def find_leaks(major: int, promises: Promises, agent: Agent) -> Iterator[Leak]:
    for tool, meant in _by_tool(major, promises, agent.tool_keys).items():
        yield from _leaks_of_tool(tool, meant, agent.rules_for(tool))


@lru_cache(maxsize=256)
def _by_tool(major: int, promises: Promises, named_tools: frozenset[str]) -> dict[str, _ToolPromises]:
    rules = [as_resolved(rule, major) for rule in promises.rules]
    found: dict[str, list[Promise]] = {}
    for promise in promises.by_key.values():
        for tool in _tools_to_try(rules[promise.position].tool, promise.is_default, sorted(named_tools)):
            found.setdefault(tool, []).append(promise)
    return {tool: _ToolPromises(tool, of_tool, rules) for tool, of_tool in found.items()}


def _tools_to_try(denied: str, is_default: bool, others: Sequence[str]) -> list[str]:
    """A deny of `hub_*` is tried on a tool for each rule that may reach one of those tools."""
    if "*" not in denied and "?" not in denied:
        return [denied]
    if is_default:
        return [denied.replace("*", UNNAMED)]
    tools = [examples(denied)[-1]]
    for other in others:
        narrower = [tool for tool in others if not contains(tool, other) and not contains(tool, denied)]
        for excluded in ([], narrower):
            if example := shared_text(denied, other, excluded):
                tools.append(example)
    return list(dict.fromkeys(tools))


def _leaks_of_tool(tool: str, meant: _ToolPromises, actual: list[Rule]) -> Iterator[Leak]:
    in_doubt = list(meant.in_doubt(actual))
    if not in_doubt:
        return
    index = PatternIndex(rule.pattern for rule in actual)
    for number in in_doubt:
        promise, denied = meant.promises[number], meant.denied[number]
        # A call is no leak of this rule if the promise excepts it, or if a later rule decides it.
        excluded = meant.exceptions_to(promise, denied)
        for at in reversed(index.near(denied)):
            rule = actual[at]
            if rule.action != "deny":
                example = shared_text(denied, rule.pattern, excluded)
                if example is not None:
                    yield Leak(promise, rule, tool, example)
            if rule.pattern == denied or contains(rule.pattern, denied):
                break
            excluded.append(rule.pattern)
