"""The files that the crew brought or changed, as a short list for an ignore file."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.record import ADOPTION_FILE, Adoption

STATE_FILE = "WORKFLOW_STATE.md"
# OpenCode makes these in .opencode/ when it starts.
MADE_BY_OPENCODE = (".gitignore", "bun.lock", "node_modules", "package-lock.json", "package.json")
# Owners add files of their own to these, which their tools should see.
SHARED_FOLDERS = (".forgejo", ".gitea", ".github", "workflows")


class CrewPaths(NamedTuple):
    """A folder ends in a slash. `touched` also has the owner's files that gained the crew's text."""

    added: tuple[str, ...]
    touched: tuple[str, ...]

    def ending_in(self, *suffixes: str) -> list[str]:
        return [path for path in self.touched if path.endswith(("/", *suffixes))]


def crew_files(draft: Draft, baseline: Baseline) -> list[str]:
    """The files that every clone needs."""
    files = [draft.answers_file, BASELINE_FILE, ADOPTION_FILE]
    for path, record in baseline.files.items():
        is_seeded = record.text is None and record.sha256 is None
        place = record.moved_to or path
        if not is_seeded and path != ".gitignore" and draft.read(place) is not None:
            files.append(place)
    return sorted(files)


def crew_paths(draft: Draft, baseline: Baseline, adoption: Adoption) -> CrewPaths:
    files = {*crew_files(draft, baseline), *(edit.file for edit in adoption.edits if edit.made)}
    owners: set[str] = set()
    for top in {path.partition("/")[0] for path in files if "/" in path} - {".ocrew"}:
        owners.update(path for path in draft.files.under(top) if not is_made_by_opencode(path))
    added = files - adoption.originals.keys()
    touched = {*files, *adoption.originals, STATE_FILE}
    return CrewPaths(_by_folder(added, owners - added), _by_folder(touched, owners - touched))


def is_made_by_opencode(path: str) -> bool:
    parts = path.split("/")
    return parts[0] == ".opencode" and parts[1] in MADE_BY_OPENCODE


def _by_folder(paths: Collection[str], others: Collection[str]) -> tuple[str, ...]:
    """Name a hidden folder in place of its files, where none of the `others` is in it."""
    occupied = {folder for path in others for folder in PurePosixPath(path).parents}
    short = set()
    for path in paths:
        for folder in reversed(PurePosixPath(path).parents[:-1]):
            if path.startswith(".") and folder not in occupied and folder.name not in SHARED_FOLDERS:
                path = f"{folder}/"
                break
        short.add(path)
    return tuple(sorted(short))
