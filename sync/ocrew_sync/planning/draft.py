"""Changes that are planned but not written, laid over a project's files."""

from typing import Any, NamedTuple

from ocrew_sync.core.text import decode, encode
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.merging.result import Conflict, Note
from ocrew_sync.project.folder import Files
from ocrew_sync.project.layout import CONFIG_FILES
from ocrew_sync.rendering.files import digest

# Ignored by git, since the original may be too, and may hold a key.
KEPT_FOLDER = ".ocrew/local/hand-edits"


class Change(NamedTuple):
    """None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    executable: bool = False


class Draft:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.found: dict[str, bytes | None] = {}
        self.changes: dict[str, Change] = {}
        self.conflicts: list[Conflict] = []
        self.notes: list[Note] = []

    def original(self, path: str) -> bytes | None:
        if path not in self.found:
            self.found[path] = self.files.read(path)
        return self.found[path]

    def read(self, path: str) -> bytes | None:
        return self.changes[path].after if path in self.changes else self.original(path)

    def text(self, path: str) -> str | None:
        data = self.read(path)
        return None if data is None else decode(data)

    def document(self, path: str) -> Document | None:
        text = self.text(path)
        return None if text is None else parse_file(path, text)

    def value(self, path: str) -> Any:
        document = self.document(path)
        return document and document.value

    def configs(self) -> list[Document]:
        return [document for path in CONFIG_FILES if (document := self.document(path))]

    def write(self, path: str, data: bytes | None, executable: bool = False) -> None:
        before = self.original(path)
        if before != data or (executable and not self.files.is_executable(path)):
            self.changes[path] = Change(path, before, data, executable)
        else:
            self.changes.pop(path, None)

    def write_text(self, path: str, text: str) -> None:
        self.write(path, encode(text, like=self.original(path)))

    def write_value(self, document: Document, value: dict[str, Any]) -> None:
        whole, edited = self.text(document.file) or "", rewrite(document, value).text
        start = whole.index("\n") + 1 if document.first_line > 1 else 0
        self.write_text(document.file, whole[:start] + edited + whole[start + len(document.text) :])

    def keep_copy(self, path: str) -> None:
        """Before the owner's text gives way, put it where they can find it."""
        if self.files.is_commit:
            self.notes.append(
                Note(path, "your version gave way to the template's, and stays in git's history")
            )
            return
        data = self.original(path) or b""
        copy = f"{KEPT_FOLDER}/{path.lstrip('.')}.{digest(data)[:8]}"
        self.write(copy, data)
        self.notes.append(Note(path, f"your version gave way to the template's, and is kept as {copy}"))
