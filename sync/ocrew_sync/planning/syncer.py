"""One project, from its answers to a finished plan: answers, render, plan, baseline."""

import os
from pathlib import Path
from typing import Literal, NamedTuple, Self

from ocrew_sync.core.errors import OcrewError, WrongCall, describe
from ocrew_sync.house.file import House
from ocrew_sync.house.record import HouseRecord
from ocrew_sync.merging.files import merge_file
from ocrew_sync.merging.result import Conflict, Merged, Note
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, Record, format_baseline, record_of
from ocrew_sync.planning.draft import Change, Draft
from ocrew_sync.planning.house import house_denies
from ocrew_sync.planning.housing import Housing
from ocrew_sync.planning.plan import Join, Planner, Resolution
from ocrew_sync.planning.stored import Stored, first_answers, read_stored
from ocrew_sync.project.discovery import ANSWERS_FILE
from ocrew_sync.project.folder import Files
from ocrew_sync.rendering.answers import Given, with_answers
from ocrew_sync.rendering.files import Render
from ocrew_sync.rendering.source import BUILTIN, Source, Sources, absolute_location, is_older
from ocrew_sync.rendering.template import Template

Status = Literal["current", "updated", "pending", "conflict", "skipped", "failed", "undone"]


class Options(NamedTuple):
    """`answers` are those given with -d, which become the project's own."""

    answers: dict[str, Given]
    template: str | None = None
    ref: str | None = None
    allow_downgrade: bool = False
    resolution: Resolution = Resolution()
    data_file: House | None = None

    @property
    def all_answers(self) -> dict[str, Given]:
        return (self.data_file.answers if self.data_file else {}) | self.answers


class Outcome(NamedTuple):
    project: str
    status: Status
    changes: tuple[Change, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[Note, ...] = ()
    error: str | None = None
    commit: str | None = None


def outcome_of(project: str, draft: Draft, written: bool) -> Outcome:
    moving: Status = "updated" if written else "pending"
    status: Status = "conflict" if draft.conflicts else moving if draft.changes else "current"
    return Outcome(project, status, tuple(draft.changes.values()), tuple(draft.conflicts), tuple(draft.notes))


class Syncer:
    """Plans any number of projects, opening each template once."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.sources = Sources()
        self.templates: dict[tuple[str, str | None], Template | OcrewError] = {}
        self.location = options.template and absolute_location(options.template, Path())
        side = options.resolution.side_for(ANSWERS_FILE)
        self.housing = Housing(
            self.sources, options.answers, options.data_file, side, options.allow_downgrade
        )

    def __enter__(self) -> Self:
        if self.location:
            self.template(self.location, self.options.ref)
        return self

    def __exit__(self, *_: object) -> None:
        self.sources.close()

    def template(self, location: str, ref: str | None) -> Template:
        if (location, ref) not in self.templates:
            try:
                self.templates[location, ref] = Template(self.sources.open(location, ref))
            except OcrewError as error:
                self.templates[location, ref] = error
        template = self.templates[location, ref]
        if isinstance(template, OcrewError):
            raise template
        return template

    def plan_first(
        self, files: Files, root: Path, found: dict[str, Given], join: Join | None = None
    ) -> Draft:
        """Plan a project that has no crew yet. `found` are answers that the caller's own outrank."""
        template = self.template(self.location or BUILTIN, self.options.ref)
        draft = Draft(files)
        answers = self.housing.answers(draft, root, template, {}, HouseRecord())
        render = template.render(answers.given, found, root.name, needs=lambda _: True)
        draft.write(ANSWERS_FILE, render.files.pop(ANSWERS_FILE).data)
        records = Planner(draft, {}, render.files, self.options.resolution, join).plan()
        draft.write_text(BASELINE_FILE, format_baseline(Baseline(records, self.options.ref, answers.record)))
        return draft

    def plan(self, files: Files, root: Path) -> Draft:
        draft = Draft(files)
        stored = read_stored(draft, root)
        ref = self.options.ref or (None if self.location else stored.ref)
        template = self.template(self.location or stored.location, ref)
        self.refuse_downgrade(stored, template.source)
        answers = self.housing.answers(draft, root, template, stored.answers, stored.house)
        render = template.render(answers.given, answers.stored, root.name)
        for name in stored.answers:
            if name not in render.answers and not name.startswith("_"):
                draft.notes.append(Note(ANSWERS_FILE, f"the template has no answer {name}; it has no effect"))
        if self.options.all_answers.keys() & {"stack", "test_command"} == {"stack"}:
            draft.notes.append(
                Note(ANSWERS_FILE, "test_command stays as it is; set it with -d if the stack needs another")
            )
        return self.plan_toward(draft, stored, root, render, template.source, ref, answers.record)

    def plan_like(self, files: Files, synced: Files, root: Path) -> Draft:
        """Bring another version of a project to the template and answers that `synced` has."""
        draft, wanted = Draft(files), read_stored(Draft(synced), root)
        template = self.template(wanted.location, wanted.ref)
        render = template.render({}, wanted.answers, root.name)
        self.plan_toward(
            draft, read_stored(draft, root), root, render, template.source, wanted.ref, wanted.house
        )
        draft.write_text(ANSWERS_FILE, wanted.document.text)
        return draft

    def plan_toward(
        self,
        draft: Draft,
        stored: Stored,
        root: Path,
        render: Render,
        source: Source,
        ref: str | None,
        house: HouseRecord | None,
    ) -> Draft:
        base, join = self.base_records(draft, stored, root), None
        if base is None:
            managed = (path for path, file in render.files.items() if file.kind == "managed")
            base, join = dict.fromkeys(managed, Record()), self.join
        planner = Planner(
            draft, base, render.files, self.options.resolution, join, house_denies(render.answers)
        )
        baseline = Baseline(planner.plan(), ref, house)

        origin: dict[str, str | None] = {}
        if source.location != absolute_location(stored.answers["_src_path"].value, root):
            origin["_src_path"] = source.location
        # A new commit or version alone is no reason to write.
        if origin or draft.changes or baseline != stored.baseline:
            origin["_commit"] = source.commit
        draft.write_text(ANSWERS_FILE, with_answers(stored.document, origin | render.answers))
        if baseline != stored.baseline:
            draft.write_text(BASELINE_FILE, format_baseline(baseline))
        return draft

    def refuse_downgrade(self, stored: Stored, source: Source) -> None:
        if self.options.ref or self.options.allow_downgrade or source.location != stored.location:
            return
        if stored.commit and is_older(source, stored.commit):
            raise stored.document.error(
                f"the project has the rules of {stored.commit}, which are newer than {source.commit}; "
                "upgrade ocrew or the template, or pass --allow-downgrade",
                "_commit",
            )

    def base_records(self, draft: Draft, stored: Stored, root: Path) -> dict[str, Record] | None:
        """Stock Copier leaves no baseline, so render what it rendered. None if that is out of reach."""
        if stored.baseline:
            return stored.baseline.files
        cause = "no commit is recorded"
        for location in filter(None, [stored.location, self.location] if stored.commit else []):
            try:
                render = self.template(location, stored.commit).render(
                    {}, first_answers(stored, root), root.name
                )
                return {path: record_of(file) for path, file in render.files.items()}
            except (OcrewError, OSError) as error:
                cause = describe(error)
        text = f"the first render cannot be repeated ({cause}), so each difference is a conflict"
        draft.notes.append(Note(BASELINE_FILE, text))
        return None

    def join(self, path: str, mine: str, theirs: str) -> Merged:
        return merge_file(path, "", mine, theirs, (), self.options.resolution.side_for(path))


def failure(project: str, error: OcrewError | OSError) -> Outcome:
    if isinstance(error, WrongCall):
        raise error
    return Outcome(project, "failed", error=describe(error).replace(os.path.realpath(project) + "/", ""))
