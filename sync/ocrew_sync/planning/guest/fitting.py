"""Make the edits that the repository's tools need, and keep them right as the crew's files change."""

from collections.abc import Iterable
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError, describe
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.baseline import Baseline, Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest import ignoring, linters, packagers, readme
from ocrew_sync.planning.guest.edits import Wish, block, make_edit, take_back
from ocrew_sync.planning.guest.ignoring import GITIGNORE
from ocrew_sync.planning.guest.paths import crew_files, crew_paths
from ocrew_sync.planning.guest.record import Adoption, Edit, read_adoption, write_adoption

# A tool that may need a new file comes before those that would have to pass over that file.
TOOLS = (
    linters.knip,
    linters.markdownlint,
    linters.prettier,
    linters.eslint,
    linters.biome,
    linters.cspell,
    linters.dprint_and_deno,
    linters.pre_commit,
    packagers.composer,
    packagers.npm,
    packagers.hatch,
    packagers.flit,
    packagers.setuptools,
    packagers.cargo,
    packagers.rubygems,
)


class Fitting:
    def __init__(self, draft: Draft, adoption: Adoption) -> None:
        self.draft, self.adoption = draft, adoption
        # The files from which the owner took an edit out again.
        self.refused: set[str] = set()

    def grant(self, wishes: Iterable[Wish]) -> None:
        """A file that cannot be read or edited is the owner's to change, and stops nothing."""
        try:
            for tool, file, text in wishes:
                if text is None:
                    self.note(
                        file, f"cannot be edited safely; make {tool} pass over the crew's files by hand"
                    )
                elif text != self.draft.text(file) and file not in self.refused:
                    self.remember(make_edit(self.draft, file, text))
                    if tool != "git" and file in self.draft.changes:
                        self.note(file, f"makes {tool} pass over the crew's files")
        except (OcrewError, OSError) as error:
            self.note(".ocrew", f"a tool may see the crew's files, because of {describe(error)}")

    def remember(self, edit: Edit) -> None:
        self.adoption = self.adoption._replace(edits=(*self.adoption.edits, edit))

    def note(self, file: str, text: str) -> None:
        self.draft.notes.append(Note(file, text))

    def take_back_lists(self) -> None:
        """Take out the edits that name the crew's files. Git's defaults name none, and stay."""
        kept: list[Edit] = []
        for edit in reversed(self.adoption.edits):
            if edit.file.endswith(GITIGNORE) and "!/" not in edit.new:
                kept.insert(0, edit)
            elif not take_back(self.draft, edit):
                self.refused.add(edit.file)
                kept.insert(0, edit)
        self.adoption = self.adoption._replace(edits=tuple(kept))

    def fit(self, baseline: Baseline) -> Adoption:
        self.take_back_lists()
        for tool in TOOLS:
            self.grant(tool(self.draft, crew_paths(self.draft, baseline, self.adoption)))
        made = [edit.file for edit in self.adoption.edits if edit.made]
        files = {*crew_files(self.draft, baseline), *made} - {GITIGNORE}
        # A file that the owner had and ignores is private, and may hold a key.
        self.grant(ignoring.exceptions(self.draft, files - self.adoption.originals.keys()))
        return self.adoption._replace(paths=tuple(crew_files(self.draft, baseline)))


def refit(draft: Draft, baseline: Baseline, is_upgrade: bool) -> Baseline:
    """After a sync that adds files, or that upgrades a project from 0.1.0, which made none of these edits."""
    adoption = read_adoption(draft)
    if not is_upgrade and (adoption is None or adoption.paths == tuple(crew_files(draft, baseline))):
        return baseline
    fitting = Fitting(draft, adoption or Adoption())
    if is_upgrade:
        with suppress(OcrewError):
            baseline = _mend_gitignore(fitting, baseline)
        readme.remove_needless_stub(draft)
    fitted = fitting.fit(baseline)
    if adoption or fitted.edits:
        write_adoption(draft, fitted)
    return baseline


def _mend_gitignore(fitting: Fitting, baseline: Baseline) -> Baseline:
    """0.1.0 put the template's lines below the owner's, where they cancelled the owner's exceptions."""
    record, mine = baseline.files.get(GITIGNORE, Record()), fitting.draft.text(GITIGNORE) or ""
    owners, crews = ignoring.split_off_template(mine, record.text or "")
    if not crews or mine.startswith(ignoring.TEMPLATE_HEADING):
        return baseline
    fitting.draft.write_text(GITIGNORE, owners)
    # The file is the owner's from now on, so nothing in it is left to settle.
    fitting.draft.conflicts = [one for one in fitting.draft.conflicts if one.file != GITIGNORE]
    lines = [line for line in crews if line and line[0] != "#" and line not in ignoring.PUBLISHED]
    fitting.grant([Wish("git", GITIGNORE, f"{block(lines)}\n{owners}")])
    return baseline._replace(files=baseline.files | {GITIGNORE: Record(is_owners=True)})
