"""The first plan for an existing repository: nothing of the owner's is replaced."""

from collections.abc import Mapping
from pathlib import Path

from ocrew_guard.core.records import EMPTY
from ocrew_sync.adoption import joining
from ocrew_sync.adoption.access import Setups, keep_access
from ocrew_sync.adoption.denies import carry_denies
from ocrew_sync.adoption.detect import detect_answers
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
    """`root` is a folder that has the same files. `known` are answers that it cannot give by itself."""
    if is_adopted(files):
        return _fit_again(syncer.plan(files, root))
    found = detect_answers(root, syncer.first_template()) | dict(known)
    if repository_top(root) not in (None, root):
        found["subfolder"] = Given(True)
    return syncer.plan_first(files, root, found, Repository(files, root))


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
    """The host of the crew's first plan."""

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
        return give_way([name for name in taken if name], taken, render)

    def prepare(self, draft: Draft, render: Render) -> dict[str, Record]:
        records = {README: Record()}
        for path in DISPENSABLE:
            if self.files.look(path) is not None:
                records[path] = Record(is_owners=True)
        if GITIGNORE in render.files:
            self.templates_gitignore = render.files.pop(GITIGNORE).text
        self.step_around_private_config(draft)
        return records

    def step_around_private_config(self, draft: Draft) -> None:
        """A configuration that git ignores is each person's own, and a pull would overwrite it unasked."""
        private = ignoring.ignored(draft, CONFIG_FILES)
        if CONFIG_FILE in private and CONFIG_FILES[0] not in private and draft.read(CONFIG_FILES[0]) is None:
            draft.write_text(CONFIG_FILES[0], "{\n}\n")

    def join(self, path: str, mine: str, theirs: str) -> Merged | None:
        if path in CONFIG_FILES and self.files.read(path) is None:
            return Merged(theirs, theirs)
        return joining.join(path, mine, theirs)

    def adapt(self, draft: Draft) -> None:
        """Leave the owner's agents as they were, and say what the crew changes for the repository."""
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
            shared = self.before[1].shared_rules
            carry_denies(draft, [rule for rule in shared if Path(rule.file or "/").is_relative_to(self.root)])
        if draft.read(".forgejo/workflows/crew.yml") and not self.files.under(".forgejo/workflows"):
            for workflows in filter(self.files.under, (".gitea/workflows", ".github/workflows")):
                cause = "Forgejo stops running these now that .forgejo/workflows exists; move them there"
                draft.notes.append(Note(workflows, cause))

    def finish(self, draft: Draft, baseline: Baseline) -> Baseline:
        if self.files.is_commit:
            draft.write(STATE_FILE, draft.original(STATE_FILE))
        adoption = record_originals(draft, baseline)
        if as_block(as_map(draft.configs()[0]).get("permission")).get("*") != "deny":
            adoption = adoption._replace(keeps_open_default=True)
        if draft.original(STATE_FILE) is not None:
            adoption = adoption._replace(originals={**adoption.originals, STATE_FILE: Original()})
        if b"\0" in (self.files.look(GITIGNORE) or b""):
            raise OcrewError("the file is not UTF-8 text", GITIGNORE, 1)
        fitting = Fitting(draft, adoption)
        fitting.grant(ignoring.defaults_first(draft, self.templates_gitignore))
        write_adoption(draft, fitting.fit(baseline))
        top = repository_top(self.root)
        if top and top != self.root and (top / ".pre-commit-config.yaml").exists():
            cause = (
                "add this folder to `exclude` in the .pre-commit-config.yaml above, as it has a large file"
            )
            draft.notes.append(Note(".ocrew", cause))
        shared = adoption.originals.keys() & crew_files(draft, baseline)
        for path in sorted(shared & ignoring.ignored(draft, shared) if shared else ()):
            draft.notes.append(Note(path, "git ignores this, so other clones and CI will not have it"))
        # The owner's from the start: no later change of the template's ignore rules applies here.
        return baseline._replace(files=baseline.files | {GITIGNORE: Record(is_owners=True)})
