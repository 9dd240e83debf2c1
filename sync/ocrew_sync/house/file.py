"""Read a house file, with the texts that its `from` keys name."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.rendering.answers import Given, answers_in, canonical
from ocrew_sync.rendering.files import walk
from ocrew_sync.rendering.questions import MAX_ANSWER_CHARACTERS


class House(NamedTuple):
    """`digest` stands for what the file says, whatever its comments and layout."""

    path: Path
    answers: dict[str, Given]
    digest: str
    commit: str | None = None


def read_house(path: Path, by_caller: bool, shown: str | None = None) -> House:
    return parse_house(read_text(path), path, by_caller, shown)


def parse_house(text: str, path: Path, by_caller: bool, shown: str | None = None) -> House:
    written = answers_in(parse_yaml(text, shown or str(path)), by_caller)
    # An answers file can serve as a house file; its template and version are not answers.
    answers = {name: given for name, given in written.items() if not name.startswith("_")}
    if "house_files" in answers and isinstance(answers["house_files"].value, list):
        answers["house_files"] = _with_texts(answers["house_files"], path.parent)
    content = canonical({name: given.value for name, given in answers.items()})
    return House(path.resolve(), answers, hashlib.sha256(content.encode()).hexdigest()[:12])


def read_files(source: Path, path: str, within: Path) -> list[dict[str, Any]]:
    """Entries of `house_files` for a file, or for each file under a folder, to be written at `path`."""
    if not source.is_dir():
        return [_read_file(source, path, within)]
    _refuse_outside(source, within)
    entries, size = [], 0
    for inner, found in walk(source):
        if found.name == ".DS_Store":
            continue
        entries.append(_read_file(Path(found.path), f"{path.rstrip('/')}/{inner}", within))
        size += len(entries[-1]["text"])
        if size > MAX_ANSWER_CHARACTERS:
            raise OcrewError(f"longer than the limit of {MAX_ANSWER_CHARACTERS:,} characters", source)
    return entries


def _with_texts(files: Given, folder: Path) -> Given:
    entries: list[Any] = []
    parts: list[tuple[Given, int]] = []
    size = 0
    for index, entry in enumerate(files.value):
        try:
            expanded = _expanded(entry, folder)
        except OcrewError as error:
            raise files.error("house_files", f"entry {index + 1}: {error}") from None
        except OSError as error:
            cause = f"entry {index + 1}: {entry['from']}: {error.strerror}"
            raise files.error("house_files", cause) from None
        entries += expanded
        parts += [(files, index)] * len(expanded)
        size += len(repr(expanded))
        if size > MAX_ANSWER_CHARACTERS:
            raise files.error("house_files", f"longer than the limit of {MAX_ANSWER_CHARACTERS:,} characters")
    return files._replace(value=entries, parts=tuple(parts))


def _expanded(entry: Any, folder: Path) -> list[Any]:
    if not isinstance(entry, dict) or "from" not in entry:
        return [entry]
    source, path = entry["from"], entry.get("path")
    if "text" in entry or not (isinstance(source, str) and source.isprintable() and isinstance(path, str)):
        raise OcrewError("give a path, and either text or the name of a file as `from`")
    others = {key: value for key, value in entry.items() if key not in ("from", "path")}
    return [file | others for file in read_files(folder / source, path, folder)]


def _read_file(source: Path, path: str, within: Path) -> dict[str, Any]:
    _refuse_outside(source, within)
    text = read_text(source)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise OcrewError("a house file carries only UTF-8 text", source) from None
    entry: dict[str, Any] = {"path": path, "text": text}
    if source.stat().st_mode & 0o100:
        entry["executable"] = True
    return entry


def _refuse_outside(source: Path, folder: Path) -> None:
    """These texts get committed to every project, so they may come only from the house file's folder."""
    real, top = Path(os.path.realpath(source)), Path(os.path.realpath(folder))
    if not real.is_relative_to(top) or ".git" in real.relative_to(top).parts:
        raise OcrewError(f"this lies outside {folder}, or inside .git", source)
