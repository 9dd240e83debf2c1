"""Keep the denies that a config gives a role when the role's shell opens.

The role's file is applied after the config, so its new `"*": allow` would lift them. They move to the end of
that file. A copy would not do: OpenCode 1 keeps a pattern at the place where the config has it.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ocrew_guard.rules.evaluation import Rule, decide
from ocrew_guard.rules.wildcard import contains, examples
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.nodes import value_at, with_value, without_key
from ocrew_sync.merging.result import Note
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.planning.baseline import Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.effects import rules_by_agent
from ocrew_sync.project.layout import CONFIG_FILES, agent_name

SHELL = ("permission", "bash")
OPENED = (
    "roles with a shell may now run any command that no rule denies, inside a sandbox; "
    "the guard decides which folders outside the project they reach"
)


def keep_denies_of_configs(draft: Draft, records: Mapping[str, Record]) -> None:
    has_opened = False
    for path, record in records.items():
        role, place = agent_name(path), record.moved_to or path
        if role is None or place not in draft.changes:
            continue
        # A file that does not parse is reported by the proof.
        with suppress(OcrewError):
            before = rules_by_agent(path, draft.original(place)).get(role, [])
            was_open = Rule("bash", "*", "allow") in before
            if before and not was_open and value_at(draft.value(place), (*SHELL, "*")) == "allow":
                has_opened = True
                for config in CONFIG_FILES:
                    _move_denies(draft, config, role, place, before)
    if has_opened:
        draft.notes.append(Note(".opencode/agents", OPENED))


def _move_denies(draft: Draft, config_path: str, role: str, place: str, before: list[Rule]) -> None:
    config, header = draft.document(config_path), draft.document(place)
    if config is None or header is None:
        return
    at = ("agent", role, *SHELL)
    block = as_block(value_at(config.value, at))
    moved = _rules_that_held(block, before)
    if not moved:
        return
    if staying := {pattern: action for pattern, action in block.items() if pattern not in moved}:
        draft.write_value(config, with_value(config.value, at, staying))
    else:
        draft.write_value(config, without_key(config.value, at))
    shell = as_block(value_at(header.value, SHELL))
    others = {pattern: action for pattern, action in shell.items() if pattern not in moved}
    draft.write_value(header, with_value(header.value, SHELL, others | moved))
    patterns = ", ".join(f"`{pattern}`" for pattern in moved)
    draft.notes.append(
        Note(place, f"takes {patterns} from {config_path}, where the open shell would lift it")
    )


def _rules_that_held(block: Mapping[str, Any], before: list[Rule]) -> dict[str, str]:
    """The denies and asks that the role's old list of allows left in force, with their exceptions."""
    held: dict[str, str] = {}
    for pattern, action in block.items():
        if action == "allow":
            if any(contains(wider, pattern) for wider in held):
                held[pattern] = action
        elif action in ("deny", "ask") and pattern != "*":
            winner = decide(before, "bash", examples(pattern)[0])
            if winner is None or winner.action != "allow":
                held[pattern] = action
    return held
