"""Find the render that a project's files really came from, whatever happened since the last sync."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ocrew_sync.core.errors import OcrewError, describe
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.baseline import BASELINE_FILE, MadeFrom, Record, record_of
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.first_render import first_render
from ocrew_sync.planning.planner import Planner, Policy, Update
from ocrew_sync.planning.stored import Stored
from ocrew_sync.rendering.answers import Given
from ocrew_sync.rendering.files import Render, digest
from ocrew_sync.rendering.template import Template

OpenTemplate = Callable[[str, str | None], Template]


def made_from(commit: str | None, answers_text: str) -> MadeFrom:
    return MadeFrom(commit, digest(answers_text.encode(errors="replace"))[:16])


class History:
    """`locations` are the places that may have the commit which the project's answers name."""

    def __init__(self, stored: Stored, root: Path, open_template: OpenTemplate, locations: Sequence[str]):
        self.stored, self.root = stored, root
        self.open_template, self.locations = open_template, locations

    def render_again(self, answers: dict[str, Given]) -> Render:
        error = OcrewError("no commit is recorded")
        if not self.stored.commit:
            raise error
        for location in self.locations:
            try:
                return self.open_template(location, self.stored.commit).render({}, answers, self.root.name)
            except (OcrewError, OSError) as failure:
                error = OcrewError(describe(failure))
        raise error

    def first_records(self, draft: Draft) -> dict[str, Record] | None:
        """Stock Copier leaves no baseline, so render what it rendered. None if that is out of reach."""
        try:
            render = first_render(draft, self.stored, self.root, self.render_again)
        except OcrewError as error:
            text = f"the first render cannot be repeated ({error}), so each difference is a conflict"
            draft.notes.append(Note(BASELINE_FILE, text))
            return None
        return {path: record_of(path, file) for path, file in render.files.items()}

    def caught_up(self, draft: Draft, template: Template) -> dict[str, Record]:
        """The baseline's records, brought up to what the answers file says.

        Stock `copier update` changes the files and the answers, and leaves the baseline behind; so can a git
        merge. Merging that step into files that have it changes nothing, and moves their base forward.
        """
        stored, baseline = self.stored, self.stored.baseline
        assert baseline is not None
        if baseline.made_from == made_from(stored.commit, stored.document.text):
            return baseline.files
        try:
            if template.source.commit == stored.commit and template.source.location == stored.location:
                render = template.render({}, stored.answers, self.root.name)
            else:
                render = self.render_again(stored.answers)
        except OcrewError:
            return baseline.files
        is_same_commit = baseline.made_from is not None and baseline.made_from.commit == stored.commit

        def is_by_hand(update: Update) -> bool:
            """A file that has the whole update, down to its comments, got it from Copier."""
            return is_same_commit and update.merged != update.mine

        conflicts = list(draft.conflicts)
        records = Planner(draft, baseline.files, render, Policy(is_by_hand=is_by_hand)).plan()
        # A conflict holds its base back, so the merge that follows finds it again if it still matters.
        draft.conflicts = conflicts
        return records
