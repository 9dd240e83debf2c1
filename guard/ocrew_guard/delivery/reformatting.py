"""Hooks that change files, as formatters do. The guard takes their changes into the worktree.

If only the layout changed, the reviewer's verdict still holds. Any other change needs a new one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import hook_files, own_hooks, trees
from ocrew_guard.delivery.own_hooks import Draft, Hook
from ocrew_guard.ledger.events import Reformatted
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import is_protected, is_secret
from ocrew_guard.rules.wildcard import matches_path

# pre-commit fails when one of its hooks has reformatted a file, and passes the next time.
HOOK_TRIES = 3
# Formatters add and remove blanks, quotes, parentheses, commas and semicolons, and leave these alone.
CODE = re.compile(rb"[\w\x80-\xff]+|[-+*/%<>=!&|^~?\[\]]")
PROSE = re.compile(rb"[A-Za-z0-9\x80-\xff]+")
IMPORT = re.compile(rb"(?m)^[ \t]*(?:import|from|use|using)\b(?:[^\n({]*[({][^)}]*[)}])?.*")


class Outcome(NamedTuple):
    objection: str
    message: str
    paths: list[str]  # those of the commit, now that the hooks have run
    changed: list[str]
    needs_the_person: bool = False


def run_hooks(
    project: Project, role: str, hooks: Sequence[Hook], paths: list[str], message: str = "", branch: str = ""
) -> Outcome:
    """Run the hooks on a commit of these paths, and again for as long as they fix what they object to."""
    if not any(hook_files.find(project, hook.name) for hook in hooks):
        return Outcome("", message, paths, [])
    all_changed: set[str] = set()
    for _ in range(HOOK_TRIES):
        digests = changes.digests(project, paths)
        tree = trees.of_commit(project, paths)
        objection, draft = own_hooks.run_on_draft(project, hooks, Draft(tree, message, branch))
        if draft.tree == tree:
            break
        changed = [git.from_top(project, name) for name in trees.differing(project, tree, draft.tree)]
        untouchable = _untouchable(project, changed, digests)
        if untouchable:
            objection = (
                f"The guard cannot go on, because a hook changes {listed(untouchable)}, which is protected "
                "or has edits that are not in this commit. Ask the person to commit those first."
            )
            return Outcome(objection, message, paths, sorted(all_changed), needs_the_person=True)
        _write(project, changed, draft.tree)
        laid_out = [path for path in changed if _only_layout_changed(project, path, tree, draft.tree)]
        _record(project, role, changed, laid_out, digests)
        all_changed.update(changed)
        paths = sorted(set(paths).difference(changed).union(changes.dirty(project, *changed)))
        if not objection:
            break
    return Outcome(objection, draft.message, paths, sorted(all_changed))


def is_same_but_for_layout(old: bytes, new: bytes, is_prose: bool) -> bool:
    """Imports may also be sorted and joined."""
    if is_prose:
        return PROSE.findall(old) == PROSE.findall(new)
    return _words_of_imports(old) == _words_of_imports(new) and _other_words(old) == _other_words(new)


def _words_of_imports(code: bytes) -> set[bytes]:
    return set(CODE.findall(b" ".join(IMPORT.findall(code))))


def _other_words(code: bytes) -> list[bytes]:
    return CODE.findall(IMPORT.sub(b"", code))


def _only_layout_changed(project: Project, path: str, old_tree: str, new_tree: str) -> bool:
    old = trees.content(project, old_tree, path)
    new = trees.content(project, new_tree, path)
    return is_same_but_for_layout(old, new, is_prose=matches_path(path, project.settings.doc_files))


def _untouchable(project: Project, changed: list[str], digests: dict[str, str]) -> list[str]:
    """The changed paths that the guard must not write. `digests` are of the files that the hooks saw."""
    uncommitted = changes.digests(project, changes.dirty(project, *changed))
    found = []
    for path in changed:
        has_other_edits = uncommitted.get(path) != digests.get(path)
        if has_other_edits or is_protected(project, path) or is_secret(project, path):
            found.append(path)
    return found


def _write(project: Project, paths: list[str], tree: str) -> None:
    restore = ("restore", f"--source={tree}", "--pathspec-from-file=-", "--pathspec-file-nul")
    with changes.staged(project, paths) as env:
        git.git(project, *restore, stdin=git.nul_separated(paths), env={**env, **git.without_hooks()})


def _record(
    project: Project, role: str, changed: list[str], laid_out: list[str], digests_before: dict[str, str]
) -> None:
    """Each file keeps its author. One that had none is `role`'s."""
    with ledger.transaction(project) as tx:
        here = tx.state.worktree(project.worktree)
        for path in changed:
            changes.record(tx, here.authors.get(path, [role])[0], [path])
        if here.review is None:
            return
        as_reviewed = dict(here.review.digests.items() & digests_before.items())
        tx.append(Reformatted(changes.digests(project, as_reviewed.keys() & laid_out)))
