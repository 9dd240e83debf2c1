"""Take back the last sync or the adoption, keeping what people have edited since."""

from collections.abc import Callable

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.merging.files import merge_file
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.draft import Change, Draft
from ocrew_sync.planning.outcome import Outcome, outcome_of
from ocrew_sync.project.discovery import ANSWERS_FILES
from ocrew_sync.project.folder import Folder
from ocrew_sync.writing.apply import apply_undo
from ocrew_sync.writing.journal import last_changes


def undo(
    project: str, folder: Folder, dry_run: bool, before_crew_goes: Callable[[], object] | None = None
) -> Outcome:
    """Undo the last sync. To undo an adoption, pass `before_crew_goes`, which removes the git hooks."""
    changes = last_changes(folder)
    was_adoption = any(change.path in ANSWERS_FILES and change.before is None for change in changes)
    if before_crew_goes and not was_adoption:
        raise OcrewError(
            "the adoption is not the last change that ocrew made here; revert it with git", project
        )
    if not changes or (was_adoption and not before_crew_goes):
        return Outcome(project, "skipped", error="there is no sync to undo")
    draft = Draft(folder)
    for change in changes:
        _take_back(draft, change)
    outcome = outcome_of(project, draft, written=False)
    if dry_run:
        return outcome
    if before_crew_goes:
        before_crew_goes()
    apply_undo(folder, outcome.changes)
    return outcome._replace(status="undone")


def _take_back(draft: Draft, change: Change) -> None:
    now = draft.read(change.path)
    if now in (change.after, change.before):
        draft.write(change.path, change.before, change.reversed().executable)
    elif now is None or change.before is None or change.after is None:
        draft.notes.append(Note(change.path, "changed since, so it stays as it is"))
    else:
        merged = merge_file(change.path, decode(change.after), decode(now), decode(change.before))
        if merged.conflicts:
            cause = "this was edited after the sync, and undoing would lose that edit"
            raise OcrewError(cause, change.path, merged.conflicts[0].line)
        draft.write_text(change.path, merged.text)
