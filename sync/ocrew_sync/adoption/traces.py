"""Find out what the crew put in a project, even if the files that say so were deleted by hand."""

from pathlib import Path

from ocrew_sync.adoption.before_crew import last_commit
from ocrew_sync.core.git import git_bytes
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, parse_baseline, record_of
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.edits import START
from ocrew_sync.planning.guest.ignoring import GITIGNORE
from ocrew_sync.planning.guest.record import ADOPTION_FILE, Adoption, read_adoption
from ocrew_sync.planning.stored import read_stored
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.folder import Folder
from ocrew_sync.project.layout import CONFIG_FILES
from ocrew_sync.rendering.source import BUILTIN

TELLTALE_FILES = (BASELINE_FILE, ADOPTION_FILE, ".ocrew/settings.json", ".opencode/plugins/ocrew.js")
TELLTALE_TEXTS = dict.fromkeys(CONFIG_FILES, b"ocrew-guard-not-loaded") | {GITIGNORE: START.encode()}


def has_traces(folder: Folder) -> bool:
    if any(folder.look(path) is not None for path in TELLTALE_FILES):
        return True
    return any(text in (folder.look(path) or b"") for path, text in TELLTALE_TEXTS.items())


def recall(syncer: Syncer, folder: Folder) -> tuple[Adoption, Baseline]:
    """A record that is missing is taken from git's history."""
    root, draft = Path(folder.root), Draft(folder)
    for path in (ADOPTION_FILE, BASELINE_FILE):
        if draft.read(path) is None:
            draft.write(path, _last_committed(root, path))
    if stored := draft.read(BASELINE_FILE):
        baseline = parse_baseline(stored)
    else:
        baseline = _rendered_again(syncer, draft, root)
    return read_adoption(draft) or Adoption(), baseline


def _last_committed(root: Path, path: str) -> bytes | None:
    commit = last_commit(root, path, "AM")
    if not commit:
        return None
    return git_bytes(root, "cat-file", "blob", f"{commit}:./{path}")


def _rendered_again(syncer: Syncer, draft: Draft, root: Path) -> Baseline:
    """For a project that never had a baseline, as when stock Copier made it."""
    location, answers = BUILTIN, {}
    if draft.read(draft.answers_file) is not None:
        stored = read_stored(draft, root)
        if records := syncer.base_records(draft, stored, root):
            return Baseline(records)
        location, answers = stored.location, stored.answers
    render = syncer.template(location, None).render({}, answers, root.name)
    return Baseline({path: record_of(path, file) for path, file in render.files.items()})
