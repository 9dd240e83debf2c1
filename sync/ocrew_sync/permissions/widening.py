"""Find a call that one list of rules lets through more readily than another."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_guard.rules.wildcard import examples, overlap
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.layers import Agent
from ocrew_sync.permissions.pattern_sets import PatternIndex, shared_text
from ocrew_sync.permissions.spelling import tool_meant

# OpenCode tidies a path before it matches it.
NO_SUCH_PATH = "./*"


class Widening(NamedTuple):
    tool: str
    text: str
    before: str
    after: str


def find_widening(major: int, before: Agent, after: Agent) -> Widening | None:
    """Every pair of rules is searched for a text that they decide, so the answer rests on no sample."""
    if _meaning(before.rules) == _meaning(after.rules):
        return None
    for tool in _tools_named([*before.rules, *after.rules]):
        meant = tool_meant(tool)
        if meant and tool != tool_on(major, meant):
            continue  # a key such as `Edit` names no tool, so its rules decide no call
        old, new = before.rules_for(tool), after.rules_for(tool)
        if _meaning(old) != _meaning(new) and (widening := _widening_of(tool, old, new)):
            return widening
    return None


def _meaning(rules: Sequence[Rule]) -> list[tuple[str, str, str]]:
    return [(rule.tool, rule.pattern, rule.action) for rule in rules]


def _tools_named(rules: Sequence[Rule]) -> list[str]:
    """A name for each tool pattern, and for each two that meet."""
    patterns = list(dict.fromkeys(rule.tool for rule in rules))
    wild = [pattern for pattern in patterns if "*" in pattern or "?" in pattern]
    names = [examples(pattern)[0] for pattern in patterns]
    for one in wild:
        names += filter(None, (overlap(one, other) for other in wild))
    return list(dict.fromkeys(names))


def _widening_of(tool: str, old: Sequence[Rule], new: Sequence[Rule]) -> Widening | None:
    near_old = cache(PatternIndex(rule.pattern for rule in old).near)
    near_new = cache(PatternIndex(rule.pattern for rule in new).near)
    for new_position, opener in enumerate(new):
        if opener.action == "deny":
            continue
        for old_position in near_old(opener.pattern):
            closer = old[old_position]
            if ACTIONS.index(opener.action) >= ACTIONS.index(closer.action):
                continue
            # The text must escape each later rule on both sides. Only those near both patterns can match it.
            in_old = min(near_old(opener.pattern), near_old(closer.pattern), key=len)
            in_new = min(near_new(opener.pattern), near_new(closer.pattern), key=len)
            later = [old[at].pattern for at in in_old if at > old_position]
            later += [new[at].pattern for at in in_new if at > new_position]
            if tool in ("read", "edit"):
                later.append(NO_SUCH_PATH)
            text = shared_text(opener.pattern, closer.pattern, later)
            if text is not None:
                return Widening(tool, text, closer.action, opener.action)
    return None
