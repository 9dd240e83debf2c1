"""Find each rule that lets through a call which a promise denies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ocrew_guard.rules.evaluation import Rule, for_tool
from ocrew_guard.rules.wildcard import contains, examples, matches
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.definitions import at_home
from ocrew_sync.permissions.pattern_sets import PatternIndex, shared_text
from ocrew_sync.planning.proof.promises import Promise, Promises

# As a tool and as a call, something that only a catch-all matches.
UNNAMED = "…"


class Leak(NamedTuple):
    """`rule` decides the call `example` to `tool`, and does not deny it."""

    promise: Promise
    rule: Rule
    tool: str
    example: str


def find_leaks(line: int, promises: Promises, actual: Sequence[Rule]) -> Iterator[Leak]:
    """`actual` is all of an agent's rules as that line of OpenCode resolves them, its defaults first."""
    meant = [_as_resolved(rule, line) for rule in promises.rules]
    by_tool: dict[str, list[Promise]] = {}
    for promise in promises.by_key.values():
        for tool in _tools_to_try(meant[promise.position].tool, promise.is_default, actual):
            by_tool.setdefault(tool, []).append(promise)
    for tool, of_tool in by_tool.items():
        yield from _leaks_of_tool(tool, of_tool, meant, for_tool(actual, tool))


def _as_resolved(rule: Rule, line: int) -> Rule:
    if line == 2 and (tool := tool_on(2, rule.tool)) != rule.tool:
        rule = Rule(tool, rule.pattern, rule.action)
    return at_home(rule, line)


def _tools_to_try(denied: str, is_default: bool, actual: Sequence[Rule]) -> list[str]:
    """A deny of `hub_*` is tried on a tool for each rule that may reach one of those tools."""
    if "*" not in denied and "?" not in denied:
        return [denied]
    if is_default:
        return [denied.replace("*", UNNAMED)]
    tools = [examples(denied)[-1]]
    others = list(dict.fromkeys(rule.tool for rule in actual))
    for other in others:
        narrower = [tool for tool in others if not contains(tool, other) and not contains(tool, denied)]
        tools += filter(None, [shared_text(denied, other, []), shared_text(denied, other, narrower)])
    return list(dict.fromkeys(tools))


def _leaks_of_tool(
    tool: str, promises: list[Promise], meant: list[Rule], actual: list[Rule]
) -> Iterator[Leak]:
    first = min(promise.position for promise in promises)
    if _ends_with(actual, for_tool(meant[first:], tool)):
        return
    actual_index = PatternIndex(rule.pattern for rule in actual)
    lifting = [at for at, rule in enumerate(meant) if rule.action != "deny" and matches(rule.tool, tool)]
    lifting_index = PatternIndex(meant[at].pattern for at in lifting)
    for promise in promises:
        denied = UNNAMED if promise.is_default else meant[promise.position].pattern
        nearby = (lifting[number] for number in lifting_index.near(denied))
        # What an exception allows, or a later rule decides, is not for the rule in hand to let through.
        excluded = [meant[at].pattern for at in nearby if at > promise.position]
        for at in reversed(actual_index.near(denied)):
            rule = actual[at]
            if rule.action != "deny":
                example = shared_text(denied, rule.pattern, excluded)
                if example is not None:
                    yield Leak(promise, rule, tool, example)
            if rule.pattern == denied or contains(rule.pattern, denied):
                break
            excluded.append(rule.pattern)


def _ends_with(actual: list[Rule], meant: list[Rule]) -> bool:
    """The last match wins, so rules that end the list decide just as they were meant to."""
    if len(actual) < len(meant):
        return False
    pairs = zip(reversed(actual), reversed(meant), strict=False)
    return all(one.pattern == other.pattern and one.action == other.action for one, other in pairs)
