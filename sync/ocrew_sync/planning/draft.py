"""Changes that are planned but not written, laid over a project's files."""

from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import MAX_FILE_BYTES, decode, encode
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.merging.result import Conflict, Note
from ocrew_sync.planning.proof_records import Proof
from ocrew_sync.planning.versions import Upgrade
from ocrew_sync.project.discovery import ANSWERS_FILE, OWN_ANSWERS_FILE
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
        self.proof: Proof | None = None
        self.upgrade: Upgrade | None = None
        # Through links one file can have several paths; this has the one under which it is changed.
        self.changed_as: dict[str, str] = {}

    @property
    def answers_file(self) -> str:
        return ANSWERS_FILE if self.read(OWN_ANSWERS_FILE) is None else OWN_ANSWERS_FILE

    def copy(self) -> "Draft":
        """One in which to try further changes."""
        twin = Draft(self.files)
        twin.found, twin.changes, twin.changed_as = self.found, dict(self.changes), dict(self.changed_as)
        twin.conflicts, twin.notes, twin.proof = list(self.conflicts), list(self.notes), self.proof
        twin.upgrade = self.upgrade
        return twin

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

    def parses(self, path: str) -> bool:
        try:
            self.document(path)
        except OcrewError:
            return False
        return True

    def value(self, path: str) -> Any:
        document = self.document(path)
        return document and document.value

    def configs(self) -> list[Document]:
        return [document for path in CONFIG_FILES if (document := self.document(path))]

    def write(self, path: str, data: bytes | None, executable: bool = False) -> None:
        before = self.original(path)
        if before == data and (not executable or self.files.is_executable(path)):
            self.changes.pop(path, None)
            return
        if data and len(data) > MAX_FILE_BYTES:
            raise OcrewError(f"the file would be larger than the limit of {MAX_FILE_BYTES // 10**6} MB", path)
        if (other := self.path_in_changes(path)) != path:
            raise OcrewError(f"this and {other} are links to one file; give each a file of its own", path)
        self.changed_as[self.files.resolve(path)] = path
        self.changes[path] = Change(path, before, data, executable)

    def path_in_changes(self, path: str) -> str:
        """The path under which this file is changed, or else `path` itself."""
        other = self.changed_as.get(self.files.resolve(path))
        return other if other in self.changes else path

    def write_text(self, path: str, text: str) -> None:
        self.write(path, encode(text, like=self.original(path)))

    def write_value(self, document: Document, value: dict[str, Any]) -> None:
        whole, edited = self.text(document.file) or "", rewrite(document, value).text
        start = 0
        if document.is_header:
            start = whole.index("\n") + 1
        self.write_text(document.file, whole[:start] + edited + whole[start + len(document.text) :])

    def write_last(self, path: str, text: str) -> None:
        """Changes are written in order, and this one must follow all others."""
        self.changes.pop(path, None)
        self.write_text(path, text)

    def keep_copy(self, path: str) -> None:
        """Before the owner's text gives way, put it where they can find it."""
        if self.files.is_commit:
            text = "your version gave way to the template's, and stays in git's history"
            self.notes.append(Note(path, text))
            return
        data = self.original(path) or b""
        copy = f"{KEPT_FOLDER}/{path.lstrip('.')}.{digest(data)[:8]}"
        self.write(copy, data)
        self.notes.append(Note(path, f"your version gave way to the template's, and is kept as {copy}"))
