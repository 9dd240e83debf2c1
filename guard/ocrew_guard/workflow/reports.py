"""What a subagent hands back: a report on its task, or a vote."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.schema import Range
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery import refusals
from ocrew_guard.ledger.workflow_events import ChecksByHand, Reported, Voted
from ocrew_guard.policy import claims, freeze
from ocrew_guard.workflow.plan_arguments import ByHand

TOP_SCORE = 10
Status = Literal["done", "partial", "blocked"]
STATUSES: dict[str, Status] = {
    "done": "done",
    "partial": "partial",
    "blocked": "blocked",
    "escalated": "blocked",
}
# In small letters the word must stand alone, since "Done with half of it" is no status.
STATUS_LINE = re.compile(
    r"^[^\w\n]*(?i:status[^\w\n]+)?"
    r"((?:DONE|PARTIAL|BLOCKED|ESCALATED)\b|(?i:done|partial|blocked|escalated)(?= ?(?:[^\w\s]|$)))"
    r"[*_\]]*[\s:.,!\u2013\u2014-]*",
    re.MULTILINE,
)
BY_HAND_LINE = re.compile(r"^[^\w\n]*(?:try )?by hand[*_]*:[*_ ]*(\S.*)", re.IGNORECASE | re.MULTILINE)
SUMMARY_LENGTH = 200


class ReportArguments(NamedTuple):
    status: Status
    summary: Annotated[str, "The result, in two sentences"]
    by_hand: ByHand = ()


class Score(NamedTuple):
    option: str
    score: Annotated[int, Range(0, TOP_SCORE), "On a jury"]


class VoteArguments(NamedTuple):
    reason: str
    choice: Annotated[str, "On a majority ballot"] = ""
    scores: Sequence[Score] = ()


def read_reply(reply: str) -> ReportArguments | None:
    """A reply should open with its status. Where it stands lower down, only one in capitals counts."""
    reply = reply.replace("\r\n", "\n").strip()
    for found in STATUS_LINE.finditer(reply):
        if found.start() == 0 or found[1].isupper():
            summary = BY_HAND_LINE.sub("", reply[found.end() :]).strip() or reply[: found.start()]
            status = STATUSES[found[1].lower()]
            return ReportArguments(status, one_line(summary, SUMMARY_LENGTH), BY_HAND_LINE.findall(reply))
    return None


def is_unfinished(reply: str) -> bool:
    """Whether the reply says that work is left. One with no status does not."""
    report = read_reply(reply)
    return report is not None and report.status != "done"


def take_from_reply(tx: ledger.Transaction, actor: Actor, reply: str) -> None:
    """What a tool has recorded in this turn stands: a report, a verdict or an escalation."""
    task = tx.state.board(tx.project.worktree).tasks.get(tx.state.session(actor.session).task)
    report = read_reply(reply)
    if task is None or report is None:
        return
    if task.status == "running":
        _record(tx, actor, report)
    elif report.by_hand:
        tx.append(ChecksByHand([one_line(check) for check in report.by_hand]))


def _record(tx: ledger.Transaction, actor: Actor, report: ReportArguments) -> str:
    worktree, name = tx.project.worktree, tx.state.session(actor.session).task
    task = tx.state.board(worktree).tasks.get(name)
    frozen_by = freeze.holding(tx.state, worktree, name) if task else []
    refusal = refusals.left_undone(tx.project, tx.state, actor) if report.status == "done" else ""
    status = "blocked" if frozen_by or refusal else report.status
    summary = one_line(refusal, SUMMARY_LENGTH) or one_line(report.summary)
    by_hand = [one_line(check) for check in report.by_hand]
    tx.append(Reported(actor.role, actor.session, name, status, summary, by_hand))
    if task and task.planned and status == "done":
        claims.release_task(tx, name)
    if frozen_by:
        return f"Recorded as {status}: escalation {listed(frozen_by)} is open."
    return f"Recorded as {status}. {refusal}".strip()


def crew_report(project: Project, actor: Actor, args: ReportArguments) -> str:
    with ledger.transaction(project) as tx:
        return _record(tx, actor, args)


def crew_vote(project: Project, actor: Actor, args: VoteArguments) -> str:
    with ledger.transaction(project) as tx:
        name = tx.state.session(actor.session).ballot
        ballot = tx.state.board(project.worktree).ballots.get(name)
        if ballot is None:
            raise Refusal(
                "Only a fresh subagent whose brief opens with `Ballot: ID` votes, so that none judges "
                "its own work. Give your opinion in your report."
            )
        if actor.session in ballot.votes:
            raise Refusal(f"You have cast your one vote on {name}. End your turn.")
        if not ballot.votes_missing():
            raise Refusal(f"Ballot {name} is already decided. End your turn.")
        points = ballot.points_of(args.choice, list(args.scores))
        if points is None:
            wanted = "`scores` with each" if ballot.terms.method == "jury" else "a `choice` of one"
            raise Refusal(f"Ballot {name} takes {wanted} of: {', '.join(ballot.terms.options)}.")
        tx.append(Voted(name, actor.role, actor.session, points, one_line(args.reason)))
    # The count stays unseen until it is final, which keeps the votes independent.
    if ballot.votes_missing():
        return "Vote recorded."
    return f"Vote recorded. Ballot {name} is decided: {ballot.tally()}."
