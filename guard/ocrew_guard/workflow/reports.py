"""What a subagent hands back: a report on its task, or a vote."""

from __future__ import annotations

from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger import ledger
from ocrew_guard.policy import claims
from ocrew_guard.workflow import ballots, freeze
from ocrew_guard.workflow.state import Record, board_of
from ocrew_guard.workflow.wording import one_line


def crew_report(project: Project, actor: Actor, args: Record) -> str:
    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        name = flow["sessions"].get(actor.session, {}).get("task")
        task = board_of(flow, project.tree)["tasks"].get(name)
        frozen_by = freeze.holding(flow, project.tree, name) if task else []
        status = "blocked" if frozen_by else args["status"]
        tx.append(
            "report",
            role=actor.role,
            session=actor.session,
            task=name,
            status=status,
            summary=one_line(args["summary"]),
            by_hand=[one_line(step) for step in args.get("by_hand", [])],
        )
        if task and task["planned"] and status == "done":
            claims.release_task(tx, name)
    return f"Recorded as {status}" + (f": escalation {listed(frozen_by)} is open." if frozen_by else ".")


def crew_vote(project: Project, actor: Actor, args: Record) -> str:
    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        name = flow["sessions"].get(actor.session, {}).get("ballot")
        ballot = board_of(flow, project.tree)["ballots"].get(name)
        if ballot is None:
            raise Refusal(
                "Only a fresh subagent whose brief opens with `Ballot: ID` votes, so that none judges "
                "its own work. Give your opinion in your report."
            )
        if actor.session in ballot["votes"]:
            raise Refusal(f"You have cast your one vote on {name}.")
        if not ballots.votes_missing(ballot):
            raise Refusal(f"Ballot {name} is already decided.")
        points = ballots.read_vote(ballot, args.get("choice"), args.get("scores", []))
        if points is None:
            wanted = "`scores` with each" if ballot["method"] == "jury" else "a `choice` of one"
            raise Refusal(f"Ballot {name} takes {wanted} of: {', '.join(ballot['options'])}.")
        reason = one_line(args["reason"])
        tx.append("vote", ballot=name, role=actor.role, session=actor.session, points=points, reason=reason)
    # The count stays unseen until it is final, which keeps the votes independent.
    if ballots.votes_missing(ballot):
        return "Vote recorded."
    return f"Vote recorded. Ballot {name} is decided: {ballots.tally(ballot)}."
