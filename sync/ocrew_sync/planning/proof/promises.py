"""The denies that sync answers for: the house's, and those in the files that the template delivers."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.merging.values import only_repeats_the_default
from ocrew_sync.permissions.rules import as_block, flatten, permission_paths
from ocrew_sync.planning.proof_records import PROJECT_WIDE, Origin
from ocrew_sync.project.layout import agent_name


class Promise(NamedTuple):
    """The deny at `position` among its list's rules. A later rule of that list is an exception to it.

    A default is a catch-all that the rules after it are meant to override, the owner's too. So it is
    promised only for the calls that no other rule names.
    """

    deny: Rule
    origin: Origin
    position: int
    is_default: bool = False


class Promises:
    """One ordered list of rules, and the promises in it. Equal lists share one object, which hashes fast."""

    def __init__(self, rules: Sequence[Rule], promises: Iterable[Promise]) -> None:
        self.rules = rules
        self.by_key = {(promise.deny.tool, promise.deny.pattern): promise for promise in promises}


@lru_cache(maxsize=256)
def template_promises(path: str, text: str) -> dict[str, Promises]:
    """By agent, the promises in one rendered file."""
    document = parse_file(path, text)
    if document is None:
        return {}
    found = {}
    for at in permission_paths(document.value):
        name = at[1] if len(at) > 1 else agent_name(path) or PROJECT_WIDE
        permission = as_block(value_at(document.value, at))
        rules = flatten(permission)
        found[name] = Promises(rules, _promises_among(rules, permission))
    return found


def _promises_among(rules: list[Rule], permission: dict[str, Any]) -> Iterable[Promise]:
    for position, rule in enumerate(rules):
        if rule.action != "deny":
            continue
        is_default = False
        if rule.pattern == "*":
            block = as_block(permission[rule.tool])
            if only_repeats_the_default(block):
                continue
            is_default = rule.tool == "*" or (len(block) > 1 and next(iter(block)) == "*")
        yield Promise(rule, "template", position, is_default)


class HouseRule(NamedTuple):
    """Without `agents` it is for every agent."""

    rule: Rule
    agents: frozenset[str] | None


class HousePromises:
    def __init__(self, rules: Sequence[HouseRule]) -> None:
        self.rules = rules
        self.named = frozenset(name for one in rules for name in one.agents or ())
        self.by_names: dict[frozenset[str], Promises] = {}

    def promises_for(self, names: Iterable[str]) -> Promises:
        """`names` are those that one agent goes by: its own, and its role's if the owner renamed it."""
        named = self.named.intersection(names)
        if named not in self.by_names:
            rules = [one.rule for one in self.rules if one.agents is None or one.agents & named]
            denies = (Promise(rule, "house", at) for at, rule in enumerate(rules) if rule.action == "deny")
            self.by_names[named] = Promises(rules, denies)
        return self.by_names[named]


def house_of(entries: Iterable[Mapping[str, Any]]) -> HousePromises:
    rules = []
    for entry in entries:
        # A fork may give the answer another shape.
        if not isinstance(entry, dict) or "tool" not in entry or "action" not in entry:
            continue
        rule = Rule(str(entry["tool"]), str(entry.get("pattern") or "*"), str(entry["action"]))
        agents = entry.get("agents")
        if isinstance(agents, str):
            agents = [agents]
        rules.append(HouseRule(rule, None if agents is None else frozenset(agents)))
    return _house_with(tuple(rules))


_house_with = lru_cache(maxsize=32)(HousePromises)
