"""Merging a branch for the crew. A merge that cannot be committed at once stays open for the authors."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import committing, gates, own_hooks, testing, trees
from ocrew_guard.delivery.change import change_of
from ocrew_guard.delivery.own_hooks import Draft, Hook
from ocrew_guard.ledger.events import Commit, Merged, RefMoved

OPTIONS = ("--no-commit", "--ff", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
CONFLICTS_SHOWN = 50
HOW_TO_CONCLUDE = "After the gates, the action `commit` concludes the merge."


def merge(project: Project, actor: Actor, name: str, ref: str, message: str) -> str:
    done = git.run(project, "merge", *OPTIONS, ref, env=committing.as_the_person(project))
    if not git.merging(project):
        if done.returncode:
            raise Refusal(f"Nothing was merged:\n{git.said(done)}")
        return _fast_forwarded(project, actor, name)
    if done.returncode:
        conflicts = sorted(set(git.changed_names(project, "--diff-filter=U")))
        ledger.log(project, Merged(name=name, conflicts=conflicts, role=actor.role))
        return (
            f"The merge of {name} has conflicts in {listed(conflicts, CONFLICTS_SHOWN)}. "
            f"Do not resolve them: report them, so that the authors do. {HOW_TO_CONCLUDE}"
        )
    return _conclude(project, actor, name, message or f"Merge {name}")


def _fast_forwarded(project: Project, actor: Actor, name: str) -> str:
    head = git.head(project)
    with ledger.transaction(project) as tx:
        tx.append(RefMoved(ref=f"refs/heads/{git.branch(project)}", target=head))
        tx.append(Merged(name=name, commit=head, role=actor.role))
    return f"Up to date with {name}, at {head[:12]}.\n{_post_merge(project)}".strip()


def _conclude(project: Project, actor: Actor, name: str, message: str) -> str:
    tree = git.git(project, "write-tree")
    tests = "not-needed"
    if tree != trees.of_head(project):
        tests = _test(project, actor)
    run = ledger.read(project).worktree(project.worktree).tests
    # On a red base only the reviewer can tell a new failure from an old one.
    if tests == "red-base" or tests not in gates.GOOD_TESTS:
        ledger.log(project, Merged(name=name, role=actor.role))
        text = (
            f"The merge of {name} has no conflicts, but it stays open: the tests fail on the merged tree. "
            f"Report that, so that the authors mend it. {HOW_TO_CONCLUDE}"
        )
        return f"{text}\n{committing.failed_tests(run)}" if run else text
    objection, draft = own_hooks.run_on_draft(project, own_hooks.AT_A_MERGE, Draft(tree, message))
    if objection:
        raise Refusal(f"The merge stays open. {HOW_TO_CONCLUDE} {objection}")
    command = project.settings.test_command
    evidence = Commit(actor.role, actor.session, [], tests=tests, review="not-needed", test_command=command)
    made = committing.write(project, draft.message, evidence, {})
    ledger.log(project, Merged(name=name, commit=made.commit, role=actor.role))
    return f"Merged {name} as {made.commit[:12]}.\n{_post_merge(project)}".strip()


def _test(project: Project, actor: Actor) -> str:
    """Two sides that each pass can fail together. Returns the state of the tests."""
    state = ledger.read(project)
    paths = change_of(project, state).paths
    if gates.tests_state(project, state, paths) in gates.UNTESTED:
        testing.run_tests(project, actor.role, paths)
    return gates.tests_state(project, ledger.read(project), paths)


def _post_merge(project: Project) -> str:
    return own_hooks.run_on_commit(project, git.head(project), Hook("post-merge", ("0",)))
