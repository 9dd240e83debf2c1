"""Render a project with its house: the data file of this run, or else the house file that it follows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.house.entries import entries_of
from ocrew_sync.house.file import House
from ocrew_sync.house.layering import Delivery, Layering
from ocrew_sync.house.places import Houses, as_seen_from
from ocrew_sync.house.record import HouseRecord
from ocrew_sync.merging.result import Note, Side
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.folder import OutsideProject
from ocrew_sync.rendering.answers import Given
from ocrew_sync.rendering.source import LOGIN, Sources
from ocrew_sync.rendering.template import Template

# The answer that names the house file to follow. It counts as neither the house's nor the project's own.
PLACE = "house"
# Stands for the place of a data file, whose path would differ from one person to the next.
DATA_FILE = "--data-file"


class Answers(NamedTuple):
    """What to render with, and what the baseline is to remember of it."""

    given: dict[str, Given]
    stored: dict[str, Given]
    record: HouseRecord


class Housing:
    def __init__(
        self,
        sources: Sources,
        typed: Mapping[str, Given],
        data_file: House | None,
        side: Side | None,
        allow_downgrade: bool,
    ) -> None:
        self.houses = Houses(sources)
        self.typed, self.data_file = typed, data_file
        self.side, self.allow_downgrade = side, allow_downgrade

    def answers(
        self,
        draft: Draft,
        root: Path,
        template: Template,
        stored: Mapping[str, Given],
        record: HouseRecord | None,
        renames: Sequence[dict[str, str]] = (),
    ) -> Answers:
        """Join the stored, typed and house answers. Conflicts and notes go to the draft.

        `record` is None if the origins were never recorded. `renames` are entries of `roles` that become
        the project's own, like those typed with -d.
        """

        def default_of(name: str) -> Any:
            others = {other: given for other, given in stored.items() if other != name}
            return template.render({}, others, root.name, needs=lambda _: False).answers.get(name)

        new_place = self.new_place(root)
        place = _text_of(new_place or stored.get(PLACE))
        delivery, applied = self.delivery(draft, root, place, record or HouseRecord())
        typed = _without_place(self.typed)
        if renames and "roles" in typed:
            typed["roles"] = _with_entries(typed["roles"], renames)
        elif renames:
            stored = {**stored, "roles": _with_entries(stored.get("roles"), renames)}
        layering = Layering(stored, record, self.side, default_of)
        layering.apply(typed, delivery)
        for conflict in layering.conflicts:
            draft.conflicts.append(conflict._replace(file=draft.answers_file))
        for note in layering.notes:
            draft.notes.append(note._replace(file=draft.answers_file))
        _refuse_links_into_the_guard(draft, template, (layering.stored | layering.given).get("house_files"))
        if new_place:
            layering.given[PLACE] = new_place
        return Answers(layering.given, layering.stored, applied._replace(origins=layering.origins))

    def new_place(self, root: Path) -> Given | None:
        if PLACE in self.typed:
            return self.typed[PLACE]._replace(value=as_seen_from(root, self.typed[PLACE].value))
        return self.data_file.answers.get(PLACE) if self.data_file else None

    def delivery(
        self, draft: Draft, root: Path, place: str, last: HouseRecord
    ) -> tuple[Delivery, HouseRecord]:
        """What the house brings on this run, and the record that names it."""
        data_file = self.data_file
        if data_file and not (place and data_file.path == (root / place).resolve()):
            if place and data_file.digest != last.digest:
                text = f"the project follows {place}, and the next sync without a data file returns to it"
                draft.notes.append(Note(draft.answers_file, text))
            delivery = Delivery(_without_place(data_file.answers))
            applied = HouseRecord(DATA_FILE, data_file.digest)
        elif place:
            house = self.followed(place, root, last)
            delivery = Delivery(_without_place(house.answers), is_whole=True)
            applied = HouseRecord(place, house.digest, house.commit or "")
        else:
            return Delivery({}), last
        # If only the commit differs, or a data file has the same content, keep the record and write nothing.
        is_same = applied.digest == last.digest and applied.place in (last.place, DATA_FILE)
        return delivery, last if is_same else applied

    def followed(self, place: str, root: Path, last: HouseRecord) -> House:
        house = self.houses.open(place, root)
        has_changed = place == last.place and house.digest != last.digest
        is_checked = has_changed and last.commit and not self.allow_downgrade
        if is_checked and self.houses.lacks(last.commit, place, root):
            raise OcrewError(
                f"the project has this house as of commit {last.commit[:12]}, which this copy lacks; "
                "pull it, or pass --allow-downgrade",
                place,
            )
        return house


def _with_entries(roles: Given | None, entries: Sequence[dict[str, str]]) -> Given:
    return Given([*(entry.value for entry in entries_of("roles", roles)), *entries])


def _text_of(place: Given | None) -> str:
    if place is None or place.value is None:
        return ""
    if not isinstance(place.value, str) or not place.value.isprintable() or LOGIN.search(place.value):
        raise place.error(PLACE, "give a path or a git URL, with no login")
    return place.value


def _refuse_links_into_the_guard(draft: Draft, template: Template, files: Given | None) -> None:
    """The template refuses a house file's path inside the guard, but cannot see the project's links."""
    for entry in entries_of("house_files", files):
        path = entry.slot
        with suppress(OutsideProject):
            real = draft.files.resolve(path)
            if real != path and (real.startswith(".ocrew/") or template.kind_of(real) == "managed"):
                raise OcrewError(f"a link leads this house file to {real}, which belongs to the guard", path)


def _without_place(answers: Mapping[str, Given]) -> dict[str, Given]:
    return {name: given for name, given in answers.items() if name != PLACE}
