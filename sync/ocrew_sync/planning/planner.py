"""What it takes to bring a project's files from their baseline to a new render. Nothing here writes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from ocrew_sync.core.text import decode
from ocrew_sync.documents.formatting import shape_of
from ocrew_sync.merging.agreements import before_agreement
from ocrew_sync.merging.files import is_only_reformatted, merge_file
from ocrew_sync.merging.result import Conflict, Merged, Note
from ocrew_sync.planning.baseline import Record, record_of
from ocrew_sync.planning.draft import CONFLICTS_SETTLED, FILE_REMOVED, FILE_REPLACED, Draft
from ocrew_sync.planning.moves import differ_in_top_folder, template_moves
from ocrew_sync.planning.namesakes import name_clash, namesakes, remove_namesakes
from ocrew_sync.planning.places import Places
from ocrew_sync.planning.resolution import Resolution
from ocrew_sync.project.folder import OutsideProject
from ocrew_sync.project.layout import CONFIG_FILE, has_rules
from ocrew_sync.rendering.files import Render, Rendered, digest

# Takes a path, the owner's text and the template's, and combines them. Returns None if it cannot.
Join = Callable[[str, str, str], Merged | None]


class Update(NamedTuple):
    """The template's change to a file that the owner has changed too."""

    path: str
    base: str
    mine: str
    theirs: str
    merged: str


class Policy(NamedTuple):
    """A file may already have parts of an update. `is_by_hand` says whether a person typed those."""

    resolution: Resolution = Resolution()
    join: Join | None = None
    is_by_hand: Callable[[Update], bool] = lambda _: False


class Planner:
    def __init__(self, draft: Draft, base: Mapping[str, Record], render: Render, policy: Policy) -> None:
        self.draft, self.render, self.target, self.policy = draft, render, render.files, policy
        self.side_for = policy.resolution.side_for
        self.base = _without_ignored_folder(draft, base)
        self.places = Places(draft, self.base, self.target)
        self.records: dict[str, Record] = {}

    def plan(self) -> dict[str, Record]:
        """Fill the draft, and return the next baseline's records."""
        moves = self.follow_moves()
        # The configuration goes first: a new agent's name is then checked against its merged form.
        for path in sorted({*self.target, *self.base}, key=lambda path: (path != CONFIG_FILE, path)):
            try:
                record = self.update(path) if path in self.target else self.withdraw(path)
            except OutsideProject:
                record = self.leave_link(path)
            if record is not None:
                self.records[path] = record
        for old, new in moves.items():
            self.finish_move(old, new)
        return self.records

    def update(self, path: str) -> Record | None:
        file, record = self.target[path], self.base.get(path)
        if file.kind == "seeded":
            if record is None and self.draft.read(path) is None:
                self.draft.write(path, file.data, file.executable)
            return Record()
        if record is None or record.is_owners:
            return self.add(path, file, record)
        if file.kind == "managed":
            return self.replace(path, file, record)
        if record.text is None:
            # It was managed or seeded until now, so the baseline has no text to merge from.
            mine = self.draft.read(path)
            if mine is not None and digest(mine) == record.sha256:
                record = Record(decode(mine))
            else:
                record = Record("")
        updated = self.locate_and_merge(path, file, record)
        place = updated.moved_to or path
        # A file is made executable only once, so that the owner can take that back.
        if file.executable and not record.is_executable and (data := self.draft.read(place)) is not None:
            self.draft.write(place, data, executable=True)
        return updated._replace(is_executable=file.executable)

    def add(self, path: str, file: Rendered, record: Record | None) -> Record | None:
        """Write a file that the project never got. The owner may have their own under that name."""
        place = self.places.known_place(path, Record()) or path
        mine = self.draft.read(place)
        if mine is not None and record is None:
            if digest(mine) == file.digest and place == path:
                return record_of(path, file)
            if self.policy.join and (merged := self.policy.join(place, decode(mine), file.text)):
                return self.accept(path, place, merged)
        taken = namesakes(self.draft, place)
        side = self.side_for(path, *taken)
        if taken and (record or side == "mine"):
            return Record(is_owners=True)
        if taken and side is None:
            for other, line in taken.items():
                self.draft.conflicts.append(name_clash(path, other, line))
            return None
        if taken:
            config = self.target.get(CONFIG_FILE)
            remove_namesakes(self.draft, path, config.text if config else "")
        self.draft.write(path, file.data, file.executable)
        return record_of(path, file)

    def replace(self, path: str, file: Rendered, record: Record) -> Record:
        """A managed file is replaced whole, and a hand edit to it is kept as a copy."""
        mine, data = self.draft.read(path), file.data
        is_same_version = record.sha256 == file.digest
        updated = record if is_same_version else record_of(path, file)
        if mine is not None and mine != data:
            is_like_new = is_untouched(path, mine, updated)
            if digest(mine) == file.digest or (is_like_new and is_same_version):
                # Only line ends or formatting differ, and those are the owner's to choose.
                data = mine
            elif not is_like_new and not is_untouched(path, mine, record):
                self.draft.keep_copy(path, FILE_REPLACED)
        self.draft.write(path, data, file.executable)
        return updated

    def locate_and_merge(self, path: str, file: Rendered, record: Record) -> Record:
        """`path` is the template's name for the file, and its `place` is where the owner has it."""
        place, candidates = self.places.find(path, record)
        side = self.side_for(path, *candidates)
        if candidates and side != "mine":
            named = [other for other in candidates if self.policy.resolution.names(other)]
            chosen = named or candidates
            if side is None or len(chosen) > 1:
                for other in candidates:
                    self.draft.conflicts.append(_rename_question(path, other, len(candidates)))
                return record
            place = chosen[0]
        if place is None:
            if record.text != file.text:
                self.note(path, "stays deleted; the template's change to it is left out")
            return Record(file.text, is_deleted=record.is_deleted or bool(candidates))
        if place not in (path, record.moved_to):
            self.note(place, f"is taken for {path} under a new name, and gets its updates")
        # The merge replaces a file that does not parse, if the template's side is chosen.
        is_replaced = side == "template" and has_rules(place) and not self.draft.parses(place)
        if record.text == file.text and not record.unsettled and not is_replaced:
            return record._replace(moved_to=_moved_to(path, place), is_deleted=False)
        return self.merge(path, place, file.text, record)

    def merge(self, path: str, place: str, theirs: str, record: Record) -> Record:
        last, mine = record.text or "", self.draft.text(place) or ""
        base = last
        if record.merge_base:
            # `merge_base` hides hand edits that the template also has. Drop those that the owner undid.
            base = before_agreement(place, record.merge_base, mine, last)
        if mine == base and not record.unsettled:
            return self.accept(path, place, Merged(theirs, theirs))
        side = self.side_for(path, place)
        merged = merge_file(place, base, mine, theirs, record.unsettled, side)
        if side == "template" and merge_file(place, base, mine, theirs, record.unsettled).conflicts:
            self.draft.keep_copy(place, FILE_REPLACED if merged.text == theirs else CONFLICTS_SETTLED)
        merge_base = before_agreement(place, base, mine, merged.base)
        update = Update(path, last, mine, theirs, merged.text)
        if merge_base != merged.base and not self.policy.is_by_hand(update):
            merge_base = before_agreement(place, base, last, merged.base)
        accepted = self.accept(path, place, merged)._replace(own_allows=record.own_allows)
        if merge_base == merged.base:
            return accepted
        return accepted._replace(merge_base=merge_base)

    def accept(self, path: str, place: str, merged: Merged) -> Record:
        self.draft.write_text(place, merged.text)
        self.draft.conflicts += merged.conflicts
        for text in merged.notes:
            self.note(place, text)
        return Record(merged.base, moved_to=_moved_to(path, place), unsettled=merged.unsettled)

    def note(self, path: str, text: str) -> None:
        self.draft.notes.append(Note(path, text))

    def withdraw(self, path: str) -> Record | None:
        """Delete a file that the template no longer has. Seeded files stay."""
        record = self.base[path]
        if record.text is None and record.sha256 is None:
            return None
        place = self.places.find(path, record).place
        if place is None:
            return None
        if not is_untouched(place, self.draft.read(place) or b"", record):
            side = "template" if record.sha256 else self.side_for(path, place)
            if side is None:
                self.draft.conflicts.append(Conflict(place, 1, "file", "edited by hand", "(removed)"))
                return record
            if side == "mine":
                return None
            self.draft.keep_copy(place, FILE_REMOVED)
        self.draft.write(place, None)
        return None

    def leave_link(self, path: str) -> Record | None:
        """Sync never writes through a link that leaves the project."""
        record, file = self.base.get(path), self.target.get(path)
        if file is None:
            return record
        new = record_of(path, file)
        if record and (record.text, record.sha256) == (new.text, new.sha256):
            return record
        if file.kind == "seeded" or self.side_for(path) == "mine":
            return new
        mine = "a link that leads out of the project"
        theirs = "an update, which needs a file in the project"
        self.draft.conflicts.append(Conflict(path, 1, "link", mine, theirs))
        return record

    def follow_moves(self) -> dict[str, str]:
        """Have each file that the template moved merged at its old place. Returns the moves to make after."""
        moves = {}
        for old, new in template_moves(self.base, self.render).items():
            place = self.places.find(old, self.base[old]).place
            # When a whole folder moves, a deleted file stays deleted, and a renamed one is not left behind.
            with_folder = differ_in_top_folder(old, new)
            if (place or with_folder) and self.draft.read(new) is None:
                self.base[new] = self.base.pop(old)._replace(moved_to=place)
                if place and (place == old or with_folder):
                    moves[place] = new
        return moves

    def finish_move(self, old: str, new: str) -> None:
        self.draft.write(new, self.draft.read(old), self.target[new].executable)
        self.draft.write(old, None)
        if self.draft.text(new) != self.target[new].text:
            self.note(new, f"the template moved {old} here, and your edits came along")
        for index, conflict in enumerate(self.draft.conflicts):
            if conflict.file == old:
                self.draft.conflicts[index] = conflict._replace(file=new)
        self.records[new] = self.records[new]._replace(moved_to=None)


def _moved_to(path: str, place: str) -> str | None:
    return None if place == path else place


def _without_ignored_folder(draft: Draft, base: Mapping[str, Record]) -> dict[str, Record]:
    """If all of .opencode/ is missing, git ignores it and this is a fresh clone, so it is written anew."""
    recorded = [path for path in base if path.startswith(".opencode/")]
    with suppress(OutsideProject):
        if not any(map(draft.read, recorded)) and not draft.files.under(".opencode"):
            return {path: record for path, record in base.items() if path not in recorded}
    return dict(base)


def _rename_question(path: str, candidate: str, candidates: int) -> Conflict:
    theirs = f"this is {path} under a new name, and gets its updates"
    if candidates > 1:
        theirs += " (choose it with --file)"
    return Conflict(candidate, 1, "renamed?", f"a file of your own; {path} stays deleted", theirs)


def is_untouched(path: str, data: bytes, record: Record) -> bool:
    """Whether the content is what the record says, apart from formatting."""
    if record.text is not None:
        return is_only_reformatted(path, record.text, decode(data))
    if digest(data) == record.sha256:
        return True
    return record.shape is not None and shape_of(path, data) == record.shape
