"""Adoption, as a change to roll out to a fleet."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ocrew.forge.interface import Forge
from ocrew.forge.records import Details
from ocrew.forge.rollout import Description
from ocrew.forge.sync_change import SharedSyncer
from ocrew.forge.sync_description import branch_changes, problems_and_notes
from ocrew_sync.adoption.plan import is_adopted, plan_adoption
from ocrew_sync.core.git import git
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.outcome import Outcome
from ocrew_sync.project.tree import Tree, list_blobs
from ocrew_sync.rendering.answers import Given
from ocrew_sync.writing.branch import BranchWork, change_branch

SUBJECT = "chore(ocrew): add the crew"
INTRODUCTION = """\
This gives the repository a crew of OpenCode agents; `.ocrew/README.md` tells how to work with it.
Your own agents keep their access, and your linters and packagers are told to pass over the new files.
`ocrew remove` takes it all out again.
"""
CLOSING = "You may push to this branch. Close the pull request to decline; it is not offered again."


class AdoptChange:
    mark = SUBJECT
    label = "crew-sync"
    section = "adopt"
    why_absent = "has a crew"

    def __init__(self, syncer: SharedSyncer, forge: Forge, details: Details, branch: str) -> None:
        self.syncer = syncer
        self.branch = branch
        self.known = {
            "forge": Given(forge.kind),
            "forge_url": Given(forge.url),
            "forge_repo": Given(details.name),
        }

    def commit(self, clone: Path, base: str, dry_run: bool) -> tuple[Sequence[Outcome], str | None]:
        if is_adopted(Tree(clone, list_blobs(clone, base), "")):
            return [], None
        with TemporaryDirectory(prefix="ocrew-adopt-") as scratch:
            # Finding the stacks and the owner's agents needs files on a disk.
            root = Path(scratch, clone.name).resolve()
            checkout = ("worktree", "add", "--quiet", "--detach", str(root), base)
            git(clone, "-c", "core.symlinks=false", *checkout, env={"GIT_LFS_SKIP_SMUDGE": "1"})

            def plan(tree: Tree, _: Path) -> Draft:
                with self.syncer.turn:
                    return plan_adoption(self.syncer, tree, root, self.known)

            return change_branch(clone, self.branch, base, BranchWork(plan, lambda _: SUBJECT), dry_run, [""])

    def describe(self, clone: Path, base: str, commit: str, outcomes: Mapping[str, Outcome]) -> Description:
        files, fingerprint = branch_changes(clone, base, commit)
        lines = [INTRODUCTION]
        owners_files = [f"- `{file.path}`" for file in files if file.old_blob]
        if owners_files:
            lines += ["## Your files that change\n", *owners_files, ""]
        for outcome in outcomes.values():
            lines += problems_and_notes(outcome)
        return Description("\n".join([*lines, CLOSING, "", fingerprint]), fingerprint, SUBJECT)
