"""A house deny that an agent's file lacks is never passed over, however the file came to lack it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.precedence import find_leak
from ocrew_sync.merging.result import Conflict
from ocrew_sync.merging.values import subject_of
from ocrew_sync.permissions.rules import flatten


def is_deny(rule: Any) -> bool:
    return isinstance(rule, dict) and rule.get("action") == "deny"


def house_denies(answers: Mapping[str, Any]) -> list[Rule]:
    rules = filter(is_deny, answers.get("house_rules") or ())
    return [Rule(str(rule.get("tool")), str(rule.get("pattern", "*")), "deny") for rule in rules]


def missing_denies(file: str, mine: str, theirs: str, denies: list[Rule]) -> Iterator[tuple[Rule, Conflict]]:
    """Those that the render has, and that the owner's file neither names nor has in effect."""
    # A file that does not parse is reported by its merge, or by `check`.
    with suppress(OcrewError):
        own, new = parse_file(file, mine), parse_file(file, theirs)
        if own is None or new is None:
            return
        actual, meant = (flatten(value_at(document.value, ("permission",))) for document in (own, new))
        for deny in dict.fromkeys(denies):
            if (
                deny in meant
                and all(rule[:2] != deny[:2] for rule in actual)
                and find_leak(deny, meant, actual)
            ):
                at = ("permission", deny.tool)
                yield (
                    deny,
                    Conflict(
                        file,
                        own.line_of(*at),
                        subject_of(at),
                        "(no such rule)",
                        f"{yaml_text(deny.pattern)}: deny",
                    ),
                )
