"""Edit the settings of tools that are set up above a project in a subfolder, and take those edits back.

A draft cannot reach outside its own folder, so each folder above the project gets a draft of its own.
"""

import os
from pathlib import Path

from ocrew_sync.core.git import git
from ocrew_sync.core.staging import replace_file
from ocrew_sync.planning.baseline import BASELINE_FILE, parse_baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.edits import take_back
from ocrew_sync.planning.guest.fitting import Fitting
from ocrew_sync.planning.guest.paths import crew_paths
from ocrew_sync.planning.guest.record import ADOPTION_FILE, Adoption, read_adoption, write_adoption
from ocrew_sync.planning.guest.untold import folders_above
from ocrew_sync.planning.outcome import Outcome
from ocrew_sync.project.folder import Folder

# By the folder's path from the project: `..`, `../..` and so on.
DraftsAbove = dict[str, Draft]


def plan_edits_above(project: Draft, root: Path) -> DraftsAbove:
    """The edits are added to the record in the project's draft."""
    drafts = _drafts_above(root)
    if not drafts:
        return {}
    adoption = read_adoption(project) or Adoption()
    paths = crew_paths(project, parse_baseline(project.read(BASELINE_FILE) or b""), adoption)
    edits_above = dict(adoption.edits_above)
    for place, draft in drafts.items():
        fitting = Fitting(draft, Adoption())
        fitting.tell_tools_about_subfolder(paths, f"{root.relative_to((root / place).resolve())}/")
        if draft.changes:
            # An earlier edit of a file that is edited again has been taken out since.
            standing = [edit for edit in edits_above.get(place, ()) if edit.file not in draft.changes]
            edits_above[place] = (*standing, *fitting.adoption.edits)
    if edits_above != adoption.edits_above:
        write_adoption(project, adoption._replace(edits_above=edits_above))
        project.write_last(BASELINE_FILE, project.text(BASELINE_FILE) or "")
    return drafts


def plan_taking_back(adoption: Adoption, root: Path) -> DraftsAbove:
    drafts = _drafts_above(root)
    for place, draft in drafts.items():
        for edit in reversed(adoption.edits_above.get(place, ())):
            take_back(draft, edit)
    return drafts


def _drafts_above(root: Path) -> DraftsAbove:
    return {os.path.relpath(folder, root): Draft(Folder(folder)) for folder in folders_above(root)}


def write_above(drafts: DraftsAbove, root: Path) -> None:
    for place, draft in drafts.items():
        folder = Folder(root / place)
        for change in draft.changes.values():
            if change.after is None:
                os.unlink(folder.locate(change.path))
            else:
                replace_file(folder.locate(change.path), change.after)


def take_back_above(drafts: DraftsAbove, root: Path) -> None:
    """Another crew's lines may have stood inside the text that goes, so those are written again."""
    write_above(drafts, root)
    if not any(draft.changes for draft in drafts.values()):
        return
    top = folders_above(root)[-1]
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for record in git(top, *listing, f"*/{ADOPTION_FILE}").split("\0"):
        other = top / record.removesuffix(ADOPTION_FILE)
        if other == root or not (top / record).is_file():
            continue
        project = Draft(Folder(other))
        write_above(plan_edits_above(project, other), other)
        write_above({".": project}, other)


def with_changes_above(outcome: Outcome, drafts: DraftsAbove) -> Outcome:
    """The outcome as it is reported, with paths that start with `../`."""
    changes = list(outcome.changes)
    notes = list(outcome.notes)
    for place, draft in drafts.items():
        for change in draft.changes.values():
            changes.append(change._replace(path=f"{place}/{change.path}"))
        for note in dict.fromkeys(draft.notes):
            notes.append(note._replace(file=f"{place}/{note.file}"))
    return outcome._replace(changes=tuple(changes), notes=tuple(notes))
