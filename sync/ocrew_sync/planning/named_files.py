"""Whether the files that a person names with --file exist. A misspelt one would settle nothing."""

from collections.abc import Iterable
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError, WrongCall
from ocrew_sync.planning.baseline import BASELINE_FILE, parse_baseline
from ocrew_sync.planning.resolution import is_name_for
from ocrew_sync.project.discovery import ANSWERS_FILES
from ocrew_sync.project.folder import Files
from ocrew_sync.project.layout import CONFIG_FILES


def names_not_in(files: Files, names: Iterable[str]) -> list[str]:
    """Those of the names that mean no file of this project."""
    paths = [*ANSWERS_FILES, *CONFIG_FILES]
    with suppress(OcrewError, OSError):
        paths += parse_baseline(files.read(BASELINE_FILE) or b"").files
    with suppress(OcrewError):
        paths += files.under(".opencode")
    unknown = []
    for name in names:
        if not any(is_name_for(name, path) for path in paths) and not _exists(files, name):
            unknown.append(name)
    return unknown


def _exists(files: Files, path: str) -> bool:
    with suppress(OcrewError, OSError):
        return files.look(path) is not None
    return False


def unknown_file_error(name: str) -> WrongCall:
    return WrongCall(f"--file {name} names no file of a project; give it as a conflict shows it")
