"""A project beside its last render, and trial renders of it with more entries."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.house.entries import entries_of
from ocrew_sync.permissions.rules import flatten
from ocrew_sync.planning.baseline import BASELINE_FILE
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.housing import PLACE
from ocrew_sync.planning.places import Places
from ocrew_sync.planning.stored import read_stored
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.folder import Folder
from ocrew_sync.promotion.edit import Addition
from ocrew_sync.rendering.answers import ENTRY_NUMBER, Given
from ocrew_sync.rendering.files import Render
from ocrew_sync.rendering.source import absolute_location


class Project:
    def __init__(self, syncer: Syncer, root: Path) -> None:
        self.root = root.resolve()
        self.draft = Draft(Folder(root))
        self.stored = read_stored(self.draft, self.root)
        self.template = syncer.template(self.stored.location, self.stored.ref)
        records = syncer.base_records(self.draft, self.stored, self.root)
        if records is None:
            raise OcrewError("there is nothing to compare with yet; run ocrew sync first", BASELINE_FILE)
        self.texts = {path: record.text for path, record in records.items() if record.text is not None}
        places = Places(self.draft, records)
        self.places = {path: places.find(path, records[path]).place for path in self.texts}

    @cached_property
    def present(self) -> Render:
        return self.render_with([])

    @property
    def team(self) -> list[dict[str, Any]]:
        return list(self.present.computed.get("team", ()))

    def follows(self, house_file: Path) -> bool:
        place = self.stored.answers.get(PLACE)
        if place is None or not place.value:
            return False
        return Path(absolute_location(str(place.value), self.root)).resolve() == house_file.resolve()

    def own_files(self, *folders: str) -> Iterator[str]:
        """The files under these folders that did not come from the template or the house."""
        delivered = {*self.texts, *self.places.values()}
        for folder in folders:
            yield from (path for path in self.draft.files.under(folder) if path not in delivered)

    def entries(self, answer: str) -> list[Any]:
        return [entry.value for entry in entries_of(answer, self.stored.answers.get(answer))]

    def render_with(self, additions: Iterable[Addition], files: Collection[str] = ()) -> Render:
        """Raises OcrewError if the template refuses an addition."""
        lists: dict[str, list[Any]] = {}
        for answer, entry in additions:
            if answer not in lists:
                lists[answer] = self.entries(answer)
            lists[answer].append(entry)
        given = {answer: Given(entries) for answer, entries in lists.items()}
        return self.template.render(given, self.stored.answers, self.root.name, lambda path: path in files)

    def refusal(self, additions: Iterable[Addition]) -> str | None:
        """Why the template would not take these, if it would not."""
        try:
            self.render_with(additions)
        except OcrewError as error:
            return ENTRY_NUMBER.split(error.cause)[-1].strip()
        return None


def rules_in(path: str, text: str) -> list[Rule]:
    document = parse_file(path, text)
    return flatten(value_at(document and document.value, ("permission",)))


def rule_entry(rule: Rule) -> dict[str, Any]:
    return {"tool": rule.tool, "pattern": rule.pattern, "action": rule.action}
