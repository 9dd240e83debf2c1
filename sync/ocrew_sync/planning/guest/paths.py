"""The files that the crew brought or changed, as a short list for an ignore file."""

from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from ocrew_sync.planning.allow_records import RECORDS_FOLDER
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.record import ADOPTION_FILE, Adoption

STATE_FILE = "WORKFLOW_STATE.md"
# Any sync may add one. A pattern stands for them all, so that the ignore files need not change each time.
ALLOW_RECORDS = f"{RECORDS_FOLDER}/*.jsonl"
# OpenCode makes these in .opencode/ when it starts.
MADE_BY_OPENCODE = (".gitignore", "bun.lock", "node_modules", "package-lock.json", "package.json")
# Owners add files of their own to these, which their tools should see.
SHARED_FOLDERS = (".forgejo", ".gitea", ".github", "workflows")


class CrewPaths(NamedTuple):
    """A folder ends in a slash. `touched` also has the owner's files that gained the crew's text."""

    added: tuple[str, ...]
    touched: tuple[str, ...]

    def under(self, prefix: str) -> "CrewPaths":
        """The same paths, as a folder above the project sees them."""
        added = tuple(prefix + path for path in self.added)
        touched = tuple(prefix + path for path in self.touched)
        return CrewPaths(added, touched)

    def ending_in(self, *suffixes: str) -> list[str]:
        """The touched files with one of these suffixes, and all touched folders."""
        return [path for path in self.touched if path.endswith(("/", *suffixes))]


def crew_files(draft: Draft, baseline: Baseline) -> list[str]:
    """The files that every clone needs."""
    files = [draft.answers_file, BASELINE_FILE, ADOPTION_FILE, ALLOW_RECORDS]
    for path, record in baseline.files.items():
        is_seeded = record.text is None and record.sha256 is None
        place = record.moved_to or path
        if not is_seeded and path != ".gitignore" and draft.read(place) is not None:
            files.append(place)
    return sorted(files)


def crew_paths(draft: Draft, baseline: Baseline, adoption: Adoption) -> CrewPaths:
    files = set(crew_files(draft, baseline))
    files.update(edit.file for edit in adoption.edits if edit.made)
    owners: set[str] = set()
    for folder in top_folders(files) - {".ocrew"}:
        owners.update(path for path in draft.files.under(folder) if not is_made_by_opencode(path))
    added = files - adoption.originals.keys()
    touched = {*files, *adoption.originals, STATE_FILE}
    return CrewPaths(_by_folder(added, owners - added), _by_folder(touched, owners - touched))


def top_folders(paths: Iterable[str]) -> set[str]:
    return {path.partition("/")[0] for path in paths if "/" in path}


def is_made_by_opencode(path: str) -> bool:
    parts = path.split("/")
    return parts[0] == ".opencode" and parts[1] in MADE_BY_OPENCODE


def _by_folder(paths: Collection[str], others: Collection[str]) -> tuple[str, ...]:
    """Name a hidden folder in place of its files, where none of the `others` is in it."""
    occupied: set[PurePosixPath] = set()
    for path in others:
        occupied.update(PurePosixPath(path).parents)
    short = set()
    for path in paths:
        for folder in reversed(PurePosixPath(path).parents[:-1]):
            if path.startswith(".") and folder not in occupied and folder.name not in SHARED_FOLDERS:
                path = f"{folder}/"
                break
        short.add(path)
    return tuple(sorted(short))
