"""Plan taking the crew out of a project. What the owner wrote stays."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ocrew_sync.adoption import stripping
from ocrew_sync.adoption.authorship import has_owners_writing
from ocrew_sync.adoption.before_crew import BeforeCrew
from ocrew_sync.adoption.facts import fact
from ocrew_sync.adoption.stripping import GUIDE, facts_in
from ocrew_sync.adoption.traces import has_traces, recall
from ocrew_sync.adoption.written_out import written_out_facts
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode, split_lines
from ocrew_sync.documents.nodes import value_at, without_key
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.allow_records import record_files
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
from ocrew_sync.project.layout import CONFIG_FILES, agent_name

# These mean nothing without the crew, whoever edited them.
MACHINERY = (".ocrew/", ".opencode/plugins/")
EMPTY_HEADER = re.compile(r"\A---\n(\{\}\n)?---\n")


class Removal:
    """`set_aside` are files that go although a person wrote in them; the caller keeps a copy of each."""

    def __init__(self, syncer: Syncer, folder: Folder) -> None:
        self.root, self.draft = Path(folder.root), Draft(folder)
        self.set_aside: list[str] = []
        self.has_crew = has_traces(folder)
        self.adoption, self.baseline = Adoption(), Baseline({})
        if self.has_crew:
            self.adoption, self.baseline = recall(syncer, folder)
        self.before = BeforeCrew(folder)

    def plan(self) -> Draft:
        draft, answers_file = self.draft, self.draft.answers_file
        if not self.has_crew:
            return draft
        for edit in reversed(self.adoption.edits):
            take_back(draft, edit)
        with_placed_denies = [placed.file for placed in self.baseline.placed]
        for path in sorted({*self.records, *self.adoption.originals, *with_placed_denies, *self.written_out}):
            try:
                if draft.read(path) is not None:
                    self.take_out(path, self.records.get(path, Record()))
            except OutsideProject:
                self.note(path, "is a link that leads out of the project, and stays")
        for path in {edit.file for edit in self.adoption.edits}:
            self.restore_layout(path)
            if ".ocrew" in self.text(path):
                self.note(path, "still names the crew's files, in lines that were changed since")
        self.warn_of_bare_secrets()
        self.remove_answers(answers_file)
        for path in (*record_files(draft), ADOPTION_FILE):
            draft.write(path, None)
        # Last, so that a run which is cut short can be repeated.
        draft.write(BASELINE_FILE, None)
        return draft

    @cached_property
    def records(self) -> dict[str, Record]:
        """By each file's present path, since the owner may have renamed it after the last sync."""
        places, records = Places(self.draft, self.baseline.files), {}
        for path, record in self.baseline.files.items():
            place = None
            with suppress(OutsideProject):
                place = places.find(path, record).place
            records[place or path] = record
        return records

    @cached_property
    def written_out(self) -> dict[str, set[str]]:
        """By file, what version 0.1.0 added to the owner's agents. Later versions record it."""
        if self.adoption.knows_originals:
            return {}
        in_configs: set[str] = set()
        for path in CONFIG_FILES:
            in_configs |= stripping.synced_facts(path, self.records.get(path, Record()), self.baseline)
        role_files = [path for path, record in self.records.items() if agent_name(path) and record.text]
        found = written_out_facts(self.root, in_configs, role_files, self.before.is_known)
        for path in found.keys() - {*CONFIG_FILES, *role_files}:
            if self.before.is_known and not self.was_owners(path):
                del found[path]  # The owner made this agent later, so nothing was written out for it.
        return found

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
        return self.before.read(path) is not None

    def crews_facts(self, path: str, record: Record) -> set[str]:
        facts = stripping.synced_facts(path, record, self.baseline)
        facts.update(self.adoption.added.get(path, ()), self.written_out.get(path, ()))
        if path in CONFIG_FILES and not self.adoption.knows_originals:
            facts.add(fact(("enabled_providers",), ["omniroute"]))
            # Without an AGENTS.md, OpenCode reads CLAUDE.md by itself again.
            if self.before.is_known or self.draft.read(GUIDE) is None:
                facts.add(fact(("instructions",), ["CLAUDE.md"]))
        return facts

    def strip_placed_denies(self, path: str) -> None:
        if agent_name(path):
            self.strip_shared(path, Record())

    def strip_shared(self, path: str, record: Record) -> None:
        had = set(self.adoption.originals.get(path, Original()).had)
        if not self.adoption.knows_originals:
            with suppress(OcrewError):
                had = facts_in(path, decode(self.before.read(path) or b""))
        try:
            stripping.strip_facts(self.draft, path, self.crews_facts(path, record), had)
        except OcrewError:
            # Left as it is, a configuration would keep OpenCode locked.
            if path in CONFIG_FILES:
                raise
            self.note(path, "cannot be read, so any rules that ocrew put in it stay")
        if path in CONFIG_FILES and not self.was_owners(path) and not stripping.WORD.search(self.text(path)):
            self.draft.write(path, None)
        if agent_name(path) and path in self.written_out and not self.before.is_known:
            # An agent's file without a header was given one, to hold its access.
            self.draft.write_text(path, EMPTY_HEADER.sub("", self.text(path)))
        self.restore_layout(path)

    def restore_layout(self, path: str) -> None:
        """Put back the spacing and punctuation that the file had before, if its content is as it was."""
        text = self.draft.text(path)
        if text is None or path not in self.draft.changes:
            return
        if path in self.adoption.originals:
            self.draft.write_text(path, stripping.with_original_gaps(text, self.adoption.originals[path]))
            return
        before = self.before.read(path)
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
        if mine.startswith(ignoring.TEMPLATE_HEADING) and not self.before.is_known:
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
        if self.was_owners(STATE_FILE):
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
            cause = "has your edits, so it stays"
            if ".ocrew/ci" in self.text(path):
                cause += ", though it calls files that are gone"
            self.note(path, cause)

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
