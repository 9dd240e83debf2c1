"""What a change of text does to what agents may do."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide, for_tool
from ocrew_guard.rules.wildcard import contains, examples
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.merging.ordering import moved_keys
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import flatten, permission_paths, witnesses
from ocrew_sync.planning.draft import Change
from ocrew_sync.project.layout import agent_name, has_rules

EVERY_AGENT = "project"
ONE_DENY = re.compile(r""" +("(\\.|[^"\\])*"|\w+): (deny|"deny")""")


class Effect(NamedTuple):
    """`example` is a call that shows the change. `narrowed`: new rules keep most of a withdrawn one."""

    agent: str
    tool: str
    pattern: str
    before: str
    after: str
    example: str = ""
    widens: bool = False
    withdrawn: bool = False
    narrowed: bool = False

    def __str__(self) -> str:
        return self.describe(f"`{self.pattern}`")

    def describe(self, patterns: str) -> str:
        if self.before == "absent":
            return f"{self.agent}: new agent"
        if self.after == "absent":
            return f"{self.agent}: agent removed"
        subject, marks = f"`{self.tool}`", []
        if self.pattern != "*":
            subject, marks = patterns, [self.tool]
        if self.widens:
            marks.append("WIDENS")
        if self.withdrawn and not self.narrowed:
            marks.append("rule withdrawn")
        if self.narrowed:
            change = f"{self.before} narrowed"
        elif self.before == self.after:
            change = f"still {self.after}"
        else:
            change = f"{self.before} → {self.after}"
        text = f"{self.agent}: {subject} {change}"
        return f"{text} ({', '.join(marks)})" if marks else text


class AgentRules(NamedTuple):
    """An agent's `own` rules come after the project-wide ones, which it has `inherited`."""

    inherited: list[Rule]
    own: list[Rule]


def effects_of(changes: Iterable[Change]) -> list[Effect]:
    effects: list[Effect] = []
    for change in changes:
        if has_rules(change.path):
            effects += _effects_in_file(change)
    return effects


def widenings_of(changes: Iterable[Change]) -> list[Effect]:
    """The effects that nobody should miss. Most changes only add denies, and need no evaluation."""
    effects: list[Effect] = []
    for change in changes:
        if not change.before or not has_rules(change.path):
            continue
        if not only_adds_denies(decode(change.before), decode(change.after or b"")):
            effects += _effects_in_file(change)
    return [effect for effect in effects if effect.widens or effect.withdrawn]


def without_repeats(effects: Sequence[Effect]) -> list[Effect]:
    """Leave out a withdrawn rule if no verdict changes, since a wider or narrower rule took its place."""
    opened = {(effect.agent, effect.tool) for effect in effects if effect.widens and effect.pattern == "*"}
    news = []
    for effect in effects:
        is_replaced = effect.narrowed or (effect.agent, effect.tool) in opened
        if effect.before != effect.after or not is_replaced:
            news.append(effect)
    return news


@lru_cache(maxsize=256)
def only_adds_denies(before: str, after: str) -> bool:
    """Whether the text shows, without being parsed, that a file's settings gain denies and nothing else."""
    old = _lines_of_settings(before)
    position = 0
    for line in _lines_of_settings(after):
        if position < len(old) and line == old[position]:
            position += 1
        elif not ONE_DENY.fullmatch(line):
            return False
    return position == len(old)


def _lines_of_settings(text: str) -> list[str]:
    """An agent's header, or all of a config. JSON's commas depend on the next line, and are left out."""
    markdown = split_frontmatter(text)
    if markdown:
        return markdown.header.split("\n")
    return text.replace(",\n", "\n").split("\n")


@lru_cache(maxsize=256)
def _effects_in_file(change: Change) -> tuple[Effect, ...]:
    name = agent_name(change.path)
    if name and change.before is None:
        return (Effect(name, "*", "*", before="absent", after="present", widens=True),)
    if name and change.after is None:
        return (Effect(name, "*", "*", before="present", after="absent"),)
    old = rules_by_agent(change.path, change.before)
    new = rules_by_agent(change.path, change.after)
    effects: list[Effect] = []
    for agent in old | new:
        effects += _compare_rules(agent, _rules_of(agent, old), _rules_of(agent, new))
    return tuple(effects)


def rules_by_agent(path: str, data: bytes | None) -> dict[str, list[Rule]]:
    rules = {}
    with suppress(OcrewError):
        if document := parse_file(path, decode(data or b"")):
            for at in permission_paths(document.value):
                agent = at[1] if at[0] == "agent" else agent_name(path)
                rules[agent or EVERY_AGENT] = flatten(value_at(document.value, at))
    return rules


def _rules_of(agent: str, by_agent: dict[str, list[Rule]]) -> AgentRules:
    inherited = [] if agent == EVERY_AGENT else by_agent.get(EVERY_AGENT, [])
    return AgentRules(inherited, by_agent.get(agent, []))


def _compare_rules(agent: str, old: AgentRules, new: AgentRules) -> Iterator[Effect]:
    """An effect for each rule that was added, changed, moved or withdrawn, judged on calls it matches."""
    was = {_key(rule): rule for rule in old.own}
    now = {_key(rule): rule for rule in new.own}
    moved = moved_keys(was, now)
    all_before = Neighbours(old.inherited + old.own)
    all_after = Neighbours(new.inherited + new.own)
    for key, rule in (now | was).items():
        if was.get(key) == now.get(key) and key not in moved:
            continue
        is_withdrawn = key not in now
        tool = examples(rule.tool)[0]
        near_before = for_tool(all_before.near(rule.pattern), tool)
        near_after = for_tool(all_after.near(rule.pattern), tool)
        effect = _most_telling_effect(rule, tuple(near_before), tuple(near_after))
        if effect is None or (effect.before == effect.after and not is_withdrawn):
            continue
        if is_withdrawn:
            successors = [other for other in near_after if _key(other) not in was]
            effect = effect._replace(withdrawn=True, narrowed=_is_narrowed(rule, successors, effect))
        yield effect._replace(agent=agent)


@lru_cache(maxsize=4096)
def _most_telling_effect(rule: Rule, old: tuple[Rule, ...], new: tuple[Rule, ...]) -> Effect | None:
    """The first call that the rule opens, or else changes, or else decides, before or after.

    It names no agent, since many agents and projects have the same rules around this one.
    """
    tool = examples(rule.tool)[0]
    old_rules, new_rules = Neighbours(old), Neighbours(new)
    effects = []
    for text in witnesses(rule.pattern, dict.fromkeys(old + new)):
        old_winner, new_winner = old_rules.decide(tool, text), new_rules.decide(tool, text)
        if _is_same_entry(old_winner, rule) or _is_same_entry(new_winner, rule):
            effect = Effect("", rule.tool, rule.pattern, _action_of(old_winner), _action_of(new_winner), text)
            if ACTIONS.index(effect.after) < ACTIONS.index(effect.before):
                return effect._replace(widens=True)
            effects.append(effect)
    changing = [effect for effect in effects if effect.before != effect.after]
    return next(iter(changing or effects), None)


def _key(rule: Rule) -> str:
    return f"{rule.tool}\0{rule.pattern}"


def _is_narrowed(rule: Rule, successors: Iterable[Rule], effect: Effect) -> bool:
    """Whether new rules keep a withdrawn one in force for its plainest call, though not for all."""
    if rule.action == "deny":
        successors = [other for other in successors if contains(rule.pattern, other.pattern)]
    elif effect.before == effect.after:
        return False
    keeper = decide(list(successors), examples(rule.tool)[0], examples(rule.pattern)[0])
    return keeper is not None and keeper.action == rule.action


def _is_same_entry(winner: Rule | None, rule: Rule) -> bool:
    return winner is not None and winner.tool == rule.tool and winner.pattern == rule.pattern


def _action_of(winner: Rule | None) -> str:
    return winner.action if winner else "allow"
