"""The rules that a new version of the template brings, and what may keep one of its denies from holding."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ocrew_guard.rules.evaluation import Rule, decide, for_tool
from ocrew_guard.rules.wildcard import examples, matches
from ocrew_sync.documents.nodes import same
from ocrew_sync.merging.values import only_repeats_the_default
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import as_block, witnesses

Block = dict[str, Any]


def incoming_rules(base: Any, theirs: Any) -> Iterator[Rule]:
    """Rules that are new or changed, and denies whose place among the others changed."""
    for tool, value in as_block(theirs).items():
        old, new = as_block(as_block(base).get(tool)), as_block(value)
        if tool == "*" or same(old, new):
            continue
        overtaking = _overtaking_denies(old, new)
        for pattern, action in new.items():
            if pattern == "*" and not old and only_repeats_the_default(new):
                continue
            if old.get(pattern) != action or pattern in overtaking:
                yield Rule(tool, pattern, action)


def _overtaking_denies(old: Block, new: Block) -> set[str]:
    """The denies that came before some allow in `old`, and come after it in `new`."""
    old_place = {pattern: place for place, pattern in enumerate(old)}
    found, latest_allow = set(), -1
    for pattern, action in new.items():
        if pattern not in old:
            continue
        if action != "deny":
            latest_allow = max(latest_allow, old_place[pattern])
        elif old_place[pattern] < latest_allow:
            found.add(pattern)
    return found


def find_leak(deny: Rule, meant: Sequence[Rule], actual: Sequence[Rule]) -> Rule | None:
    return leaking_rule(deny, Neighbours(meant), Neighbours(actual))


def leaking_rule(
    deny: Rule, meant: Neighbours, actual: Neighbours, known: Collection[str] = ()
) -> Rule | None:
    """The rule in `actual` that lets through a call which matches `deny`, and which `meant` denies.

    Rules of the deny's own tool whose patterns are `known` to do so are passed over.
    """
    nearby = actual.near(deny.pattern)
    for tool in _tools_matching(deny.tool, nearby):
        rules = for_tool(nearby, tool)
        allowing = [rule for rule in rules if rule.action != "deny"]
        for text in witnesses(deny.pattern, allowing):
            winner = decide(rules, tool, text) or Rule(tool, "*", "allow")
            if winner.action == "deny" or (winner.tool == deny.tool and winner.pattern in known):
                continue
            intended = decide(meant.near(deny.pattern), tool, text)
            if intended and intended.action == "deny":
                return winner
    return None


def _tools_matching(pattern: str, rules: Sequence[Rule]) -> list[str]:
    """For a pattern with a wildcard, one made-up tool and those that the rules name."""
    if "*" not in pattern:
        return [pattern]
    tools = [examples(pattern)[-1]]
    for rule in rules:
        if "*" not in rule.tool and matches(pattern, rule.tool) and rule.tool not in tools:
            tools.append(rule.tool)
    return tools
