"""One answer in its two layers: the entries that a house file delivered, and the project's own.

An entry with no recorded origin counts as typed by a person, although a git merge or stock Copier may have
brought it. Keeping such an entry is safe, except for a rule that allows something. If the house file has
that rule too, it is marked `unsure`, and the owner is asked about it when the house withdraws it.
"""

from collections.abc import Mapping

from ocrew_sync.house.entries import Entry, digests_of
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
        self.unsure = digests_of(having("unsure"))
        self.unrecorded_allows = digests_of(self._allows(entries)) - recorded.keys()
        # The origins of withdrawn allows are kept, so that one which a git merge brings back is asked about.
        recorded_as_unknown = {digest for digest, origin in recorded.items() if origin == "unknown"}
        self.withdrawn_allows = recorded_as_unknown - digests_of(entries)

    def set_own(self, entries: list[Entry]) -> None:
        self.own, self.unknown = entries, []
        self.unsure, self.unrecorded_allows = set(), set()

    def deliver(self, entries: list[Entry]) -> None:
        """Make these the house's entries. One of unknown origin that is among them becomes the house's."""
        delivered = digests_of(entries)
        withdrawn = [entry for entry in self.house if entry.digest not in delivered]
        self.withdrawn_allows |= digests_of(self._allows(withdrawn))
        self.unknown = [entry for entry in self.unknown if entry.digest not in delivered]
        self.unknown += [entry for entry in withdrawn if entry.digest in self.unsure]
        self.unsure = (self.unsure | self.unrecorded_allows) & delivered
        self.own = [entry for entry in self.own if entry.digest not in self.unsure]
        self.house = entries

    def overruled(self) -> list[Entry]:
        """The house's entries for which the project has another of its own."""
        kept = self.own + self.unknown
        slots, digests = {entry.slot for entry in kept}, digests_of(kept)
        return [entry for entry in self.house if entry.slot in slots and entry.digest not in digests]

    def joined(self) -> list[Entry]:
        house = self._house_in_force()
        own = self.unknown + self.own
        if self.name == "house_rules":
            return interleave(house, own)
        shared = digests_of(house)
        return house + [entry for entry in own if entry.digest not in shared]

    def origins(self) -> dict[str, Origin]:
        origins: dict[str, Origin] = dict.fromkeys(
            self.withdrawn_allows | digests_of(self.unknown), "unknown"
        )
        own = digests_of(self.own)
        origins.update(dict.fromkeys(own, "own"))
        for digest in digests_of(self._house_in_force()):
            if digest in own:
                origins[digest] = "both"
            elif digest in self.unsure:
                origins[digest] = "unsure"
            else:
                origins[digest] = "house"
        return dict(sorted(origins.items()))

    def _house_in_force(self) -> list[Entry]:
        overruled = digests_of(self.overruled())
        return [entry for entry in self.house if entry.digest not in overruled]

    def _allows(self, entries: list[Entry]) -> list[Entry]:
        allows = []
        if self.name == "house_rules":
            for entry in entries:
                if isinstance(entry.value, dict) and entry.value.get("action") != "deny":
                    allows.append(entry)
        return allows
