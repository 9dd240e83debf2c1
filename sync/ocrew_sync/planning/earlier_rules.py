"""House rules that an earlier version took, and that the template would refuse as new input.

They stay, because a rule that matches nothing in OpenCode 1 may still deny something in 2, or the reverse.
"""

from collections.abc import Iterator
from typing import Any

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.house.entries import digest_of_entry
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.baseline import Baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.effects import rules_by_agent
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.project.layout import CONFIG_FILE, has_rules
from ocrew_sync.rendering.files import Render


def was_delivered(draft: Draft, baseline: Baseline | None, entry: Any) -> bool:
    """Whether an earlier sync, or stock Copier, has already put this entry's rule into the project."""
    if baseline and baseline.house:
        return digest_of_entry(entry) in baseline.house.origins.get("house_rules", {})
    if not isinstance(entry, dict):
        return False
    rule = Rule(entry.get("tool", ""), entry.get("pattern", "*"), entry.get("action", ""))
    for path, data in _files_as_delivered(draft, baseline):
        if any(rule in rules for rules in rules_by_agent(path, data).values()):
            return True
    return False


def _files_as_delivered(draft: Draft, baseline: Baseline | None) -> Iterator[tuple[str, bytes | None]]:
    if baseline is None:
        for path in filter(has_rules, [CONFIG_FILE, *draft.files.under(".opencode")]):
            yield path, draft.original(path)
        return
    for path, record in baseline.files.items():
        if record.text and has_rules(path):
            yield path, record.text.encode(errors="replace")


def notes_on_excused(render: Render) -> list[Note]:
    return [
        Note(ANSWERS_FILE, f"mend this rule, which is kept as it was: {fault}") for fault in render.excused
    ]
