"""Find where the owner keeps each of the template's files. A rename that is not certain is asked about."""

import posixpath
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.formatting import is_same_prose
from ocrew_sync.documents.frontmatter import split_frontmatter
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.planning.baseline import Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.layout import AGENT_FOLDERS, CONFIG_FILE, CONFIG_FILES, agent_name, lookalikes


class Whereabouts(NamedTuple):
    """Without a `place` the file is deleted, or else renamed to one of the `candidates`."""

    place: str | None = None
    candidates: tuple[str, ...] = ()


class Places:
    def __init__(self, draft: Draft, base: Mapping[str, Record], target: Collection[str] = ()) -> None:
        self.draft, self.base = draft, base
        self.taken = {*base, *target, *(record.moved_to for record in base.values())}

    def find(self, path: str, record: Record) -> Whereabouts:
        if place := self.known_place(path, record):
            return Whereabouts(place)
        if not record.text or record.is_deleted or "/" not in path:
            return Whereabouts()
        folders = AGENT_FOLDERS if agent_name(path) else [posixpath.dirname(path)]
        suffix = posixpath.splitext(path)[1]
        others = {}
        for folder in folders:
            for other in self.draft.files.under(folder):
                if other.endswith(suffix) and other not in self.taken:
                    others[other] = self.draft.text(other) or ""
        rivals = [one.text for other, one in self.base.items() if one.text and other != path]
        candidates = lookalikes(record.text, others, rivals)
        namesakes = [
            other for other in candidates if agent_name(path) and agent_name(other) == agent_name(path)
        ]
        certain = namesakes or candidates
        if len(certain) == 1 and (namesakes or _is_same_file(path, record.text, others[certain[0]])):
            self.taken.add(certain[0])
            return Whereabouts(certain[0])
        return Whereabouts(None, tuple(candidates))

    def known_place(self, path: str, record: Record) -> str | None:
        places = [record.moved_to, path]
        if path == CONFIG_FILE:
            # A first sync takes the configuration that OpenCode ranks highest, and later ones stay with it.
            places = [*places, *CONFIG_FILES] if record.text else [record.moved_to, *CONFIG_FILES]
        return next((place for place in places if place and self.draft.read(place) is not None), None)


def _is_same_file(path: str, base: str, other: str) -> bool:
    """A copy made for another job says so in its description or its text. Rules may differ."""
    old, new = split_frontmatter(base), split_frontmatter(other)
    if old is None or new is None:
        return is_same_prose(base, other)
    with suppress(OcrewError):
        documents = (parse_file(path, text) for text in (base, other))
        before, after = (value_at(document and document.value, ("description",)) for document in documents)
        return before == after and is_same_prose(old.body, new.body)
    return False
