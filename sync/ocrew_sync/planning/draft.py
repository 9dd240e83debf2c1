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

# Git ignores this folder, because a file that is copied here may itself be ignored, or hold a key.
KEPT_FOLDER = ".ocrew/local/hand-edits"
CONFLICTS_SETTLED = "the template's side was taken in each conflict, and your other edits stay"
FILE_REPLACED = "the template's version replaced this whole file"
FILE_REMOVED = "this file was removed"


class Change(NamedTuple):
    """A content of None stands for no file. For a deletion, `executable` says what the file was."""

    path: str
    before: bytes | None
    after: bytes | None
    executable: bool = False

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before, self.executable and self.after is None)


class Draft:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.originals: dict[str, bytes | None] = {}
        self.changes: dict[str, Change] = {}
        self.conflicts: list[Conflict] = []
        self.notes: list[Note] = []
        self.proof: Proof | None = None
        self.upgrade: Upgrade | None = None
        # Links can give one file several paths. By real path, this has the one that `changes` uses.
        self.changed_as: dict[str, str] = {}

    @property
    def answers_file(self) -> str:
        return ANSWERS_FILE if self.read(OWN_ANSWERS_FILE) is None else OWN_ANSWERS_FILE

    def copy(self) -> "Draft":
        """A draft in which further changes can be tried without affecting this one."""
        twin = Draft(self.files)
        twin.originals = self.originals
        twin.changes, twin.changed_as = dict(self.changes), dict(self.changed_as)
        twin.conflicts, twin.notes = list(self.conflicts), list(self.notes)
        twin.proof, twin.upgrade = self.proof, self.upgrade
        return twin

    def original(self, path: str) -> bytes | None:
        if path not in self.originals:
            self.originals[path] = self.files.read(path)
        return self.originals[path]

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
        if data is None:
            executable = self.files.is_executable(path)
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

    def keep_copy(self, path: str, what_happened: str = CONFLICTS_SETTLED) -> None:
        """Save the owner's version of a file that is about to lose text of theirs, and note where it is."""
        if self.files.is_commit:
            self.notes.append(Note(path, f"{what_happened}; your version is in git's history"))
            return
        data = self.original(path) or b""
        copy = f"{KEPT_FOLDER}/{path.lstrip('.')}.{digest(data)[:8]}"
        self.write(copy, data)
        self.notes.append(Note(path, f"{what_happened}; your version is kept as {copy}"))
