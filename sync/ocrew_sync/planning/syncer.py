"""One project, from its answers to a finished plan: answers, render, plan, baseline."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from ocrew_sync.core.once import once_each
from ocrew_sync.house.file import House
from ocrew_sync.house.record import HouseRecord
from ocrew_sync.merging.files import merge_file
from ocrew_sync.merging.result import Merged, Note
from ocrew_sync.planning.allow_records import copy_records
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, Record, format_baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.earlier_rules import notes_on_excused
from ocrew_sync.planning.forges import answers_after_move, first_forge_answers
from ocrew_sync.planning.history import History, made_from
from ocrew_sync.planning.housing import Housing
from ocrew_sync.planning.leftovers import Leftovers
from ocrew_sync.planning.namesakes import later_renames, notes_on_renames
from ocrew_sync.planning.opened_shell import keep_denies_of_configs
from ocrew_sync.planning.planner import Planner, Policy
from ocrew_sync.planning.proof.claims import agents_left_to_owner, claim_for
from ocrew_sync.planning.proof.evaluation import Evaluator
from ocrew_sync.planning.proof.settling import Settlement
from ocrew_sync.planning.proof_records import Declined
from ocrew_sync.planning.resolution import Resolution
from ocrew_sync.planning.stored import Stored, answers_to_keep, read_stored
from ocrew_sync.planning.versions import Upgrade, versions_of
from ocrew_sync.project.discovery import ANSWERS_FILE, OWN_ANSWERS_FILE
from ocrew_sync.project.folder import Files
from ocrew_sync.rendering.answers import Given, with_answers
from ocrew_sync.rendering.files import Render
from ocrew_sync.rendering.source import BUILTIN, Source, Sources, absolute_location, lacks_commit
from ocrew_sync.rendering.template import Template


class Options(NamedTuple):
    """`answers` are those given with -d, which become the project's own."""

    answers: dict[str, Given]
    template: str | None = None
    ref: str | None = None
    allow_downgrade: bool = False
    resolution: Resolution = Resolution()
    data_file: House | None = None
    commit_message: str | None = None

    @property
    def all_answers(self) -> dict[str, Given]:
        return (self.data_file.answers if self.data_file else {}) | self.answers


class Target(NamedTuple):
    """What a project is to be brought to. Only `plan_like` sets `answers_text` and `declined`."""

    template: Template
    render: Render
    ref: str | None
    house: HouseRecord | None
    answers_text: str | None = None
    declined: tuple[Declined, ...] = ()


class Host(Protocol):
    """A repository that has files of its own when it gets a crew."""

    def renames(self, render: Render) -> list[dict[str, str]]:
        """Entries of the answer `roles` that move the crew out of the way of the owner's agents."""

    def prepare(self, draft: Draft, render: Render) -> dict[str, Record]:
        """The records of the files that the template is not to write."""

    def join(self, path: str, mine: str, theirs: str) -> Merged | None: ...

    def adapt(self, draft: Draft) -> None:
        """Change the planned files, before their denies are proved."""

    def finish(self, draft: Draft, baseline: Baseline) -> Baseline: ...


class Syncer:
    """Plans any number of projects, opening each template once."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.sources = Sources()
        self.evaluator = Evaluator()
        self.template = once_each(self.open_template)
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

    def open_template(self, location: str, ref: str | None) -> Template:
        template = Template(self.sources.open(location, ref))
        self.sources.cleanup.callback(template.engine.memory.save)
        return template

    def first_template(self) -> Template:
        """The one for a project that has no crew yet."""
        return self.template(self.location or BUILTIN, self.options.ref)

    def plan_first(
        self, files: Files, root: Path, found: dict[str, Given], host: Host | None = None
    ) -> Draft:
        """Plan a project that has no crew yet. The options' answers override those that were `found`."""
        template = self.first_template()
        draft = Draft(files)
        answers = self.housing.answers(draft, root, template, {}, HouseRecord())
        found = first_forge_answers(files, answers.given, found)
        render = template.render(answers.given, found, root.name, needs=lambda _: True)
        if host and (renames := host.renames(render)):
            draft = Draft(files)
            answers = self.housing.answers(draft, root, template, {}, HouseRecord(), renames)
            draft.notes += notes_on_renames(draft, renames)
            render = template.render(answers.given, found | answers.stored, root.name, needs=lambda _: True)
        answers_file = ANSWERS_FILE if draft.read(ANSWERS_FILE) is None else OWN_ANSWERS_FILE
        draft.write(answers_file, render.files.pop(ANSWERS_FILE).data)
        base = host.prepare(draft, render) if host else {}
        policy = Policy(self.options.resolution, host.join if host else None)
        records = Planner(draft, base, render, policy).plan()
        origin = made_from(template.source.commit, draft.text(answers_file) or "")
        baseline = Baseline(records, self.options.ref, answers.record, origin)
        if host:
            host.adapt(draft)
            baseline = baseline._replace(owners_agents=agents_left_to_owner(draft, records))
        baseline = self.prove(draft, root, render, baseline)
        if host:
            baseline = host.finish(draft, baseline)
        draft.write_last(BASELINE_FILE, format_baseline(baseline))
        return draft

    def plan(self, files: Files, root: Path) -> Draft:
        return self.plan_with(files, root, renames=[])

    def plan_with(self, files: Files, root: Path, renames: list[dict[str, str]]) -> Draft:
        draft = Draft(files)
        draft.notes += notes_on_renames(draft, renames)
        stored = read_stored(draft, root)
        ref = self.options.ref or (None if self.location else stored.ref)
        template = self.template(self.location or stored.location, ref)
        self.refuse_downgrade(stored, template.source)
        answers = self.housing.answers(draft, root, template, answers_to_keep(stored), stored.house, renames)
        last = answers_after_move(draft, stored._replace(answers=answers.stored), answers.given)
        render = template.render(answers.given, last, root.name)
        draft.notes += notes_on_excused(render)
        for text in self.remarks_on_answers(stored, render):
            draft.notes.append(Note(draft.answers_file, text))
        self.plan_toward(draft, stored, root, Target(template, render, ref, answers.record))
        if not renames and (renames := later_renames(draft, render)):
            return self.plan_with(files, root, renames)
        return draft

    def remarks_on_answers(self, stored: Stored, render: Render) -> Iterator[str]:
        for name in stored.answers:
            if name not in render.answers and not name.startswith("_"):
                yield f"the template has no answer {name}; it has no effect"
        given = self.options.all_answers
        if "stack" in given and "test_command" not in given:
            yield "test_command stays as it is; set it with -d if the stack needs another"

    def plan_like(self, files: Files, synced: Files, root: Path) -> Draft:
        """Bring another version of a project, such as HEAD, to the template and answers that `synced` has."""
        draft, wanted = Draft(files), read_stored(Draft(synced), root)
        copy_records(draft, synced)
        template = self.template(wanted.location, wanted.ref)
        render = template.render({}, wanted.answers, root.name)
        declined = wanted.baseline.declined if wanted.baseline else ()
        target = Target(template, render, wanted.ref, wanted.house, wanted.document.text, declined)
        return self.plan_toward(draft, read_stored(draft, root), root, target)

    def plan_toward(self, draft: Draft, stored: Stored, root: Path, target: Target) -> Draft:
        last = stored.baseline or Baseline({})
        baseline = last._replace(ref=target.ref, house=target.house, declined=last.declined + target.declined)
        if last.made_from is None:
            # Version 0.1.0 did not record this.
            baseline = baseline._replace(owners_agents=agents_left_to_owner(draft, last.files))
        baseline = baseline._replace(files=self.plan_files(draft, stored, root, target))
        if last.made_from is None:
            keep_denies_of_configs(draft, baseline.files)
        baseline = self.prove(draft, root, target.render, baseline)
        is_upgrade = stored.baseline is not None and last.made_from is None
        if is_upgrade or any(change.before is None for change in draft.changes.values()):
            from ocrew_sync.planning.guest.fitting import refit  # few syncs add a file

            baseline = refit(draft, baseline, is_upgrade)
        _record_sync(draft, stored, root, target, baseline)
        return draft

    def plan_files(self, draft: Draft, stored: Stored, root: Path, target: Target) -> dict[str, Record]:
        resolution, render = self.options.resolution, target.render
        if stored.baseline:
            leftovers = Leftovers(draft, root, resolution)
            base = self.history(stored, root).caught_up(draft, target.template)
            records = Planner(draft, base, render, Policy(resolution, is_by_hand=leftovers.is_by_hand)).plan()
            return leftovers.settle(stored.baseline.files, records)
        first = self.base_records(draft, stored, root)
        if first is not None:
            return Planner(draft, first, render, Policy(resolution)).plan()
        # With no base to merge from, managed files are replaced and all others are joined.
        managed = {path: Record() for path, file in render.files.items() if file.kind == "managed"}
        return Planner(draft, managed, render, Policy(resolution, self.join)).plan()

    def prove(self, draft: Draft, root: Path, render: Render, baseline: Baseline) -> Baseline:
        claim = claim_for(render, baseline)
        claim = Settlement(self.evaluator, draft, root, claim, self.options.resolution).settle()
        return baseline._replace(declined=claim.declined, placed=claim.placed)

    def refuse_downgrade(self, stored: Stored, source: Source) -> None:
        if self.options.ref or self.options.allow_downgrade or stored.commit is None:
            return
        if lacks_commit(source, stored.commit, stored.location):
            raise stored.document.error(
                f"the project has the rules of {stored.commit}, which are newer than {source.commit} or "
                "missing from its history; upgrade ocrew or pull the template, or pass --allow-downgrade",
                "_commit",
            )

    def history(self, stored: Stored, root: Path) -> History:
        locations = [stored.location, self.location] if self.location else [stored.location]
        return History(stored, root, self.template, locations)

    def base_records(self, draft: Draft, stored: Stored, root: Path) -> dict[str, Record] | None:
        """None if the project has no baseline, and the render that it came from cannot be repeated."""
        if stored.baseline:
            return stored.baseline.files
        return self.history(stored, root).first_records(draft)

    def join(self, path: str, mine: str, theirs: str) -> Merged:
        return merge_file(path, "", mine, theirs, (), self.options.resolution.side_for(path))


def _record_sync(draft: Draft, stored: Stored, root: Path, target: Target, baseline: Baseline) -> None:
    """Write the answers file and the baseline, and give the draft its versions."""
    source, commit = target.template.source, stored.commit
    origin: dict[str, str | None] = {}
    if source.location != absolute_location(stored.versions.template, root):
        origin["_src_path"] = source.location
    # A new version of the template is recorded only if it changes something.
    if origin or draft.changes or baseline != stored.baseline:
        origin["_commit"] = commit = source.commit
    answers_text = target.answers_text or with_answers(stored.document, origin | target.render.answers)
    draft.write_text(draft.answers_file, answers_text)
    if draft.changes or baseline != stored.baseline:
        baseline = baseline._replace(made_from=made_from(commit, answers_text))
    if baseline != stored.baseline:
        draft.write_last(BASELINE_FILE, format_baseline(baseline))
    after = versions_of(origin.get("_src_path") or stored.versions.template, commit, baseline.house)
    draft.upgrade = Upgrade(stored.versions, after, target.render.answers.get("commit_message", ""))
