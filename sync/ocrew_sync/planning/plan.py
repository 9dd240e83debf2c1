"""What it takes to bring a project from its baseline to a new render. Nothing here writes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.text import decode
from ocrew_sync.documents.nodes import Path
from ocrew_sync.merging.files import merge_file
from ocrew_sync.merging.result import Conflict, Merged, Note, Side
from ocrew_sync.planning.baseline import Record, record_of
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.house import missing_denies
from ocrew_sync.planning.twins import check_twin, namesakes, remove_namesakes
from ocrew_sync.project.folder import OutsideProject
from ocrew_sync.project.layout import AGENT_FOLDERS, CONFIG_FILE, CONFIG_FILES, agent_name, best_match
from ocrew_sync.rendering.files import Rendered, digest

# Joins the template's text to a file that was there first. None: they cannot be joined.
Join = Callable[[str, str, str], Merged | None]


class Resolution(NamedTuple):
    """How conflicts are to be settled: in these files, or in all."""

    side: Side | None = None
    files: tuple[str, ...] = ()

    def side_for(self, *paths: str) -> Side | None:
        named = any(
            f"/{path}".endswith(f"/{file}") or file.endswith(f"/{path}")
            for path in paths
            for file in self.files
        )
        return self.side if named or not self.files else None


class Planner:
    def __init__(
        self,
        draft: Draft,
        base: Mapping[str, Record],
        target: Mapping[str, Rendered],
        resolution: Resolution,
        join: Join | None = None,
        denies: Sequence[Rule] = (),
    ) -> None:
        self.draft, self.target, self.resolution, self.join = draft, target, resolution, join
        self.base, self.denies = dict(base), list(denies)
        self.records: dict[str, Record] = {}
        self.places: dict[str, str] = {}

    def plan(self) -> dict[str, Record]:
        """Fill the draft, and return the next baseline's records."""
        recorded = [path for path in self.base if path.startswith(".opencode/")]
        with suppress(OutsideProject):
            if not (any(map(self.draft.read, recorded)) or self.draft.files.under(".opencode")):
                # Not a deletion: a fresh clone of a project that keeps this folder out of git.
                self.base = {path: record for path, record in self.base.items() if path not in recorded}
        moved = self.follow_template_moves()
        # The configuration goes first: the agents are then checked against its merged form.
        for path in sorted(
            self.target.keys() | self.base.keys(), key=lambda path: (path != CONFIG_FILE, path)
        ):
            try:
                record = self.update(path) if path in self.target else self.withdraw(path)
            except OutsideProject:
                record = self.base.get(path)
                if path in self.target and record != record_of(self.target[path]):
                    record = self.leave_link(path)
            if record is not None:
                self.records[path] = record
        for old, new in moved.items():
            self.finish_move(old, new)
        return self.records

    def update(self, path: str) -> Record | None:
        file, record = self.target[path], self.base.get(path)
        if file.kind == "seeded":
            if record is None and self.draft.read(path) is None:
                self.draft.write(path, file.data, file.executable)
            return record_of(file)
        if record is None or record.is_owners:
            return self.add(path, file, record)
        if file.kind == "managed":
            return self.replace(path, file, record)
        if record.text is None:
            # It was managed or seeded until now.
            mine = self.draft.read(path)
            record = Record(decode(mine) if mine is not None and digest(mine) == record.sha256 else "")
        merged = self.merge(path, file, record)
        return (
            self.hold_to_house(path, file, merged, record.declined)
            if self.denies and agent_name(path)
            else merged
        )

    def hold_to_house(self, path: str, file: Rendered, record: Record, declined: tuple[Path, ...]) -> Record:
        place = self.place_of(path, record)
        mine = place and self.draft.text(place)
        if not place or not mine or mine == file.text:
            return record._replace(declined=())
        side, still_declined = self.resolution.side_for(path, place), []
        for deny, conflict in missing_denies(place, mine, file.text, self.denies):
            key = ("permission", deny.tool, deny.pattern)
            if key in declined or side == "mine":
                still_declined.append(key)
            elif side is None:
                self.draft.conflicts.append(conflict)
            else:
                mine = merge_file(place, file.text, mine, file.text, (key,), side).text
                self.draft.write_text(place, mine)
        return record._replace(declined=tuple(still_declined))

    def add(self, path: str, file: Rendered, record: Record | None) -> Record | None:
        place = self.place_of(path, Record()) or path
        mine = self.draft.read(place)
        if mine is not None and record is None:
            if digest(mine) == file.digest and place == path:
                return record_of(file)
            if self.join and (merged := self.join(place, decode(mine), file.text)):
                return self.accept(path, place, merged)
        taken = namesakes(self.draft, place)
        side = self.resolution.side_for(path, *(other for other, _ in taken))
        if taken and (record or side == "mine"):
            return Record(is_owners=True)
        if taken and side is None:
            for other, line in taken:
                self.draft.conflicts.append(
                    Conflict(
                        other,
                        line,
                        "name clash",
                        "your own; renaming it also settles this",
                        f"the crew's {path}",
                    )
                )
            return None
        if taken:
            remove_namesakes(
                self.draft, path, self.target[CONFIG_FILE].text if CONFIG_FILE in self.target else ""
            )
        self.draft.write(path, file.data, file.executable)
        return record_of(file)

    def replace(self, path: str, file: Rendered, record: Record) -> Record:
        mine = self.draft.read(path)
        found = None if mine is None else file.digest if mine == file.data else digest(mine)
        if found not in (None, file.digest) and not _is_untouched(mine or b"", record):
            self.draft.keep_copy(path)
        if found != file.digest or file.executable:
            self.draft.write(path, file.data, file.executable)
        return record_of(file)

    def merge(self, path: str, file: Rendered, record: Record) -> Record:
        base = record.text or ""
        if base == file.text and not record.unsettled:
            return record
        place = self.place_of(path, record)
        if place is None:
            self.draft.notes.append(Note(path, "stays deleted; the template's change to it is left out"))
            return record_of(file)
        mine = self.draft.text(place) or ""
        side = self.resolution.side_for(path, place)
        if mine == base and not record.unsettled:
            merged = Merged(file.text, file.text)
        else:
            merged = merge_file(place, base, mine, file.text, record.unsettled, side)
            if side == "template" and merge_file(place, base, mine, file.text, record.unsettled).conflicts:
                self.draft.keep_copy(place)
        if agent_name(place):
            twin_side = self.resolution.side_for(path, place, *CONFIG_FILES)
            merged = check_twin(self.draft, place, base, merged, record.unsettled, twin_side)
        return self.accept(path, place, merged)

    def accept(self, path: str, place: str, merged: Merged) -> Record:
        self.draft.write_text(place, merged.text)
        self.draft.conflicts += merged.conflicts
        self.draft.notes += (Note(place, text) for text in merged.notes)
        return Record(merged.base, None, None if place == path else place, merged.unsettled)

    def withdraw(self, path: str) -> Record | None:
        record = self.base[path]
        place = self.place_of(path, record) if record.text is not None or record.sha256 else None
        if place is None:
            return None
        side = self.resolution.side_for(path, place)
        if not _is_untouched(self.draft.read(place) or b"", record):
            if side is None and not record.sha256:
                self.draft.conflicts.append(Conflict(place, 1, "file", "edited by hand", "(removed)"))
                return record
            if side == "mine" and not record.sha256:
                return None
            self.draft.keep_copy(place)
        self.draft.write(place, None)
        return None

    def leave_link(self, path: str) -> Record | None:
        """Sync never writes through a link that leaves the project."""
        if self.target[path].kind == "seeded" or self.resolution.side_for(path) == "mine":
            return record_of(self.target[path])
        mine = "a link that leads out of the project"
        self.draft.conflicts.append(
            Conflict(path, 1, "link", mine, "an update, which needs a file in the project")
        )
        return self.base.get(path)

    def place_of(self, path: str, record: Record) -> str | None:
        """Where the owner keeps this file now, or None if they deleted it."""
        for place in (
            record.moved_to,
            *(CONFIG_FILES if path == CONFIG_FILE and not record.text else ()),
            path,
        ):
            if place and self.draft.read(place) is not None:
                return place
        if path == CONFIG_FILE:
            return next((other for other in CONFIG_FILES if self.draft.read(other) is not None), None)
        if record.text is None or "/" not in path:
            return None
        taken = {*self.base, *self.target, *self.places.values(), *(r.moved_to for r in self.base.values())}
        folders = AGENT_FOLDERS if agent_name(path) else [path.rpartition("/")[0]]
        suffix = path[path.rfind(".") :]
        found = (
            other for folder in folders for other in self.draft.files.under(folder) if other.endswith(suffix)
        )
        candidates = {other: self.draft.text(other) or "" for other in found if other not in taken}
        rivals = {other: r.text for other, r in self.base.items() if r.text and other != path}
        renamed = best_match(record.text, candidates, rivals)
        if renamed:
            self.places[path] = renamed
        return renamed

    def follow_template_moves(self) -> dict[str, str]:
        """A file that the template renamed is the same file, which for now is still at its old place."""
        added = {
            path: file.text
            for path, file in self.target.items()
            if path not in self.base and file.kind == "merged"
        }
        moved: dict[str, str] = {}
        for old, record in list(self.base.items()) if added else ():
            if old not in self.target and record.text and (new := best_match(record.text, added, {})):
                del added[new]
                if self.draft.read(new) is None:
                    place = self.place_of(old, record)
                    self.base[new] = self.base.pop(old)._replace(moved_to=place)
                    moved |= {old: new} if place == old else {}
        return moved

    def finish_move(self, old: str, new: str) -> None:
        self.draft.write(new, self.draft.read(old), self.target[new].executable)
        self.draft.write(old, None)
        self.draft.conflicts[:] = [c._replace(file=new) if c.file == old else c for c in self.draft.conflicts]
        self.records[new] = self.records[new]._replace(moved_to=None)


def _is_untouched(data: bytes, record: Record) -> bool:
    return digest(data) == record.sha256 if record.text is None else decode(data) == record.text
