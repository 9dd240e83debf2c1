"""One order for the house's rules and a project's own, in which neither's allows lift the other's denies.

The last matching rule wins, so each layer's denies have to follow the other layer's allows. An allow that
follows a deny of its own layer is an exception to it, and keeps following it wherever some order allows
that. Where none does, the denies win and the house's exception has no effect.
"""

from collections.abc import Iterable, Sequence

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.house.entries import Entry, digests_of
from ocrew_sync.permissions.neighbours import Neighbours


class Rules:
    """Entries of `house_rules`. The template validates them later, so they may still be malformed."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = list(entries)
        self.neighbours = Neighbours(map(_as_rule, self.entries))

    def meeting(self, entry: Entry) -> list[int]:
        """The positions of the rules that match some call of some agent which this one matches."""
        positions = self.neighbours.of(_as_rule(entry))
        return [position for position in positions if _share_an_agent(entry, self.entries[position])]


def interleave(house: Sequence[Entry], own: Sequence[Entry]) -> list[Entry]:
    """The house's movable allows come first, the project's movable denies last, and the rest between.

    A rule that both layers have is kept only at its last place, which is the one that counts.
    """
    if not house or not own:
        return [*house, *own]
    first, house_rest = _split_off(house, "allow")
    last, own_rest = _split_off(own[::-1], "deny")
    last.reverse()
    own_rest.reverse()
    shared = digests_of(own) & digests_of(house)
    # Counting the shared denies among the project's rules makes the next sync arrive at the same order.
    shared_denies = [entry for entry in last if entry.digest in shared]
    early, late = _split_around(house_rest, own_rest + shared_denies)
    ordered: dict[str | int, Entry] = {}
    for position, entry in enumerate([*first, *early, *own_rest, *late, *last]):
        key = entry.digest if entry.digest in shared else position
        ordered.pop(key, None)
        ordered[key] = entry
    return list(ordered.values())


def _split_off(entries: Sequence[Entry], action: str) -> tuple[list[Entry], list[Entry]]:
    """The rules with this action that can move to the front and still mean the same, and the others."""
    positions = [position for position, entry in enumerate(entries) if _action(entry) != action]
    others = Rules(entries[position] for position in positions)
    movable, staying = [], []
    for position, entry in enumerate(entries):
        if _action(entry) == action and all(positions[met] > position for met in others.meeting(entry)):
            movable.append(entry)
        else:
            staying.append(entry)
    return movable, staying


def _split_around(house: Sequence[Entry], own: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The house's rules that must come before the project's, and those that can follow them."""
    own_digests, house_digests = digests_of(own), digests_of(house)
    denies, allows = [], []
    for entry in own:
        if _action(entry) == "deny":
            denies.append(entry)
        elif entry.digest not in house_digests:
            allows.append(entry)
    own_denies, own_allows = Rules(denies), Rules(allows)
    house_rules = Rules(house)
    early = set()
    for position, entry in reversed(list(enumerate(house))):
        if _action(entry) != "deny" and entry.digest not in own_digests and own_denies.meeting(entry):
            early.add(position)
        if position not in early:
            continue
        # The earlier rules that this one overrides must stay before it. A deny is left behind, though, if
        # the project's allows would then override it.
        for met in house_rules.meeting(entry):
            if met < position and (_action(house[met]) != "deny" or not own_allows.meeting(house[met])):
                early.add(met)
    late = [entry for position, entry in enumerate(house) if position not in early]
    return [house[position] for position in sorted(early)], late


def _fields(entry: Entry) -> dict[str, object]:
    return entry.value if isinstance(entry.value, dict) else {}


def _action(entry: Entry) -> str:
    return str(_fields(entry).get("action"))


def _as_rule(entry: Entry) -> Rule:
    fields = _fields(entry)
    return Rule(str(fields.get("tool")), str(fields.get("pattern", "*")).strip(), _action(entry))


def _agents(entry: Entry) -> set[str] | None:
    """None stands for all agents."""
    agents = _fields(entry).get("agents")
    if isinstance(agents, list):
        return set(map(str, agents))
    if isinstance(agents, str):
        return {agents}
    return None


def _share_an_agent(one: Entry, other: Entry) -> bool:
    ours, theirs = _agents(one), _agents(other)
    return ours is None or theirs is None or not ours.isdisjoint(theirs)
