"""Taking what a commit hook changed into the worktree. A new layout keeps the verdict; new code does not."""

from __future__ import annotations

import re
from collections import Counter

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.delivery.own_hooks import Verdict
from ocrew_guard.ledger.gate_events import Reformatted
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import is_protected, is_secret
from ocrew_guard.rules.wildcard import matches_path

# Formatters add and remove blanks, quotes, parentheses, commas and semicolons, and leave these alone.
CODE = re.compile(rb"[\w\x80-\xff]+|[-+*/%<>=!&|^~?\[\]]")
PROSE = re.compile(rb"[A-Za-z0-9\x80-\xff]+")
IMPORT = re.compile(rb"(?m)^[ \t]*(?:import|from|use|using)\b(?:[^\n({]*[({][^)}]*[)}])?.*")


def is_same_but_for_layout(old: bytes, new: bytes, is_prose: bool) -> bool:
    """Imports may also be sorted and joined."""
    if is_prose:
        return PROSE.findall(old) == PROSE.findall(new)
    old_imports, new_imports = (Counter(CODE.findall(b" ".join(IMPORT.findall(text)))) for text in (old, new))
    old_rest, new_rest = (CODE.findall(IMPORT.sub(b"", text)) for text in (old, new))
    return old_rest == new_rest and old_imports.keys() == new_imports.keys()


def adopt(project: Project, role: str, digests: dict[str, str], tree: str, verdict: Verdict) -> list[str]:
    """Write the hooks' changes, and return their paths. `digests` are of the commit's files in `tree`."""
    paths = [git.from_top(project, name) for name in verdict.changed]
    uncommitted = changes.digests(project, changes.dirty(project, *paths))
    closed = [
        path
        for path in paths
        if uncommitted.get(path) != digests.get(path)
        or is_protected(project, path)
        or is_secret(project, path)
    ]
    if closed:
        raise Refusal(
            f"Nothing was committed: a hook changes {listed(closed)}, which is protected or has edits that "
            "are not in this commit. Ask the person to commit those first."
        )
    restore = ("restore", f"--source={verdict.tree}", "--pathspec-from-file=-", "--pathspec-file-nul")
    with changes.staged(project, paths) as env:
        git.git(project, *restore, stdin=git.nul_separated(paths), env={**env, **git.without_hooks()})
    laid_out = [path for path in paths if path in digests and _only_layout(project, path, tree, verdict.tree)]
    with ledger.transaction(project) as tx:
        here = tx.state.worktree(project.worktree)
        reviewed = here.review.digests if here.review else {}
        for path in paths:
            changes.record(tx, here.authors.get(path, [role])[0], [path])
        still_reviewed = [path for path in laid_out if reviewed.get(path) == digests[path]]
        tx.append(Reformatted(changes.digests(project, still_reviewed)))
    return paths


def _only_layout(project: Project, path: str, *trees: str) -> bool:
    old, new = (git.run(project, "cat-file", "blob", f"{tree}:./{path}").stdout for tree in trees)
    return is_same_but_for_layout(old, new, is_prose=matches_path(path, project.settings.doc_files))
