"""Whether a job may start. A run can start only what the lead could have delegated itself."""

from __future__ import annotations

from typing import Callable

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.workflow_events import SpawnRefused
from ocrew_guard.models import router
from ocrew_guard.policy import claims, freeze
from ocrew_guard.scheduling.jobs import Job
from ocrew_guard.workflow import briefs, delegation

# Applies the lead's rules to a job. Returns the brief as it may be sent, or raises a Refusal.
Vet = Callable[[Job], str]


def rehearse(project: Project, lead: Actor, job: Job) -> None:
    """Raise the refusal that the subagent would meet, so that no session is made in vain.

    The decision that counts is taken when the brief arrives, as for every other subagent.
    """
    unsaved = ledger.rehearsal(project)
    subagent = Actor(job.role, "", lead.session, lead.pid)
    brief = briefs.read(unsaved.state.board(project.worktree), job.brief)
    claim_paths(unsaved, subagent, job)
    try:
        delegation.admit(unsaved, subagent, brief)
    except Refusal as refusal:
        unit = unsaved.state.session(lead.session).unit
        ledger.log(project, SpawnRefused(job.role, unit, str(refusal)))
        raise


def claim_paths(tx: ledger.Transaction, subagent: Actor, job: Job) -> None:
    frozen = freeze.reasons(tx.state, job.paths)
    if frozen:
        raise Refusal(" ".join(frozen))
    holder = claims.Holder(job.role, subagent.session, job.title, pid=subagent.pid)
    taken = claims.collisions(tx.project, tx.state, holder, job.paths)
    if taken:
        raise Refusal(claims.report(taken).strip())
    claims.take(tx, holder, job.paths, "turn")


def model_for(project: Project, job: Job) -> str:
    """Nothing for the role's own. A profile stands for its role's tier also where there is no router."""
    settings = project.settings
    if job.tier in ("", settings.tier_of(job.role)):
        return ""
    for role in settings.roles:
        if settings.tier_of(role) == job.tier:
            return router.profile_of(role)
    tiers = {settings.tier_of(role) for role in settings.roles}
    raise Refusal(f"No role of this crew is on the tier {job.tier}. Its tiers: {listed(tiers)}.")
