"""One order for the house's rules and a project's own, in which neither's allows lift the other's denies.

The last matching rule wins, so each layer's denies have to follow the other layer's allows. An allow that
follows a deny of its own layer is an exception to it, and must keep following it.
"""

from collections.abc import Sequence

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.house.entries import Entry
from ocrew_sync.permissions.neighbours import Neighbours


def interleave(house: Sequence[Entry], own: Sequence[Entry]) -> list[Entry]:
    if not house or not own:
        return [*house, *own]
    first, rest_of_house = _split_off(house, "allow")
    last, rest_of_own = _split_off(own[::-1], "deny")
    return [*first, *reversed(rest_of_own), *rest_of_house, *reversed(last)]


def _split_off(entries: Sequence[Entry], action: str) -> tuple[list[Entry], list[Entry]]:
    """The rules with this action that can move to the front and still mean the same, and the others."""
    rules = [_as_rule(entry) for entry in entries]
    others = [position for position, rule in enumerate(rules) if rule.action != action]
    neighbours = Neighbours(rules[position] for position in others)
    movable, staying = [], []
    for position, rule in enumerate(rules):
        if rule.action == action and all(others[met] > position for met in neighbours.of(rule)):
            movable.append(entries[position])
        else:
            staying.append(entries[position])
    return movable, staying


def _as_rule(entry: Entry) -> Rule:
    """The template judges the entry later, so any value must do here."""
    fields = entry.value if isinstance(entry.value, dict) else {}
    return Rule(str(fields.get("tool")), str(fields.get("pattern", "*")).strip(), str(fields.get("action")))
