"""What a change of text does to what agents may do."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide, for_tool
from ocrew_guard.rules.wildcard import examples, overlap
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.merging.values import moved_keys
from ocrew_sync.permissions.rules import flatten, permission_paths, witnesses
from ocrew_sync.planning.draft import Change
from ocrew_sync.project.layout import CONFIG_FILES, agent_name

EVERY_AGENT = "project"


class Effect(NamedTuple):
    """`example` is a call that shows the change."""

    agent: str
    tool: str
    pattern: str
    before: str
    after: str
    example: str = ""
    widens: bool = False
    withdrawn: bool = False

    def __str__(self) -> str:
        if self.before == "absent" or self.after == "absent":
            return f"{self.agent}: {'new agent' if self.widens else 'agent removed'}"
        change = f"still {self.after}" if self.before == self.after else f"{self.before} → {self.after}"
        marks = [self.tool] if self.pattern != "*" else []
        marks += ["WIDENS"] * self.widens + ["rule withdrawn"] * self.withdrawn
        subject = self.tool if self.pattern == "*" else self.pattern
        return f"{self.agent}: `{subject}` {change}" + (f" ({', '.join(marks)})" if marks else "")


def effects_of(changes: Iterable[Change]) -> list[Effect]:
    relevant = (change for change in changes if agent_name(change.path) or change.path in CONFIG_FILES)
    return [effect for change in relevant for effect in _effects_in_file(change)]


def widenings_of(changes: Iterable[Change]) -> list[Effect]:
    """The effects that nobody should miss. Most changes only add denies, and need no evaluation."""
    effects = effects_of(change for change in changes if change.before and not _only_adds_denies(change))
    return [effect for effect in effects if effect.widens or effect.withdrawn]


@lru_cache(maxsize=256)
def _only_adds_denies(change: Change) -> bool:
    if not (agent_name(change.path) or change.path in CONFIG_FILES):
        return True
    old, new = (
        [
            line.rstrip(b",\r")
            for line in (data or b"").split(b"\n")
            if b"allow" in line or b"ask" in line or b"deny" in line
        ]
        for data in (change.before, change.after)
    )
    position = 0
    for line in new:
        if position < len(old) and line == old[position]:
            position += 1
        elif not line.endswith((b": deny", b': "deny"')):
            return False
    return position == len(old)


@lru_cache(maxsize=256)
def _effects_in_file(change: Change) -> tuple[Effect, ...]:
    name = agent_name(change.path)
    if name and (change.before is None or change.after is None):
        sides = ("absent", "present") if change.before is None else ("present", "absent")
        return (Effect(name, "*", "*", *sides, widens=change.before is None),)
    old, new = (_rules_by_agent(change.path, data) for data in (change.before, change.after))
    effects: list[Effect] = []
    for agent in old | new:
        # An agent's own rules come after the project's.
        inherited = [side.get(EVERY_AGENT, []) if agent != EVERY_AGENT else [] for side in (old, new)]
        effects += compare_rules(agent, old.get(agent, []), new.get(agent, []), *inherited)
    return tuple(effects)


def _rules_by_agent(path: str, data: bytes | None) -> dict[str, list[Rule]]:
    with suppress(OcrewError):
        if document := parse_file(path, decode(data or b"")):
            return {
                at[1] if len(at) > 1 else agent_name(path) or EVERY_AGENT: flatten(
                    value_at(document.value, at)
                )
                for at in permission_paths(document.value)
            }
    return {}


def compare_rules(
    agent: str,
    old: list[Rule],
    new: list[Rule],
    under_old: Sequence[Rule] = (),
    under_new: Sequence[Rule] = (),
) -> Iterator[Effect]:
    """An effect for each rule that was added, changed, moved or withdrawn, judged on calls it matches."""
    was, now = ({f"{rule.tool}\0{rule.pattern}": rule for rule in rules} for rules in (old, new))
    moved = moved_keys(was, now)
    by_tool: dict[str, tuple[list[Rule], list[Rule]]] = {}
    for key, rule in (now | was).items():
        if was.get(key) == now.get(key) and key not in moved:
            continue
        tool = examples(rule.tool)[0]
        if tool not in by_tool:
            by_tool[tool] = for_tool([*under_old, *old], tool), for_tool([*under_new, *new], tool)
        before, after = (
            [r for r in rules if overlap(r.pattern, rule.pattern) is not None] for rules in by_tool[tool]
        )
        outcomes = [
            (_action(before, tool, text), _action(after, tool, text), text)
            for text in witnesses(rule.pattern, dict.fromkeys(before + after))
            if _is_decided_by(rule, decide(before, tool, text), decide(after, tool, text))
        ]
        changed = [outcome for outcome in outcomes if outcome[0] != outcome[1]]
        widened = [outcome for outcome in changed if ACTIONS.index(outcome[1]) < ACTIONS.index(outcome[0])]
        if shown := widened or changed or (outcomes if key not in now else []):
            yield Effect(agent, rule.tool, rule.pattern, *shown[0], bool(widened), key not in now)


def _action(rules: list[Rule], tool: str, text: str) -> str:
    rule = decide(rules, tool, text)
    return rule.action if rule else "allow"


def _is_decided_by(rule: Rule, *winners: Rule | None) -> bool:
    return any(winner and winner[:2] == rule[:2] for winner in winners)
