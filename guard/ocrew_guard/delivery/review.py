"""The review gate: what the reviewer is shown, and the verdict that is tied to it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import gates, last_run, old_code, red_base, testing, trees, weakening
from ocrew_guard.delivery.change import Change, change_of, notes, with_a_persons_edit
from ocrew_guard.delivery.weakening import FileDiff
from ocrew_guard.ledger.events import ChangeShown, Remark, Review, Verdict
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes, secrets
from ocrew_guard.tracking import ownership

LONGEST_DIFF = 40_000
PATHS_SHOWN = 200
WEAKENINGS_SHOWN = 50
PERSONS_LINES_SHOWN = 20
# Where the tests failed before the change, the reviewer must also see how they fail with it. This key stands
# for that result among the digests of what was shown.
RED_RUN = "the result of the tests"


def show(project: Project, actor: Actor, with_diff: bool) -> str:
    """Describe the crew's change, and note that this reviewer has seen it in this form."""
    state = ledger.read(project)
    change = change_of(project, state)
    paths = change.paths
    ledger.log(project, ChangeShown(actor.session, _to_be_seen(project, state, paths)))
    if not paths:
        nothing = "[ocrew] The crew has no uncommitted change, so no verdict is needed for a commit."
        return "\n".join([nothing, *notes(project, change)])
    diffs = _diffs(project, paths)
    lines = []
    weakened = weakening.findings(project, diffs)
    if weakened:
        lines.append("[ocrew] First, these may weaken the tests, and each needs a reason:")
        lines += [f"- {item}" for item in weakened[:WEAKENINGS_SHOWN]]
    lines.append("[ocrew] The change under review:")
    lines += _list_of_paths(project, state, change)
    lines += _persons_lines(project, with_a_persons_edit(project, state, change), diffs)
    lines += notes(project, change)
    lines += _about_the_tests(project, state, paths)
    if with_diff:
        lines += ["", _whole_diff(project, diffs)]
    else:
        lines.append("crew_review without a verdict shows the diff, new files included.")
    return secrets.mask("\n".join(lines), secrets.known(project), assignments=True)


def _list_of_paths(project: Project, state: State, change: Change) -> list[str]:
    authors = state.worktree(project.worktree).authors
    lines = []
    for path in change.paths[:PATHS_SHOWN]:
        made_by = ", ".join(authors.get(path, ["merged"]))
        lines.append(f"- {path} ({_kind_of_change(change.status[path])}; {made_by})")
    if len(change.paths) > PATHS_SHOWN:
        lines.append(f"- and {len(change.paths) - PATHS_SHOWN} more")
    return lines


def _persons_lines(project: Project, shared: set[str], diffs: list[FileDiff]) -> list[str]:
    """A finding on one of these lines would send an author to rewrite the person's unfinished work."""
    lines = []
    for diff in diffs:
        if diff.path not in shared:
            continue
        edit = ownership.persons_lines(project, diff.path)
        theirs = []
        for line in diff.changed_lines:
            side = edit.added if line.startswith("+") else edit.removed
            if os.fsencode(line[1:]).strip() in side:
                theirs.append(f"    {line}")
        lines.append(f"{diff.path} also holds a person's own edit. Give no blocking finding on their lines.")
        if theirs:
            lines += ["  Their latest edit:", *theirs[:PERSONS_LINES_SHOWN]]
        if len(theirs) > PERSONS_LINES_SHOWN:
            lines.append(f"    and {len(theirs) - PERSONS_LINES_SHOWN} more lines")
    return lines


def _whole_diff(project: Project, diffs: list[FileDiff]) -> str:
    ordered = sorted(diffs, key=lambda diff: not weakening.changes_how_tests_run(project, diff))
    # Masked before it is cut, which could leave half of a secret.
    text = secrets.mask("".join(diff.text for diff in ordered), secrets.known(project)).rstrip("\n")
    if len(text) <= LONGEST_DIFF:
        return text
    return f"{text[:LONGEST_DIFF]}\n(Cut here. Read the remaining files yourself.)"


def test_on_a_red_base(project: Project, role: str) -> None:
    """Where failing tests pass the gate, run them, so that the reviewer sees how they fail now.

    `show` cannot do this, because it also answers a prompt, which must not wait for tests.
    """
    state = ledger.read(project)
    if last_run.accepted_red_base(project, state):
        paths = change_of(project, state).paths
        if paths and gates.tests_state(project, state, paths) in gates.UNTESTED:
            testing.run_tests(project, role, paths)


def _to_be_seen(project: Project, state: State, paths: list[str]) -> dict[str, str]:
    digests = changes.digests(project, paths)
    if paths and gates.tests_state(project, state, paths) == "red-base":
        digests[RED_RUN] = "failed"
    return digests


def _about_the_tests(project: Project, state: State, paths: list[str]) -> list[str]:
    tests = gates.tests_state(project, state, paths)
    accepted = last_run.accepted_red_base(project, state)
    run = state.worktree(project.worktree).tests
    lines = [f"Tests: {gates.TEST_STATES[tests]}."]
    if accepted and run and tests == "red-base":
        lines.append(red_base.comparison(accepted, run))
    elif accepted and tests in gates.UNTESTED:
        lines = [
            "Tests: a person accepted that they failed before. Call crew_review first, for both results."
        ]
    return lines + old_code.for_the_reviewer(project, state, paths)


def _diffs(project: Project, paths: list[str]) -> list[FileDiff]:
    options = ("-r", "--patch", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix")
    sides = (trees.of_head(project), trees.of_commit(project, paths))
    text = git.git(project, "-c", "core.quotePath=false", "diff-tree", *options, *sides, cwd=project.top)
    diffs = []
    for part in re.split(r"(?m)^(?=diff --git )", text + "\n")[1:]:
        both_names = part.partition("\n")[0].removeprefix("diff --git ")
        name = both_names[: len(both_names) // 2].strip('"')
        diffs.append(FileDiff(git.from_top(project, name), part))
    return diffs


def _kind_of_change(status_letters: str) -> str:
    if "D" in status_letters:
        return "deleted"
    if status_letters.startswith(("?", "A")):
        return "new"
    return "changed"


def record(
    project: Project, actor: Actor, verdict: Verdict, summary: str, findings: Sequence[Remark]
) -> Review:
    if actor.role != project.settings.reviewer:
        raise Refusal(f"Only {project.settings.reviewer} gives the verdict. {setting('reviewer')}")
    blocking = any(finding.severity == "blocking" for finding in findings)
    if blocking != (verdict == "changes"):
        raise Refusal('The verdict "changes" needs a blocking finding, and "approve" must have none.')
    state = ledger.read(project)
    digests = _to_be_seen(project, state, change_of(project, state).paths)
    shown = state.worktree(project.worktree).shown.get(actor.session)
    if shown != digests:
        unseen = dict(digests.items() ^ (shown or {}).items())
        raise Refusal(
            f"No verdict was recorded: you have not seen {listed(unseen) or 'the change'} as it is now. "
            f"Read this, then give your verdict again.\n\n{show(project, actor, with_diff=True)}"
        )
    digests.pop(RED_RUN, None)
    review = Review(verdict, summary, findings, digests, actor.role, actor.session)
    ledger.log(project, review)
    return review
