"""Notice a linter, hook or packager that does not know of the crew's files, as one set up later does not."""

import os
import re
from pathlib import Path

from ocrew_sync.merging.result import Note
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import Folder

# Each tool in `fitting.TOOLS` is set up by a file with one of these words in its name.
TOOL_FILE = re.compile(
    r"package\.json|pyproject|setup\.|MANIFEST|tox\.ini|Cargo|composer|gemspec|pre-commit"
    r"|prettier|oxfmt|eslint|biome|knip|markdownlint|cspell|dprint|deno"
)


def folders_above(root: Path) -> list[Path]:
    """From the project's parent up to the top of its repository."""
    top = repository_top(root) or root
    return [folder for folder in root.parents if folder.is_relative_to(top)]


def notes_on_untold_tools(draft: Draft, root: Path) -> list[Note]:
    """`root` is the real path of the draft's folder."""
    notes = []
    for folder in (root, *folders_above(root)):
        if not any(map(TOOL_FILE.search, os.listdir(folder))):
            continue
        # These are slow to import, and not every project has a tool.
        from ocrew_sync.planning.guest.fitting import untold_tools
        from ocrew_sync.planning.guest.record import Adoption, read_adoption

        adoption = read_adoption(draft) or Adoption()
        if folder == root:
            untold, edits = untold_tools(draft, prefix=""), adoption.edits
        else:
            untold = untold_tools(Draft(Folder(folder)), f"{root.relative_to(folder)}/")
            edits = adoption.edits_above.get(os.path.relpath(folder, root), ())
        # A file in the record was edited already, or the owner has taken that edit out.
        edited = {edit.file for edit in edits}
        for tool, file, _ in untold:
            if file not in edited:
                advice = f"{tool} does not pass over the crew's files yet; `ocrew adopt` tells it to"
                notes.append(Note(os.path.relpath(folder / file, root), advice))
    return list(dict.fromkeys(notes))
