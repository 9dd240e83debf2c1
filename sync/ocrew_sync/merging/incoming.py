"""The rules that a new version of the template brings, and what may keep one of its denies from holding."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ocrew_guard.rules.evaluation import Rule, decide, for_tool
from ocrew_guard.rules.wildcard import examples, matches
from ocrew_sync.documents.nodes import same
from ocrew_sync.merging.values import only_repeats_the_default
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
    """The denies that now follow an allow which used to follow them."""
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


def find_leak(
    deny: Rule, meant: Sequence[Rule], actual: Sequence[Rule], known: Collection[str] = ()
) -> Rule | None:
    """The rule in `actual` that lets through a call which `meant` denies by this rule.

    The patterns of the deny's own tool that are `known` to do so are passed over.
    """
    tools = [deny.tool]
    if "*" in deny.tool:
        named = (rule.tool for rule in actual if "*" not in rule.tool and matches(deny.tool, rule.tool))
        tools = [examples(deny.tool)[-1], *named]
    for tool in dict.fromkeys(tools):
        wanted, found = for_tool(meant, tool), for_tool(actual, tool)
        for text in witnesses(deny.pattern, [rule for rule in found if rule.action != "deny"]):
            winner = decide(found, tool, text) or Rule(tool, "*", "allow")
            if winner.action != "deny" and not (winner.tool == deny.tool and winner.pattern in known):
                intended = decide(wanted, tool, text)
                if intended and intended.action == "deny":
                    return winner
    return None
