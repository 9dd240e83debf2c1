"""The first plan for an existing repository: nothing of the owner's is replaced."""

from collections.abc import Mapping
from pathlib import Path

from ocrew_guard.core.records import EMPTY
from ocrew_sync.adoption import joining
from ocrew_sync.adoption.access import Setups, keep_access
from ocrew_sync.adoption.denies import carry_denies
from ocrew_sync.adoption.detect import detect_answers
from ocrew_sync.adoption.forge_guess import guess_forge
from ocrew_sync.adoption.originals import record_originals
from ocrew_sync.adoption.stripping import GUIDE
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.merging.documents import as_map
from ocrew_sync.merging.result import Merged, Note
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, Record, parse_baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest import ignoring
from ocrew_sync.planning.guest.fitting import Fitting
from ocrew_sync.planning.guest.ignoring import GITIGNORE
from ocrew_sync.planning.guest.paths import STATE_FILE, crew_files
from ocrew_sync.planning.guest.readme import README
from ocrew_sync.planning.guest.record import Adoption, Original, read_adoption, write_adoption
from ocrew_sync.planning.namesakes import give_way
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import Files
from ocrew_sync.project.layout import CONFIG_FILE, CONFIG_FILES
from ocrew_sync.rendering.answers import Given
from ocrew_sync.rendering.files import Render

# The crew does without these if the owner has a file of the same name.
DISPENSABLE = (
    ".opencode/.gitattributes",
    ".opencode/.npmrc",
    ".opencode/biome.jsonc",
    ".opencode/node_modules/.gitignore",
)


def is_adopted(files: Files) -> bool:
    draft = Draft(files)
    has_crew = draft.read(BASELINE_FILE) is not None or bool(files.under(".ocrew/guard"))
    return has_crew and draft.read(draft.answers_file) is not None


def plan_adoption(syncer: Syncer, files: Files, root: Path, known: Mapping[str, Given] = EMPTY) -> Draft:
    """`root` is a folder that has the same files. `known` has the forge's answers, if the caller is sure."""
    if is_adopted(files):
        return _fit_again(syncer.plan(files, root))
    found = detect_answers(root, syncer.first_template())
    if repository_top(root) not in (None, root):
        found["subfolder"] = Given(True)
    if known:
        return syncer.plan_first(files, root, found | dict(known), Repository(files, root))

    guess = guess_forge(root)
    draft = syncer.plan_first(files, root, found | guess.answers(), Repository(files, root))
    was_chosen = syncer.options.all_answers.keys() & {"forge", "forge_url"}
    if guess.reason and not was_chosen and draft.value(draft.answers_file).get("forge") == guess.forge:
        doubt = f"forge is {guess.forge}, because {guess.reason}; -d forge=NAME takes forgejo, github or none"
        draft.notes.append(Note(draft.answers_file, doubt))
    return draft


def _fit_again(draft: Draft) -> Draft:
    """The repository may have taken up a tool since it got its crew."""
    before = read_adoption(draft) or Adoption()
    baseline = parse_baseline(draft.read(BASELINE_FILE) or b"")
    trial = draft.copy()
    fitted = Fitting(trial, before).fit(baseline)
    if {edit.file for edit in fitted.edits} <= {edit.file for edit in before.edits}:
        return draft
    write_adoption(trial, fitted)
    trial.write_last(BASELINE_FILE, trial.text(BASELINE_FILE) or "")
    return trial


class Repository:
    """The owner's repository, as the `Host` that shapes the crew's first plan."""

    def __init__(self, files: Files, root: Path) -> None:
        self.files, self.root = files, root
        # A pull request is for everybody, so one person's own configuration must not shape it.
        self.setups = Setups(root, personal=not files.is_commit)
        self.before = self.setups.after(Draft(files))
        self.templates_gitignore = ""

    def renames(self, render: Render) -> list[dict[str, str]]:
        taken: set[str | None] = set()
        for setup in self.before.values():
            taken.update(one.name for one in setup.definitions if one.source.own)
            taken.update(source.name for source in setup.sources.files if source.own)
        return give_way(list(filter(None, taken)), taken, render)

    def prepare(self, draft: Draft, render: Render) -> dict[str, Record]:
        records = {README: Record()}
        for path in DISPENSABLE:
            if self.files.look(path) is not None:
                records[path] = Record(is_owners=True)
        if GITIGNORE in render.files:
            self.templates_gitignore = render.files.pop(GITIGNORE).text
        self.avoid_private_config(draft)
        return records

    def avoid_private_config(self, draft: Draft) -> None:
        """If git ignores opencode.json, it is each person's own, and the crew's keys go in opencode.jsonc."""
        other = "opencode.jsonc"
        private = ignoring.ignored(draft, [CONFIG_FILE, other])
        if CONFIG_FILE in private and other not in private and draft.read(other) is None:
            draft.write_text(other, "{\n}\n")

    def join(self, path: str, mine: str, theirs: str) -> Merged | None:
        if path in CONFIG_FILES and self.files.read(path) is None:
            return Merged(theirs, theirs)
        return joining.join(path, mine, theirs)

    def adapt(self, draft: Draft) -> None:
        """Keep the owner's agents, instructions and denies working as they did."""
        config = draft.configs()[0]
        value = as_map(config)
        has_agents = any(source.own for source in self.before[1].sources.files)
        if has_agents and draft.original(config.file) is None:
            value = joining.without_owners_part(value)
        if draft.original(GUIDE) is None and self.files.look("CLAUDE.md"):
            # OpenCode reads CLAUDE.md only while there is no AGENTS.md.
            instructions = dict.fromkeys([*value.get("instructions", ()), "CLAUDE.md"])
            value = {**value, "instructions": list(instructions)}
        draft.write_value(config, value)
        if has_agents:
            keep_access(self.setups, draft, self.before, config.file)
            projects_own = []
            for rule in self.before[1].shared_rules:
                if rule.file and Path(rule.file).is_relative_to(self.root):
                    projects_own.append(rule)
            carry_denies(draft, projects_own)

    def finish(self, draft: Draft, baseline: Baseline) -> Baseline:
        if self.files.is_commit:
            # The state file belongs to a clone, so a pull request must not add it.
            draft.write(STATE_FILE, draft.original(STATE_FILE))
        adoption = record_originals(draft, baseline)
        if as_block(as_map(draft.configs()[0]).get("permission")).get("*") != "deny":
            adoption = adoption._replace(keeps_open_default=True)
        if draft.original(STATE_FILE) is not None:
            adoption = adoption._replace(originals={**adoption.originals, STATE_FILE: Original()})
        if b"\0" in (self.files.look(GITIGNORE) or b""):
            raise OcrewError("the file is not UTF-8 text", GITIGNORE, 1)
        fitting = Fitting(draft, adoption)
        fitting.apply(ignoring.defaults_first(draft, self.templates_gitignore))
        write_adoption(draft, fitting.fit(baseline))
        joined = adoption.originals.keys() & crew_files(draft, baseline)
        if joined:
            for path in sorted(joined & ignoring.ignored(draft, joined)):
                draft.notes.append(Note(path, "git ignores this, so other clones and CI will not have it"))
        # Recorded as the owner's, .gitignore gets no later change of the template's ignore rules.
        return baseline._replace(files=baseline.files | {GITIGNORE: Record(is_owners=True)})
