"""Edits to a `permission` value that make denies win. They never allow a call that was denied."""

from collections.abc import Collection, Sequence
from typing import Any

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import contains, overlap
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.pattern_sets import PatternIndex

Block = dict[str, Any]


def with_denies_last(
    block: Block, denies: Sequence[str], exceptions: Collection[str], keep_narrower: bool
) -> Block:
    """Put the denies at the end of one tool's block, each followed by the exceptions to it.

    `exceptions` are the patterns that the deny's author lets through. An allow of the owner's that lies
    wholly inside a deny is an exception too if `keep_narrower`, and otherwise goes.
    """
    denied, index = set(denies), PatternIndex(denies)
    staying: Block = {}
    moving: Block = {pattern: "deny" for pattern in denies if pattern not in block}
    patterns = list(block)
    block_index = PatternIndex(patterns)
    for pattern, action in block.items():
        if pattern in denied and (action == "deny" or not keep_narrower):
            moving[pattern] = "deny"
        elif action == "deny":
            # A deny that overrode an exception has to stay behind it.
            near = (patterns[at] for at in block_index.near(pattern))
            moved_allows = (other for other in near if moving.get(other, "deny") != "deny")
            if any(overlap(pattern, allow) is not None for allow in moved_allows):
                moving[pattern] = action
            else:
                staying[pattern] = action
        else:
            passed = [denies[at] for at in index.near(pattern) if denies[at] in moving]
            is_narrower = any(contains(deny, pattern) for deny in passed)
            is_exception = pattern in exceptions and any(
                overlap(deny, pattern) is not None for deny in passed
            )
            if is_exception or (is_narrower and keep_narrower):
                moving[pattern] = action
            elif not is_narrower:
                staying[pattern] = action
    return staying | moving


def list_item(rule: Rule) -> dict[str, str]:
    """A rule as an item of OpenCode 2's `permissions`."""
    return {"action": tool_on(2, rule.tool), "resource": rule.pattern, "effect": rule.action}


def with_items_last(items: list[Any], denies: Sequence[Rule]) -> list[Any]:
    """Put the denies, once each, at the end of OpenCode 2's list of rules."""
    last = [list_item(deny) for deny in dict.fromkeys(denies)]
    return [item for item in items if item not in last] + last


def other_spellings(pattern: str) -> list[str]:
    """Patterns that together match the same calls. OpenCode 1 takes them for new keys, which go last."""
    if pattern.endswith(" *"):
        return [pattern.removesuffix(" *"), f"{pattern}*"]
    return [pattern.replace("*", "**", 1)]
