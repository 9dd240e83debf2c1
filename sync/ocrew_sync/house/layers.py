"""One answer in its two layers: the entries that a house file delivered, and the project's own.

An entry that has no recorded origin counts as typed by a person, though a git merge or stock Copier may have
brought it. Keeping it is safe, unless it is a rule that allows something. Such a rule is asked about if the
house had it too and then lacks it.
"""

from collections.abc import Mapping

from ocrew_sync.house.entries import Entry
from ocrew_sync.house.record import Origin
from ocrew_sync.house.rule_order import interleave


class Layers:
    def __init__(self, name: str, entries: list[Entry], recorded: Mapping[str, Origin]) -> None:
        def having(*origins: Origin) -> list[Entry]:
            return [entry for entry in entries if recorded.get(entry.digest, "own") in origins]

        self.name, self.recorded = name, recorded
        self.house = having("house", "both", "unsure")
        self.own = having("own", "both")
        self.unknown = having("unknown")
        self.unsure = _digests(having("unsure"))
        self.unrecorded_allows = _digests(self._allows(entries)) - recorded.keys()
        # Remembered after they are gone, for the day that a merge brings one back.
        self.withdrawn_allows = {digest for digest in recorded if recorded[digest] == "unknown"} - _digests(
            entries
        )

    def set_own(self, entries: list[Entry]) -> None:
        self.own, self.unknown = entries, []
        self.unsure, self.unrecorded_allows = set(), set()

    def deliver(self, entries: list[Entry]) -> None:
        """An entry of unknown origin that the house file has is taken to have come from there."""
        delivered = _digests(entries)
        withdrawn = [entry for entry in self.house if entry.digest not in delivered]
        self.withdrawn_allows |= _digests(self._allows(withdrawn))
        self.unknown = [entry for entry in self.unknown if entry.digest not in delivered]
        self.unknown += [entry for entry in withdrawn if entry.digest in self.unsure]
        self.unsure = (self.unsure | self.unrecorded_allows) & delivered
        self.own = [entry for entry in self.own if entry.digest not in self.unsure]
        self.house = entries

    def overruled(self) -> list[Entry]:
        """The house's entries for which the project has another of its own."""
        kept = self.own + self.unknown
        slots, digests = {entry.slot for entry in kept}, _digests(kept)
        return [entry for entry in self.house if entry.slot in slots and entry.digest not in digests]

    def joined(self) -> list[Entry]:
        house = self._house_in_force()
        own = self.unknown + self.own
        if self.name == "house_rules":
            return interleave(house, own)
        shared = _digests(house)
        return house + [entry for entry in own if entry.digest not in shared]

    def origins(self) -> dict[str, Origin]:
        origins: dict[str, Origin] = dict.fromkeys(self.withdrawn_allows | _digests(self.unknown), "unknown")
        own = _digests(self.own)
        origins.update(dict.fromkeys(own, "own"))
        for digest in _digests(self._house_in_force()):
            if digest in own:
                origins[digest] = "both"
            elif digest in self.unsure:
                origins[digest] = "unsure"
            else:
                origins[digest] = "house"
        return dict(sorted(origins.items()))

    def _house_in_force(self) -> list[Entry]:
        overruled = _digests(self.overruled())
        return [entry for entry in self.house if entry.digest not in overruled]

    def _allows(self, entries: list[Entry]) -> list[Entry]:
        rules = [entry for entry in entries if self.name == "house_rules" and isinstance(entry.value, dict)]
        return [rule for rule in rules if rule.value.get("action") != "deny"]


def _digests(entries: list[Entry]) -> set[str]:
    return {entry.digest for entry in entries}
