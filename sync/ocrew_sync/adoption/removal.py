"""Plan taking the crew out of a project. What the owner wrote stays."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ocrew_sync.adoption import stripping
from ocrew_sync.adoption.authorship import has_owners_writing
from ocrew_sync.adoption.past import Past, inherited_facts
from ocrew_sync.adoption.remains import has_traces, recall
from ocrew_sync.adoption.stripping import GUIDE, facts_in
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode, split_lines
from ocrew_sync.documents.nodes import value_at, without_key
from ocrew_sync.merging.result import Note
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest import ignoring, readme
from ocrew_sync.planning.guest.edits import take_back
from ocrew_sync.planning.guest.ignoring import GITIGNORE
from ocrew_sync.planning.guest.paths import STATE_FILE
from ocrew_sync.planning.guest.record import ADOPTION_FILE, Adoption, Original
from ocrew_sync.planning.history import made_from
from ocrew_sync.planning.places import Places
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.folder import Folder, OutsideProject
from ocrew_sync.project.layout import AGENT_FOLDERS, CONFIG_FILES, agent_name

# These mean nothing without the crew, whoever edited them.
MACHINERY = (".ocrew/", ".opencode/plugins/")


class Removal:
    """`set_aside` are files that go although a person wrote in them; the caller keeps a copy of each."""

    def __init__(self, syncer: Syncer, folder: Folder) -> None:
        self.root, self.draft = Path(folder.root), Draft(folder)
        self.set_aside: list[str] = []
        self.has_crew = has_traces(folder)
        self.adoption, self.baseline = Adoption(), Baseline({})
        if self.has_crew:
            self.adoption, self.baseline = recall(syncer, folder)
        self.past = Past(folder)

    def plan(self) -> Draft:
        draft, answers_file = self.draft, self.draft.answers_file
        if not self.has_crew:
            return draft
        for edit in reversed(self.adoption.edits):
            take_back(draft, edit)
        records = self.records_by_place()
        shared = {*self.adoption.originals, *(placed.file for placed in self.baseline.placed)}
        if not self.adoption.knows_originals:
            shared.update(path for path in self.agent_files() if self.past.read(path) is not None)
        for path in sorted({*records, *shared}):
            try:
                if draft.read(path) is not None:
                    self.take_out(path, records.get(path, Record()))
            except OutsideProject:
                self.note(path, "is a link that leads out of the project, and stays")
        for path in {edit.file for edit in self.adoption.edits}:
            self.restore_layout(path)
            if ".ocrew" in self.text(path):
                self.note(path, "still names the crew's files, in lines that were changed since")
        self.warn_of_bare_secrets()
        self.remove_answers(answers_file)
        draft.write(ADOPTION_FILE, None)
        # Last, so that a run which is cut short can be repeated.
        draft.write(BASELINE_FILE, None)
        return draft

    def records_by_place(self) -> dict[str, Record]:
        """The owner may have renamed a file since the last sync."""
        places, records = Places(self.draft, self.baseline.files), {}
        for path, record in self.baseline.files.items():
            place = None
            with suppress(OutsideProject):
                place = places.find(path, record).place
            records[place or path] = record
        return records

    def agent_files(self) -> list[str]:
        return [
            path for folder in AGENT_FOLDERS for path in self.draft.files.under(folder) if agent_name(path)
        ]

    def take_out(self, path: str, record: Record) -> None:
        if path == STATE_FILE:
            self.remove_state_file()
        elif path == readme.README:
            self.strip_readme()
        elif record.is_owners and path not in self.adoption.originals:
            self.strip_placed_denies(path)
        elif path == GITIGNORE:
            self.strip_gitignore(record)
        elif path == GUIDE:
            self.strip_guide(record)
        elif path in CONFIG_FILES or path in self.adoption.originals or not (record.text or record.sha256):
            self.strip_shared(path, record)
        else:
            self.remove_crews_file(path, record)

    def was_owners(self, path: str) -> bool:
        if self.adoption.knows_originals:
            return path in self.adoption.originals
        return self.past.read(path) is not None

    def crews_facts(self, path: str, record: Record) -> set[str]:
        facts = stripping.synced_facts(path, record, self.baseline) | set(self.adoption.added.get(path, ()))
        if self.adoption.knows_originals or not self.past.is_known:
            return facts
        if path in CONFIG_FILES:
            names = as_block(value_at(self.draft.value(path), ("agent",)))
            return facts | inherited_facts(self.root, [("agent", name) for name in names])
        return facts | self.inherited_by_agent_files if agent_name(path) else facts

    @cached_property
    def inherited_by_agent_files(self) -> set[str]:
        return inherited_facts(self.root, [()])

    def strip_placed_denies(self, path: str) -> None:
        if agent_name(path):
            self.strip_shared(path, Record())

    def strip_shared(self, path: str, record: Record) -> None:
        had = set(self.adoption.originals.get(path, Original()).had)
        if not self.adoption.knows_originals:
            with suppress(OcrewError):
                had = facts_in(path, decode(self.past.read(path) or b""))
        try:
            stripping.strip_facts(self.draft, path, self.crews_facts(path, record), had)
        except OcrewError:
            # Left as it is, a configuration would keep OpenCode locked.
            if path in CONFIG_FILES:
                raise
            self.note(path, "cannot be read, so any rules that ocrew put in it stay")
        if path in CONFIG_FILES and not self.was_owners(path) and not stripping.WORD.search(self.text(path)):
            self.draft.write(path, None)
        self.restore_layout(path)

    def restore_layout(self, path: str) -> None:
        """Taking keys or lines out gives the same meaning as before. This gives the same bytes."""
        text = self.draft.text(path)
        if text is None or path not in self.draft.changes:
            return
        if path in self.adoption.originals:
            self.draft.write_text(path, stripping.with_original_gaps(text, self.adoption.originals[path]))
            return
        before = self.past.read(path)
        if before is not None and stripping.means_the_same(path, text, decode(before)):
            self.draft.write_text(path, decode(before))

    def strip_guide(self, record: Record) -> None:
        rest = stripping.without_crews_prose(self.text(GUIDE), record.text or "")
        only_title = rest.strip() in ("", (record.text or "").partition("\n")[0])
        if only_title and not self.was_owners(GUIDE):
            self.draft.write(GUIDE, None)
        else:
            self.draft.write_text(GUIDE, rest)
            self.restore_layout(GUIDE)

    def strip_gitignore(self, record: Record) -> None:
        mine = self.text(GITIGNORE)
        if mine.startswith(ignoring.TEMPLATE_HEADING) and not self.past.is_known:
            # The project began with the crew, so nothing else keeps its secrets and builds out of git.
            lines = split_lines(mine.removeprefix(ignoring.TEMPLATE_HEADING))
            crews = (STATE_FILE, ".ocrew/", "!.opencode/")
            rest = "".join(line for line in lines if not line.startswith(crews))
        else:
            rest, _ = ignoring.split_off_template(mine, record.text or "")
        if rest or self.was_owners(GITIGNORE):
            self.draft.write_text(GITIGNORE, rest)
            self.restore_layout(GITIGNORE)
        else:
            self.draft.write(GITIGNORE, None)

    def strip_readme(self) -> None:
        text = self.text(readme.README)
        if readme.is_stub(text):
            self.draft.write(readme.README, None)
        else:
            self.draft.write_text(readme.README, readme.ABOUT_THE_CREW.sub("", text))

    def remove_state_file(self) -> None:
        if self.past.read(STATE_FILE) is not None or STATE_FILE in self.adoption.originals:
            return
        if not self.text(STATE_FILE).rstrip().endswith("## Notes"):
            self.set_aside.append(STATE_FILE)
        self.draft.write(STATE_FILE, None)

    def remove_crews_file(self, path: str, record: Record) -> None:
        if not has_owners_writing(path, self.draft.read(path) or b"", record, self.crews_facts(path, record)):
            self.draft.write(path, None)
        elif path.startswith(MACHINERY):
            self.set_aside.append(path)
            self.draft.write(path, None)
        else:
            self.drop_routers_model(path)
            needs = ", though it calls files that are gone" if ".ocrew/ci" in self.text(path) else ""
            self.note(path, f"has your edits, so it stays{needs}")

    def drop_routers_model(self, path: str) -> None:
        """The provider goes, so an agent that stays must run on the person's own model."""
        with suppress(OcrewError):
            document = self.draft.document(path)
            if document and str(value_at(document.value, ("model",))).startswith("omniroute/agent-"):
                self.draft.write_value(document, without_key(document.value, ("model",)))

    def remove_answers(self, file: str) -> None:
        text, last = self.draft.text(file), self.baseline.made_from
        # With ocrew's own answers deleted by hand, the file that is left is another template's.
        is_foreign = self.adoption.paths and file not in self.adoption.paths
        if text is None or is_foreign:
            return
        if last and made_from(last.commit, text) != last:
            self.set_aside.append(file)
        self.draft.write(file, None)

    def warn_of_bare_secrets(self) -> None:
        if (self.root / ".env").is_file() and not ignoring.ignored(self.draft, [".env"]):
            self.note(".env", "git will not ignore this; add it to .gitignore before you commit")

    def text(self, path: str) -> str:
        return self.draft.text(path) or ""

    def note(self, path: str, text: str) -> None:
        self.draft.notes.append(Note(path, text))
