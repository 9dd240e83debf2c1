"""Where a project's files differ from what the template gave them."""

from contextlib import suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.planning.baseline import BASELINE_FILE, parse_baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.planner import is_untouched


def hand_edited_files(draft: Draft) -> tuple[str, ...]:
    """The template's files that still hold an edit, or stay deleted, once the draft is written."""
    stored = draft.read(BASELINE_FILE)
    if stored is None:
        return ()
    edited = []
    for path, record in parse_baseline(stored).files.items():
        if record.text is None:
            continue
        place = record.moved_to or path
        with suppress(OcrewError):
            data = draft.read(place)
            if data is not None and is_untouched(place, data, record):
                continue
        edited.append(place)
    return tuple(edited)
