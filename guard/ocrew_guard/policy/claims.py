"""Who may change which paths right now.

A `task` claim spans the clone's worktrees and ends with its task. A `turn` claim is made by an edit, and
holds in one worktree for one turn. A `person` claim lasts until it is released.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ocrew_guard.core import processes
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import MAIN_WORKTREE, Actor, Project
from ocrew_guard.ledger import Transaction
from ocrew_guard.ledger.events import Claimed, Message, MessagesDelivered, Released, Scope
from ocrew_guard.ledger.state import Claim, State
from ocrew_guard.policy import overrides
from ocrew_guard.policy.paths import covers, overlap

MOST_REPORTED = 8


class Holder(NamedTuple):
    name: str
    session: str
    task: str = ""
    task_id: str = ""
    pid: int = 0


def person(name: str, task: str = "") -> Holder:
    return Holder(name, f"person:{name}", task)


def claimable(project: Project, given: Iterable[str]) -> list[str]:
    paths = [project.relative(path.removesuffix("/**").removesuffix("/*")) for path in given]
    for path in paths:
        if "*" in path or not covers(project.top, project.absolute(path)):
            raise Refusal(
                f"{path} cannot be claimed. Name files or folders of this project, without wildcards."
            )
    return paths


def agent(project: Project, state: State, actor: Actor, task: str = "") -> Holder:
    if not task and actor.session in state.turns:
        task = state.turns[actor.session].task
    return Holder(
        actor.role, actor.session, task, state.planned_task(project.worktree, actor.session), actor.pid
    )


def live(state: State) -> list[Claim]:
    alive = cache(processes.alive)
    return [claim for claim in state.claims if claim.process is None or alive(claim.process)]


def _owns(project: Project, holder: Holder, claim: Claim) -> bool:
    if claim.session == holder.session:
        return True
    if not holder.task_id or claim.scope != "task":
        return False
    return claim.task_id == holder.task_id and claim.worktree == project.worktree


def of_others(project: Project, state: State, holder: Holder) -> list[Claim]:
    found = []
    for claim in live(state):
        holds_here = claim.scope != "turn" or claim.worktree == project.worktree
        if holds_here and not _owns(project, holder, claim):
            found.append(claim)
    return found


def collisions(project: Project, state: State, holder: Holder, paths: Sequence[str]) -> list[Claim]:
    """The claims of others that overlap these paths. Case is ignored, as some file systems ignore it."""
    found = []
    for claim in of_others(project, state, holder):
        if any(overlap(claim.path.lower(), path.lower()) for path in paths):
            found.append(claim)
    return found


def describe(claim: Claim) -> str:
    task = f' for "{claim.task}"' if claim.task else ""
    place = "" if claim.worktree == MAIN_WORKTREE else f" in worktree {claim.worktree}"
    return f"{claim.path} is claimed by {claim.holder}{task}{place}, {age(claim.at)} ago"


def age(since: float) -> str:
    seconds = max(0, int(time.time() - since))
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


def report(found: Sequence[Claim]) -> str:
    return "".join(f"{describe(claim)}.\n" for claim in found[:MOST_REPORTED])


def take(tx: Transaction, holder: Holder, paths: Sequence[str], scope: Scope, message: str = "") -> list[str]:
    """Claim all of the paths or none. Returns those that were not yet the holder's."""
    found = collisions(tx.project, tx.state, holder, paths)
    if found and not (scope == "turn" and overrides.spend(tx, "claim")):
        raise Refusal(report(found).replace("\n", " ") + _advice(tx, holder, found, scope, message))
    held = []
    for claim in live(tx.state):
        lasts_long_enough = scope == "turn" or claim.scope != "turn"
        if lasts_long_enough and _owns(tx.project, holder, claim):
            held.append(claim.path)
    new = [path for path in dict.fromkeys(paths) if not any(covers(mine, path) for mine in held)]
    if new:
        process = processes.identify(holder.pid) if holder.pid else None
        tx.append(Claimed(new, holder.session, process, holder.name, holder.task, holder.task_id, scope))
    return new


def _advice(tx: Transaction, holder: Holder, found: Sequence[Claim], scope: Scope, message: str) -> str:
    if message:
        for session in {claim.session for claim in found}:
            tx.append(Message(to=session, sender=holder.name, text=message))
        return "Your message was left for the holder."
    if scope == "person":
        return "Wait, leave a note with --message, or end the claim with `ocrew claim release --reason`."
    return (
        "Work on other files, or report that you are blocked. crew_claim with a `message` leaves the "
        "holder a note. A person can end a claim with `ocrew claim release`."
    )


def release(tx: Transaction, ended: Iterable[Claim], why: str) -> None:
    by_holder: dict[tuple[str, str], list[str]] = {}
    for claim in ended:
        by_holder.setdefault((claim.session, claim.holder), []).append(claim.path)
    for (session, holder), paths in by_holder.items():
        tx.append(Released(session, paths, holder, why))


def release_task(tx: Transaction, task_id: str) -> None:
    wanted = (task_id, tx.project.worktree)
    ended = [claim for claim in tx.state.claims if (claim.task_id, claim.worktree) == wanted]
    release(tx, ended, "task ended")


def release_turn(tx: Transaction, session: str) -> None:
    """A claim for a task of the plan outlives the turn; every other claim of this session ends."""
    mine = [claim for claim in tx.state.claims if claim.session == session]
    kept = {claim.path for claim in mine if claim.scope == "task" and claim.task_id}
    release(tx, [claim for claim in mine if claim.path not in kept], "turn ended")


def release_dead(tx: Transaction) -> None:
    held = set(live(tx.state))
    release(tx, [claim for claim in tx.state.claims if claim not in held], "holder died")


def collect_messages(tx: Transaction, session: str) -> list[str]:
    mine = [message for message in tx.state.messages if message.to == session]
    if mine:
        tx.append(MessagesDelivered(to=session))
    return [f"Message from {message.sender} about your claim: {message.text}" for message in mine]
