"""One answer in its two layers: the entries that a house file delivered, and the project's own."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ocrew_sync.house.entries import Entry, is_single
from ocrew_sync.house.record import Origin
from ocrew_sync.house.rule_order import interleave


@dataclass
class Layers:
    name: str
    house: list[Entry] = field(default_factory=list)
    own: list[Entry] = field(default_factory=list)
    unknown: list[Entry] = field(default_factory=list)

    def sort_in(self, entries: list[Entry], origins: Mapping[str, Origin], otherwise: Origin) -> None:
        for entry in entries:
            origin = origins.get(entry.digest, otherwise)
            if origin in ("house", "both"):
                self.house.append(entry)
            if origin in ("own", "both"):
                self.own.append(entry)
            if origin == "unknown":
                self.unknown.append(entry)

    def deliver(self, entries: list[Entry]) -> None:
        """An entry of unknown origin that the house file has is taken to have come from there."""
        self.house = entries
        delivered = _digests(entries)
        self.unknown = [entry for entry in self.unknown if entry.digest not in delivered]

    def overruled(self) -> list[Entry]:
        """The house's entries for which the project has another of its own."""
        kept = self.own + self.unknown
        slots, digests = {entry.slot for entry in kept}, _digests(kept)
        return [entry for entry in self.house if entry.slot in slots and entry.digest not in digests]

    def joined(self) -> list[Entry]:
        overruled = _digests(self.overruled())
        house = [entry for entry in self.house if entry.digest not in overruled]
        shared = _digests(house)
        own = [entry for entry in self.unknown + self.own if entry.digest not in shared]
        return interleave(house, own) if self.name == "house_rules" else house + own

    def origins(self) -> dict[str, Origin]:
        own, overruled = _digests(self.own), _digests(self.overruled())
        origins: dict[str, Origin] = {entry.digest: "unknown" for entry in self.unknown}
        if is_single(self.name):
            # Without this, a value that a person chose could not be told from the same value as a default.
            origins.update(dict.fromkeys(own, "own"))
        for entry in self.house:
            if entry.digest not in overruled:
                origins[entry.digest] = "both" if entry.digest in own else "house"
        return dict(sorted(origins.items()))


def _digests(entries: list[Entry]) -> set[str]:
    return {entry.digest for entry in entries}
