"""What a merge reports."""

from typing import Literal, NamedTuple

from ocrew_sync.documents.nodes import Document, KeyPath

Side = Literal["mine", "template"]


class Conflict(NamedTuple):
    file: str
    line: int
    subject: str
    mine: str
    template: str


class Note(NamedTuple):
    file: str
    text: str


class Clash(NamedTuple):
    """A conflict inside a document, before its line is known."""

    path: KeyPath
    subject: str
    mine: str
    template: str

    def located_in(self, document: Document) -> Conflict:
        return Conflict(document.file, document.line_of(*self.path), self.subject, self.mine, self.template)


class Merged(NamedTuple):
    """`base` is the text for the next baseline.

    Where there is a conflict, `base` keeps the old template's text, so that the next run finds the conflict
    again. A deny is written even if it is in conflict, and `unsettled` makes the next run examine it again.
    """

    text: str
    base: str
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[str, ...] = ()
    unsettled: tuple[KeyPath, ...] = ()
