"""The baseline: the last render, committed with the project. Whatever differs from it is a hand edit."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.formatting import shape_of
from ocrew_sync.documents.nodes import KeyPath
from ocrew_sync.house.record import HouseRecord, format_house, house_from
from ocrew_sync.planning.proof_records import Declined, Placed
from ocrew_sync.project.folder import UNSAFE_PATH
from ocrew_sync.project.layout import agent_name
from ocrew_sync.rendering.files import Rendered

BASELINE_FILE = ".ocrew/baseline.json"
LOCAL_DECLINED_FILE = ".ocrew/local/declined.json"
FORMAT = 1
DECLINED_FORMAT = 1
REMEDY = "restore it from git, or delete it and sync again"
MALFORMED = (KeyError, TypeError, AttributeError, ValueError, RecursionError)


class Record(NamedTuple):
    """A merged file has its text, a managed file its digest, a seeded file neither. See docs/formats.md."""

    text: str | None = None
    sha256: str | None = None
    moved_to: str | None = None
    unsettled: tuple[KeyPath, ...] = ()
    is_owners: bool = False
    is_deleted: bool = False
    shape: str | None = None
    own_allows: tuple[KeyPath, ...] = ()
    merge_base: str | None = None
    is_executable: bool = False


class MadeFrom(NamedTuple):
    """The template's commit and a digest of the answers file, as the last sync left them."""

    commit: str | None
    answers: str


class Baseline(NamedTuple):
    files: dict[str, Record]
    ref: str | None = None
    house: HouseRecord | None = None
    made_from: MadeFrom | None = None
    declined: tuple[Declined, ...] = ()
    placed: tuple[Placed, ...] = ()
    owners_agents: tuple[str, ...] = ()


@lru_cache(maxsize=256)
def record_of(path: str, file: Rendered) -> Record:
    if file.kind == "merged":
        return Record(text=file.text, is_executable=file.executable)
    if file.kind == "managed":
        return Record(sha256=file.digest, shape=shape_of(path, file.data))
    return Record()


def parse_baseline(data: bytes) -> Baseline:
    try:
        stored = json.loads(decode(data))
        if stored["format"] > FORMAT:
            raise OcrewError("a newer ocrew wrote this; upgrade ocrew", BASELINE_FILE)
        baseline = _baseline(stored)
    except json.JSONDecodeError as error:
        cause = f"the baseline is damaged ({error.msg}); {REMEDY}"
        raise OcrewError(cause, BASELINE_FILE, error.lineno) from None
    except MALFORMED:
        raise OcrewError(f"this is not a baseline; {REMEDY}", BASELINE_FILE, 1) from None
    paths = list(baseline.files)
    paths += [record.moved_to for record in baseline.files.values() if record.moved_to]
    paths += [placed.file for placed in baseline.placed]
    for path in paths:
        if UNSAFE_PATH.search(path):
            raise OcrewError(f"{path!r} is outside the project's own files; {REMEDY}", BASELINE_FILE)
    return baseline


def _baseline(stored: dict[str, Any]) -> Baseline:
    made_from = None
    if origin := stored.get("made_from"):
        made_from = MadeFrom(_text(origin["commit"]), str(origin["answers"]))
    declined = [_declined(fields) for fields in stored.get("declined", ())]
    files = {}
    for path, fields in stored["files"].items():
        files[path] = _record(fields)
        # Version 0.1.0 kept declined house denies with their file.
        for _, tool, pattern in _key_paths(fields.get("declined")):
            agent = agent_name(fields.get("moved_to") or path) or ""
            declined.append(Declined(agent, tool, pattern, "house", tool, pattern))
    return Baseline(
        files=files,
        ref=_text(stored.get("ref")),
        house=house_from(stored.get("house")),
        made_from=made_from,
        declined=tuple(sorted(declined)),
        placed=tuple(_placed(fields) for fields in stored.get("placed", ())),
        owners_agents=tuple(map(str, stored.get("owners_agents", ()))),
    )


def _record(fields: dict[str, Any]) -> Record:
    return Record(
        text=_joined(fields.get("lines")),
        sha256=_text(fields.get("sha256")),
        moved_to=_text(fields.get("moved_to")),
        unsettled=_key_paths(fields.get("unsettled")),
        is_owners="is_owners" in fields,
        is_deleted="is_deleted" in fields,
        shape=_text(fields.get("shape")),
        own_allows=_key_paths(fields.get("own_allows")),
        merge_base=_joined(fields.get("merge_base")),
        is_executable="is_executable" in fields,
    )


def _declined(fields: dict[str, Any]) -> Declined:
    texts: dict[str, Any] = {name: str(fields[name]) for name in Declined._fields}
    return Declined(**texts)


def _placed(fields: dict[str, Any]) -> Placed:
    texts: dict[str, Any] = {name: str(fields[name]) for name in Placed._fields}
    return Placed(**texts)._replace(at=tuple(map(str, fields["at"])))


def _text(value: Any) -> str | None:
    if not isinstance(value, str | None):
        raise TypeError
    return value


def _joined(lines: Any) -> str | None:
    return None if lines is None else "\n".join(lines)


def _key_paths(stored: Any) -> tuple[KeyPath, ...]:
    if not stored:
        return ()
    return tuple(tuple(map(str, path)) for path in stored)


def format_baseline(baseline: Baseline) -> str:
    """One line of a file is one line here, so that git diffs and merges the baseline well."""
    fields = [
        f'"format": {FORMAT}, "ref": {json.dumps(baseline.ref)}',
        f'"house": {format_house(baseline.house)}',
    ]
    if baseline.made_from:
        fields.append(f'"made_from": {json.dumps(baseline.made_from._asdict())}')
    if baseline.owners_agents:
        fields.append(f'"owners_agents": {json.dumps(baseline.owners_agents)}')
    if baseline.declined:
        fields.append(f'"declined": {_format_rows(baseline.declined)}')
    if baseline.placed:
        fields.append(f'"placed": {_format_rows(baseline.placed)}')
    files = ",\n".join(_format_record(path, baseline.files[path]) for path in sorted(baseline.files))
    head = ",\n".join(fields)
    return f'{{{head},\n"files": {{\n{files}\n}}}}\n'


def _format_rows(rows: Iterable[Declined | Placed]) -> str:
    return "[\n" + ",\n".join(f"  {json.dumps(row._asdict())}" for row in rows) + "\n]"


@lru_cache(maxsize=256)
def _format_record(path: str, record: Record) -> str:
    fields = []
    for name, value in record._asdict().items():
        if value and name not in ("text", "merge_base"):
            fields.append(f'"{name}": {json.dumps(value)}')
    for name, text in (("merge_base", record.merge_base), ("lines", record.text)):
        if text is not None:
            lines = json.dumps(text.split("\n"), separators=(",\n  ", ":"))
            fields.append(f'"{name}": [\n  {lines.removeprefix("[")}')
    return f"{json.dumps(path)}: {{{', '.join(fields)}}}"


def parse_declined(text: str) -> tuple[Declined, ...]:
    try:
        stored = json.loads(text)
        if isinstance(stored, list):  # the first files had no version, and were only the list
            stored = {"format": DECLINED_FORMAT, "declined": stored}
        if stored["format"] > DECLINED_FORMAT:
            raise OcrewError("a newer ocrew wrote this; upgrade ocrew", LOCAL_DECLINED_FILE)
        return tuple(_declined(fields) for fields in stored["declined"])
    except MALFORMED:
        raise OcrewError("this list is damaged; delete it and sync again", LOCAL_DECLINED_FILE, 1) from None


def format_declined(declined: Iterable[Declined]) -> str:
    return f'{{"format": {DECLINED_FORMAT}, "declined": {_format_rows(sorted(declined))}}}\n'
