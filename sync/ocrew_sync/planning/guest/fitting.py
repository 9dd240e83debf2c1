"""Fit the crew into a repository: tell its tools to pass over the crew's files, and record each edit."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError, describe
from ocrew_sync.core.text import decode
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.baseline import Baseline, Record
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest import ignoring, linters, packagers, readme
from ocrew_sync.planning.guest.edits import NewText, block, make_edit, take_back
from ocrew_sync.planning.guest.ignoring import GITIGNORE
from ocrew_sync.planning.guest.paths import CrewPaths, crew_files, crew_paths
from ocrew_sync.planning.guest.record import Adoption, Edit, read_adoption, write_adoption

Tool = Callable[[Draft, CrewPaths], Iterator[NewText]]

# A tool that may need a new file comes before those that would have to pass over that file.
# The file that sets a tool up must also match `untold.TOOL_FILE`.
TOOLS: tuple[Tool, ...] = (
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
# npm and knip treat each subfolder with a package.json as a package of its own.
TOOLS_ABOVE = tuple(tool for tool in TOOLS if tool not in (packagers.npm, linters.knip))


class Fitting:
    """Makes edits in a draft. `adoption` is the project's record, with the edits made so far."""

    def __init__(self, draft: Draft, adoption: Adoption) -> None:
        self.draft = draft
        self.adoption = adoption
        # The edits that the owner has taken out. They are not made again.
        self.declined: list[Edit] = []

    def fit(self, baseline: Baseline) -> Adoption:
        self.take_back_path_lists()
        paths = crew_paths(self.draft, baseline, self.adoption)
        for tool in TOOLS:
            earlier_edits = self.adoption.edits
            self.apply(tool(self.draft, paths))
            if any(edit.made for edit in self.adoption.edits[len(earlier_edits) :]):
                paths = crew_paths(self.draft, baseline, self.adoption)
        made = [edit.file for edit in self.adoption.edits if edit.made]
        files = {*crew_files(self.draft, baseline), *made} - {GITIGNORE}
        # A file that the owner had and ignores is private, and may hold a key.
        self.apply(ignoring.exceptions(self.draft, files - self.adoption.originals.keys()))
        return self.adoption._replace(paths=tuple(crew_files(self.draft, baseline)))

    def tell_tools_about_subfolder(self, paths: CrewPaths, prefix: str) -> None:
        """For a draft of a folder above the project. `prefix` leads from there to the project."""
        for tool in TOOLS_ABOVE:
            new_texts = tool(self.draft, paths.under(prefix))
            self.apply(new for new in new_texts if not _names_crew(self.draft.original(new.file), prefix))

    def apply(self, new_texts: Iterable[NewText]) -> None:
        """A file that cannot be read or edited gets a note, and does not stop the adoption."""
        try:
            for new in new_texts:
                self._apply_one(new)
        except (OcrewError, OSError) as error:
            self._note(".ocrew", f"a tool may see the crew's files, because of {describe(error)}")

    def _apply_one(self, new: NewText) -> None:
        if new.text is None:
            advice = f"make {new.tool} pass over the crew's files by hand"
            self._note(new.file, f"cannot be edited safely; {advice}")
            return
        if new.text == self.draft.text(new.file) or self._is_declined(new):
            return
        edit = make_edit(self.draft, new.file, new.text)
        self.adoption = self.adoption._replace(edits=(*self.adoption.edits, edit))
        if new.tool != "git" and new.file in self.draft.changes:
            self._note(new.file, f"makes {new.tool} pass over the crew's files")

    def _is_declined(self, new: NewText) -> bool:
        """Each file serves one tool, except that .gitignore serves both git and npm."""
        is_npm_line = new.file == GITIGNORE and new.tool == "npm"
        declined = [edit for edit in self.declined if edit.file == new.file]
        return any((packagers.FOR_NPM_ALONE in edit.new) == is_npm_line for edit in declined)

    def _note(self, file: str, text: str) -> None:
        self.draft.notes.append(Note(file, text))

    def take_back_path_lists(self) -> None:
        """Take out the edits that list the crew's files, so that they can be made again with today's list."""
        kept = []
        for edit in reversed(self.adoption.edits):
            # In a .gitignore, only the exceptions and the line for npm depend on the list.
            lists_paths = "!/" in edit.new or packagers.FOR_NPM_ALONE in edit.new
            if edit.file.endswith(GITIGNORE) and not lists_paths:
                kept.append(edit)
            elif not take_back(self.draft, edit):
                self.declined.append(edit)
                kept.append(edit)
        self.adoption = self.adoption._replace(edits=tuple(reversed(kept)))


def untold_tools(draft: Draft, prefix: str) -> list[NewText]:
    """The edits that `ocrew adopt` would make. `prefix` leads from the draft's folder to the project."""
    sample = CrewPaths(added=(".ocrew/",), touched=(".ocrew/",)).under(prefix)
    untold = []
    for tool in TOOLS_ABOVE if prefix else TOOLS:
        with suppress(OcrewError, OSError):  # A tool whose file is broken says so itself.
            for new in tool(draft, sample):
                is_needed = new.text not in (None, draft.text(new.file))
                if is_needed and not _names_crew(draft.read(new.file), prefix):
                    untold.append(new)
    return untold


def _names_crew(data: bytes | None, prefix: str) -> bool:
    """Whether a tool's file names the crew's folders in this project, and not only those in another."""
    text = decode(data or b"").replace("\\", "")
    return bool(re.search(rf"(?<![\w-])(?<![\w-]/){re.escape(prefix)}\.(ocrew|opencode)\b", text))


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
    patterns = [line for line in crews if line and not line.startswith("#")]
    wanted = [pattern for pattern in patterns if pattern not in ignoring.PUBLISHED]
    fitting.apply([NewText("git", GITIGNORE, f"{block(wanted)}\n{owners}")])
    return baseline._replace(files=baseline.files | {GITIGNORE: Record(is_owners=True)})
