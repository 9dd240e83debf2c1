"""The tools that the guard offers to agents. An agent's file decides which of them it sees."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import GuardError, Refusal, listed, setting
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.schema import tool
from ocrew_guard.delivery import commit_requests, gates, git_tool, old_code, review, testing
from ocrew_guard.delivery.change import change_of
from ocrew_guard.ledger.events import Remark, Verdict
from ocrew_guard.opencode.runs import Runs
from ocrew_guard.policy import claims, freeze, secrets, watch
from ocrew_guard.policy.paths import covers
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.scheduling.link import Link
from ocrew_guard.tracking import held_changes, ownership, recovery, tracker
from ocrew_guard.tracking.calls import Findings
from ocrew_guard.tracking.intent import Intent
from ocrew_guard.workflow import fix_rounds, view
from ocrew_guard.workflow.tools import TOOLS as WORKFLOW_TOOLS

OUTPUT_OF_A_PASS = 600


def run(
    project: Project, actor: Actor, name: str, args: object, rulebook: Rulebook | None, link: Link | None
) -> str:
    chosen = next(
        (offered for offered in (*Runs(rulebook, link).tools(), *TOOLS) if offered.name == name), None
    )
    if chosen is None:
        raise Refusal(f"The guard has no tool {name}. Ask the person to restart OpenCode.")
    watch.require_unpaused(project, ledger.read(project))
    known = secrets.known(project)
    secrets.require_absent(json.dumps(args, ensure_ascii=False), known)
    try:
        with tracker.running(project, actor, Intent(opaque=name == "crew_git")) as findings:
            text = chosen.run(project, actor, args)
        notes = ownership.notes(Findings(lost=findings.lost, disarmed=findings.disarmed))
        return secrets.mask("\n\n[ocrew] ".join([text, *notes]), known)
    except GuardError as error:
        raise Refusal(str(error)) from None
    finally:
        view.rewrite(project)


class ClaimArguments(NamedTuple):
    paths: list[str]
    task: Annotated[str, "What for"] = ""
    release: Annotated[bool, "Give them up instead"] = False
    take: Annotated[bool, "Make their held changes yours"] = False
    undo: Annotated[bool, "Take back your changes to them"] = False
    message: Annotated[str, "Left for the holder if they are taken"] = ""


def _claim(project: Project, actor: Actor, args: ClaimArguments) -> str:
    paths = claims.claimable(project, args.paths)
    if args.undo:
        return _undo(project, actor, paths)
    if args.take:
        return _take(project, actor, paths)
    with ledger.transaction(project) as tx:
        if args.release:
            mine = [claim for claim in tx.state.claims if claim.session == actor.session]
            ended = [claim for claim in mine if any(covers(path, claim.path) for path in paths)]
            claims.release(tx, ended, "released")
            return f"Released {listed(claim.path for claim in ended) or 'nothing: you hold no claim there'}."
        claims.take(tx, claims.agent(project, tx.state, actor, args.task), paths, "task", args.message)
    return f"Claimed {listed(paths)} until your task ends."


def _take(project: Project, actor: Actor, wanted: list[str]) -> str:
    paths = held_changes.takeable(project, wanted)
    if not paths:
        raise Refusal(f"No change in {listed(wanted)} waits to be taken. A person's changes stay theirs.")
    _claim_for_turn(project, actor, paths)
    held_changes.take(project, actor.role, paths)
    return f"The changes in {listed(paths)} are yours now."


def _undo(project: Project, actor: Actor, wanted: list[str]) -> str:
    changed = held_changes.undoable(project, actor.role, wanted)
    paths = sorted({*changed, *held_changes.removed_by(project, actor.role, wanted)})
    if not paths:
        raise Refusal(
            f"The last change to {listed(wanted)} is not known to be yours. Undo yours with the edit tool."
        )
    _claim_for_turn(project, actor, paths)
    held_changes.undo(project, actor.role, changed)
    still_missing = held_changes.removed_by(project, actor.role, wanted)
    if still_missing:
        recovery.recover(project, still_missing, version="", by=actor.role)
    return f"Took back your changes to {listed(paths)}."


def _claim_for_turn(project: Project, actor: Actor, paths: list[str]) -> None:
    freeze.check_edit(project, ledger.read(project), actor, paths)
    with ledger.transaction(project) as tx:
        claims.take(tx, claims.agent(project, tx.state, actor), paths, "turn")


class RequestArguments(NamedTuple):
    message: Annotated[str, "Commit message"]
    paths: Annotated[Sequence[str], "Default: all"] = ()


def _request_commit(project: Project, actor: Actor, args: RequestArguments) -> str:
    number = commit_requests.from_agent(project, actor, args.message, args.paths)
    return f"Filed as {number}; name it in your report. {project.settings.committer} commits it."


OldCode = Annotated[bool, "Run the change's tests on the old code"]


class TestArguments(NamedTuple):
    old_code: OldCode = False


def _test(project: Project, actor: Actor, args: TestArguments) -> str:
    if not project.settings.test_command.strip():
        return f"Tests: {gates.TEST_STATES['no-command']}. {setting('test_command')}"
    if args.old_code:
        return old_code.run(project, actor.role)
    tests = testing.run(project, actor.role, change_of(project, ledger.read(project)).paths)
    lines = [testing.describe(tests)]
    if gates.judged(project, ledger.read(project), tests) == "red-base":
        lines.append("A person accepted that they failed before this change.")
    shown = testing.OUTPUT_KEPT if tests.result == "failed" else OUTPUT_OF_A_PASS
    lines += [tests.output.strip()[-shown:], fix_rounds.what_follows(project, "tests")]
    return "\n".join(filter(None, lines))


class ReviewArguments(NamedTuple):
    verdict: Verdict | None = None
    summary: str = ""
    findings: Sequence[Remark] = ()
    old_code: OldCode = False


def _review(project: Project, actor: Actor, args: ReviewArguments) -> str:
    if args.old_code and args.verdict is None:
        return old_code.run(project, actor.role)
    review.test_on_a_red_base(project, actor.role)
    if args.verdict is None:
        return review.show(project, actor, with_diff=True)
    given = review.record(project, actor, args.verdict, args.summary, args.findings)
    recorded = f'Recorded "{given.verdict}" for {listed(given.digests) or "no changed file"}.'
    return f"{recorded}\n{fix_rounds.what_follows(project, 'review')}".strip()


TOOLS = [
    tool(
        "crew_claim",
        "Reserve paths against other agents (an edit does so by itself), or undo your changes to them.",
        ClaimArguments,
        _claim,
    ),
    tool(
        "crew_request_commit",
        "Ask for the crew's changes to be committed once they pass the gates.",
        RequestArguments,
        _request_commit,
    ),
    tool(
        "crew_test", "Run the project's tests for the test gate, and record the result.", TestArguments, _test
    ),
    tool(
        "crew_review",
        'Record your verdict; "changes" needs a blocking finding. With no verdict, show the diff.',
        ReviewArguments,
        _review,
    ),
    tool(
        "crew_git",
        "Do git work. commit takes only the crew's changes, needs the review, and runs the tests if they are "
        "stale. branch makes a new one. apply applies a request's patch.",
        git_tool.Arguments,
        git_tool.act,
    ),
    Runs().change_tool(),
    *WORKFLOW_TOOLS,
]
