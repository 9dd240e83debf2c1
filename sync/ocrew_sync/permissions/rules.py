"""Permission rules as people write them in OpenCode's files."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_guard.rules.wildcard import examples, matches, overlap
from ocrew_sync.documents.nodes import value_at


def as_block(value: Any) -> dict[str, Any]:
    """A lone action is short for `{"*": action}`, for all tools or for one."""
    if isinstance(value, str):
        return {"*": value}
    return value if isinstance(value, dict) else {}


def is_catch_all_deny(rule: Rule) -> bool:
    return (rule.tool, rule.pattern, rule.action) == ("*", "*", "deny")


@lru_cache(maxsize=1024)
def keys_for(tool: str, keys: frozenset[str]) -> frozenset[str]:
    """Those of the keys under `permission` whose rules apply to the tool."""
    return frozenset(key for key in keys if matches(key, tool))


def in_javascript_order(block: dict[str, Any]) -> dict[str, Any]:
    """A JavaScript object lists its integer keys first, whatever the file says."""
    numbers = list(filter(_is_index, filter(str.isdigit, block)))
    if not numbers:
        return block
    return dict.fromkeys(sorted(numbers, key=int)) | block


def _is_index(key: str) -> bool:
    return key.isascii() and len(key) <= 10 and str(int(key)) == key and int(key) < 2**32 - 1


def flatten(permission: Any) -> list[Rule]:
    """The rules of a `permission` value, in order."""
    rules = []
    for tool, block in in_javascript_order(as_block(permission)).items():
        for pattern, action in in_javascript_order(as_block(block)).items():
            if action in ACTIONS:
                rules.append(Rule(tool, pattern, action))
    return rules


def witnesses(pattern: str, others: Iterable[Rule]) -> list[str]:
    """Calls that test a pattern: its own examples, and some that it shares with each other rule."""
    texts = examples(pattern)
    for other in others:
        texts += _shared_examples(pattern, other.pattern)
    return list(dict.fromkeys(texts))


@lru_cache(maxsize=32_768)
def _shared_examples(pattern: str, other: str) -> tuple[str, ...]:
    shared = overlap(pattern, other)
    if shared is None:
        return ()
    return shared, *(text for text in examples(other) if matches(pattern, text))


def permission_paths(value: Any) -> list[tuple[str, ...]]:
    """Where an agent's header or a configuration file has `permission` values."""
    agents = value_at(value, ("agent",))
    paths = [("permission",), *(("agent", name, "permission") for name in as_block(agents))]
    return [path for path in paths if value_at(value, path) is not None]


def merge_deep(lower: Any, upper: Any) -> Any:
    """How OpenCode 1 stacks configuration: the upper value wins, but a key keeps its first place."""
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return lower | {key: merge_deep(lower.get(key), value) for key, value in upper.items()}
