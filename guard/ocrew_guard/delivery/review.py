"""The review gate: what the reviewer is shown, and the verdict that is tied to it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import gates, red_base
from ocrew_guard.ledger.events import ChangeShown, Remark, Review, Verdict
from ocrew_guard.policy import changes, secrets
from ocrew_guard.rules.wildcard import matches_path

LONGEST_DIFF = 40_000
PATHS_SHOWN = 200
SKIP = re.compile(
    r"\bmark\.(skip|xfail)|\bpytest\.(skip|xfail|importorskip)|\bunittest\.(skip|expectedFailure)|@skip"
    r"|\bskipTest\b|\b(it|test|describe|suite)\.(skip|only|todo|fixme)|\bx(it|test|describe)\s*\("
    r"|\bskip:\s*true|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b|collect_ignore|--deselect|--passWithNoTests"
)
TEST_START = re.compile(
    r"\s*((async\s+)?def test\w*|func Test\w+|(it|test)\s*\(\s*(['\"`]).*?\4|#\[(\w+::)?test\])"
)


def show(project: Project, actor: Actor, with_diff: bool) -> str:
    """Describe the crew's change, and note that this reviewer has seen it in this form."""
    state, status = ledger.read(project), changes.dirty(project)
    paths = changes.of_crew(project, state, status)
    ledger.log(project, ChangeShown(actor.session, changes.digests(project, paths)))
    if not paths:
        return "[ocrew] The crew has no uncommitted change, so no verdict is needed for a commit."
    here = state.worktree(project.worktree)
    authors = here.authors
    lines = ["[ocrew] The change under review:"]
    for path in paths[:PATHS_SHOWN]:
        lines.append(
            f"- {path} ({_kind_of_change(status[path])}; {', '.join(authors.get(path, ['merged']))})"
        )
    if len(paths) > PATHS_SHOWN:
        lines.append(f"- and {len(paths) - PATHS_SHOWN} more")
    tests = gates.tests_state(project, state, status, paths)
    lines.append(f"Tests: {gates.TEST_STATES[tests]}.")
    if tests == "red-base" and here.red_base and here.tests:
        earlier = here.red_base.output
        now = here.tests.output[-red_base.OUTPUT_SHOWN :].strip()
        lines.append(f"A new failure is a blocking finding. Before the change:\n{earlier}\nWith it:\n{now}")
    with changes.staged(project, paths) as env:
        options = ("--cached", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix")
        diff = git.git(project, "-c", "core.quotePath=false", "diff", *options, env=env)
    weakened = [
        f"{path}: test file deleted"
        for path in paths
        if "D" in status[path] and matches_path(path, project.settings.test_files)
    ]
    weakened += weakened_tests(diff)
    if weakened:
        lines += ["Tests deleted or skipped, which need a reason:", *(f"- {item}" for item in weakened[:50])]
    if with_diff:
        cut = "\n(Cut here. Read the remaining files yourself.)" if len(diff) > LONGEST_DIFF else ""
        lines += ["", diff[:LONGEST_DIFF] + cut]
    else:
        lines.append("crew_review without a verdict shows the diff, new files included.")
    return secrets.mask("\n".join(lines), secrets.known(project))


def _kind_of_change(status_letters: str) -> str:
    if "D" in status_letters:
        return "deleted"
    if status_letters.startswith(("?", "A")):
        return "new"
    return "changed"


def weakened_tests(diff: str) -> list[str]:
    skipped, removed, added, path = [], [], [], ""
    for line in diff.split("\n"):
        if line.startswith(("--- ", "+++ ")):
            path = path if line[4:] == "/dev/null" else line[4:].strip()
        elif line.startswith(("+", "-")):
            start = TEST_START.match(line[1:200])
            if start and line[0] == "+":
                added.append(start[1])
            elif start:
                removed.append((path, start[1]))
            if line[0] == "+" and SKIP.search(line):
                skipped.append(f"{path}: adds {line[1:].strip()[:100]}")
    gone = []
    for path, test in removed:
        if test in added:  # moved, or edited in place
            added.remove(test)
        else:
            gone.append(f"{path}: removes {test}")
    return gone + skipped


def record(
    project: Project, actor: Actor, verdict: Verdict, summary: str, findings: Sequence[Remark]
) -> Review:
    if actor.role != project.settings.reviewer:
        raise Refusal(f"Only {project.settings.reviewer} gives the verdict. {setting('reviewer')}")
    blocking = any(finding.severity == "blocking" for finding in findings)
    if blocking != (verdict == "changes"):
        raise Refusal('The verdict "changes" needs a blocking finding, and "approve" must have none.')
    state = ledger.read(project)
    digests = changes.digests(project, changes.of_crew(project, state, changes.dirty(project)))
    shown = state.worktree(project.worktree).shown.get(actor.session)
    if shown != digests:
        moved = {path for path, _ in set(digests.items()) ^ set((shown or {}).items())}
        raise Refusal(
            f"No verdict was recorded: you have not seen {listed(moved) or 'the change'} as it is now. "
            f"Read this, then give your verdict again.\n\n{show(project, actor, with_diff=True)}"
        )
    review = Review(verdict, summary, findings, digests, actor.role, actor.session)
    ledger.log(project, review)
    return review
