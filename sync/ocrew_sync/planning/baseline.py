"""The last render, committed with the project: what hand edits are told apart from."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.documents.nodes import Path
from ocrew_sync.house.record import HouseRecord, format_house, house_from
from ocrew_sync.project.folder import UNSAFE_PATH
from ocrew_sync.rendering.files import Rendered

BASELINE_FILE = ".ocrew/baseline.json"
FORMAT = 1
REMEDY = "restore it from git, or delete it and sync again"


class Record(NamedTuple):
    """A merged file has its text, a managed file its digest, a seeded file neither."""

    text: str | None = None
    sha256: str | None = None
    moved_to: str | None = None
    unsettled: tuple[Path, ...] = ()
    is_owners: bool = False
    declined: tuple[Path, ...] = ()


class Baseline(NamedTuple):
    files: dict[str, Record]
    ref: str | None = None
    house: HouseRecord | None = None


@lru_cache(maxsize=256)
def record_of(file: Rendered) -> Record:
    if file.kind == "merged":
        return Record(text=file.text)
    return Record(sha256=file.digest if file.kind == "managed" else None)


def parse_baseline(data: bytes) -> Baseline:
    try:
        stored = json.loads(decode(data))
        if stored["format"] > FORMAT:
            raise OcrewError("a newer ocrew wrote this; upgrade ocrew", BASELINE_FILE)
        files = {path: _record(fields) for path, fields in stored["files"].items()}
        for path in [*files, *(record.moved_to for record in files.values() if record.moved_to)]:
            if UNSAFE_PATH.search(path):
                raise OcrewError(f"{path!r} is outside the project's own files; {REMEDY}", BASELINE_FILE)
        return Baseline(files, _text(stored.get("ref")), house_from(stored.get("house")))
    except json.JSONDecodeError as error:
        raise OcrewError(
            f"the baseline is damaged ({error.msg}); {REMEDY}", BASELINE_FILE, error.lineno
        ) from None
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        raise OcrewError(f"this is not a baseline; {REMEDY}", BASELINE_FILE, 1) from None


def _text(value: Any) -> str | None:
    if not isinstance(value, str | None):
        raise TypeError
    return value


def _record(fields: dict[str, Any]) -> Record:
    return Record(
        "\n".join(fields["lines"]) if "lines" in fields else None,
        _text(fields.get("sha256")),
        _text(fields.get("moved_to")),
        _key_paths(fields.get("unsettled")),
        "is_owners" in fields,
        _key_paths(fields.get("declined")),
    )


def _key_paths(stored: Any) -> tuple[Path, ...]:
    return tuple(tuple(map(str, path)) for path in stored) if stored else ()


def format_baseline(baseline: Baseline) -> str:
    """One line of a file is one line here, so that git diffs and merges the baseline well."""
    files = ",\n".join(_format_record(path, baseline.files[path]) for path in sorted(baseline.files))
    head = f'"format": {FORMAT}, "ref": {json.dumps(baseline.ref)}, "house": {format_house(baseline.house)}'
    return f'{{{head}, "files": {{\n{files}\n}}}}\n'


@lru_cache(maxsize=256)
def _format_record(path: str, record: Record) -> str:
    fields = [
        f'"{name}": {json.dumps(value)}'
        for name, value in record._asdict().items()
        if value and name != "text"
    ]
    if record.text is not None:
        lines = json.dumps(record.text.split("\n"), separators=(",\n  ", ":"))
        fields.append(f'"lines": [\n  {lines[1:]}')
    return f"{json.dumps(path)}: {{{', '.join(fields)}}}"
