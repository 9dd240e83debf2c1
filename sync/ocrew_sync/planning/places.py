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
    """Without a `place`, the owner has deleted the file or renamed it to one of the `candidates`."""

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
        others = self.unknown_files_near(path)
        rivals = [one.text for other, one in self.base.items() if one.text and other != path]
        candidates = lookalikes(record.text, others, rivals)
        name = agent_name(path)
        namesakes = [other for other in candidates if name and agent_name(other) == name]
        if len(namesakes) == 1:
            place = namesakes[0]
        elif len(candidates) == 1 and _is_same_file(path, record.text, others[candidates[0]]):
            place = candidates[0]
        else:
            return Whereabouts(None, tuple(candidates))
        self.taken.add(place)
        return Whereabouts(place)

    def unknown_files_near(self, path: str) -> dict[str, str]:
        """The text of each file of the same kind and folder that is none of the template's."""
        folders = AGENT_FOLDERS if agent_name(path) else [posixpath.dirname(path)]
        suffix = posixpath.splitext(path)[1]
        texts = {}
        for folder in folders:
            for other in self.draft.files.under(folder):
                if other.endswith(suffix) and other not in self.taken:
                    texts[other] = self.draft.text(other) or ""
        return texts

    def known_place(self, path: str, record: Record) -> str | None:
        places = [record.moved_to]
        # A first sync takes the configuration that OpenCode ranks highest, and later ones stay with it.
        if path != CONFIG_FILE or record.text:
            places.append(path)
        if path == CONFIG_FILE:
            places += CONFIG_FILES
        for place in places:
            if place and self.draft.read(place) is not None:
                return place
        return None


def _is_same_file(path: str, base: str, other: str) -> bool:
    """Whether the description and the prose are the same. A copy made for another role differs in those."""
    old, new = split_frontmatter(base), split_frontmatter(other)
    if old is None or new is None:
        return is_same_prose(base, other)
    with suppress(OcrewError):
        return _description(path, base) == _description(path, other) and is_same_prose(old.body, new.body)
    return False


def _description(path: str, text: str) -> object:
    document = parse_file(path, text)
    return value_at(document.value, ["description"]) if document else None
