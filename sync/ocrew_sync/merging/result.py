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
    """`base` is the next baseline. It stays behind wherever a conflict is open, so the conflict recurs.

    A contested deny is written all the same; `unsettled` has the next run examine it again.
    """

    text: str
    base: str
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[str, ...] = ()
    unsettled: tuple[KeyPath, ...] = ()
