"""A project's next answers, from those that it has, those typed with -d, and its house file's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.house.entries import LISTS, Entry, answer_from, entries_of, is_single
from ocrew_sync.house.layers import Layers
from ocrew_sync.house.record import HouseRecord, Origin
from ocrew_sync.merging.result import Conflict, Note, Side
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.rendering.answers import Given

SHOWN_CHARACTERS = 120


class Delivery(NamedTuple):
    """A house file's answers. If the project follows the file (`is_whole`), what it lacks is withdrawn."""

    answers: Mapping[str, Given]
    is_whole: bool = False


class Layering:
    """After `apply`, `given` and `stored` hold the answers to render with. A withdrawn one is in neither."""

    def __init__(
        self,
        stored: Mapping[str, Given],
        record: HouseRecord | None,
        side: Side | None,
        default_of: Callable[[str], Any],
    ) -> None:
        self.stored, self.side, self.default_of = dict(stored), side, default_of
        self.given: dict[str, Given] = {}
        self.origins = dict(record.origins) if record else _all_unknown(stored)
        self.conflicts: list[Conflict] = []
        self.notes: list[Note] = []

    def apply(self, typed: Mapping[str, Given], delivery: Delivery) -> None:
        delivered_before = [name for name, origins in self.origins.items() if _has_house_entries(origins)]
        names = [*typed, *delivery.answers, *delivered_before]
        if "house_rules" in self.stored:
            names.append("house_rules")
        for name in dict.fromkeys(names):
            layers = Layers(name, entries_of(name, self.stored.get(name)), self.origins.get(name, {}))
            if name in typed:
                layers.set_own(entries_of(name, typed[name]))
            elif is_single(name) and name in delivery.answers:
                self.forget_default(layers)
            if name in delivery.answers:
                layers.deliver(entries_of(name, delivery.answers[name]))
                self.settle_unknown(layers)
                self.note_overruled(layers)
            elif delivery.is_whole:
                layers.deliver([])
            self.store(layers, typed.get(name) or delivery.answers.get(name))

    def forget_default(self, layers: Layers) -> None:
        """Let the house's answer replace a stored one that is only the default, which nobody chose."""
        for entry in layers.own + layers.unknown:
            was_chosen = layers.recorded.get(entry.digest) in ("own", "both")
            if not was_chosen and entry.value == self.default_of(layers.name):
                layers.set_own([])

    def settle_unknown(self, layers: Layers) -> None:
        """An entry of unknown origin is a conflict. `mine` makes it the project's; `template` drops it."""
        if self.side is None:
            rivals = {entry.slot: entry for entry in layers.house}
            for entry in layers.unknown:
                self.conflicts.append(_conflict(layers.name, entry, rivals.get(entry.slot)))
            return
        if self.side == "mine":
            layers.own = layers.unknown + layers.own
        layers.unknown = []

    def note_overruled(self, layers: Layers) -> None:
        if not layers.own:
            return
        for entry in layers.overruled():
            subject = layers.name if is_single(layers.name) else f"{layers.name} entry {entry.slot}"
            text = f"the project keeps its own {subject}; delete it here to take the house's"
            self.notes.append(Note(ANSWERS_FILE, text))

    def store(self, layers: Layers, incoming: Given | None) -> None:
        """Store the joined answer and its origins. `incoming` is the answer that this run brought, if any."""
        name, entries = layers.name, layers.joined()
        if not is_single(name):
            blamed = incoming or self.stored.get(name) or Given(None)
            if layers.house and layers.own + layers.unknown:
                # An error may then come from this project's own entries, so it must not end the whole run.
                blamed = blamed._replace(by_caller=False)
            # The template refuses an unknown name among the given answers, but not among the stored.
            answers = self.given if incoming else self.stored
            answers[name] = answer_from(name, entries, blamed)
        elif not entries:
            self.stored.pop(name, None)
        elif incoming:
            self.given[name] = entries[0].source
        self.origins[name] = layers.origins()
        if not self.origins[name]:
            del self.origins[name]


def _all_unknown(stored: Mapping[str, Given]) -> dict[str, Mapping[str, Origin]]:
    """Stock Copier and ocrew 0.1.0 kept no record of where an entry came from."""
    origins: dict[str, Mapping[str, Origin]] = {}
    for name, given in stored.items():
        if given.value and not name.startswith("_"):
            origins[name] = {entry.digest: "unknown" for entry in entries_of(name, given)}
    return origins


def _has_house_entries(origins: Mapping[str, Origin]) -> bool:
    return any(origin in ("house", "both", "unsure") for origin in origins.values())


def _conflict(name: str, entry: Entry, rival: Entry | None) -> Conflict:
    path: Sequence[str | int] = [entry.position] if name in LISTS else entry.keys
    document = entry.source.document
    line = document.line_of(name, *path) if document else 1
    key = ".".join((name, *entry.keys))
    subject = f"{key}: the project's own, or from an earlier house file?"
    theirs = _shown(rival) if rival else "(not in the house file)"
    return Conflict(ANSWERS_FILE, line, subject, _shown(entry), theirs)


def _shown(entry: Entry) -> str:
    return yaml_text(entry.value)[:SHOWN_CHARACTERS]
