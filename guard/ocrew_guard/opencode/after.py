"""What follows each tool call: note who changed what, and keep secrets out of the result."""

from __future__ import annotations

from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import invoking
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.wording import without_colour
from ocrew_guard.opencode import results, searches, shells
from ocrew_guard.opencode.calls import resolve
from ocrew_guard.opencode.protocol import AfterAnswer, ToolCall
from ocrew_guard.policy import claims
from ocrew_guard.tracking import ownership, tracker
from ocrew_guard.tracking.calls import Findings


def conclude(project: Project, actor: Actor, request: ToolCall) -> AfterAnswer:
    """Return the result's texts as the model may see them, and a note to add."""
    resolved = resolve(project, request)
    memo, succeeded = request.memo, request.ok
    texts = request.texts
    if resolved.call.tool == "shell":
        # Colour codes cost tokens, and would keep the filters below from recognising a file's name.
        texts = [without_colour(text) for text in texts]
    notes = []
    findings = tracker.end(project, memo.tracked, succeeded) if memo.tracked else Findings()
    if memo.claimed and not succeeded:
        _release_unused(project, actor, memo.claimed)
    if memo.shell:
        notes += shells.inspect(project, actor, memo.shell, findings)
        notes.append(shells.explain_failure(project, actor, resolved.call.command, "\n".join(texts)))
    notes += ownership.notes(findings)
    texts = searches.without_closed_files(project, request, actor.role, texts)
    if succeeded and any(message.to == actor.session for message in ledger.read(project).messages):
        with ledger.transaction(project) as tx:
            notes += claims.collect_messages(tx, actor.session)
    return AfterAnswer(
        texts=results.masked(project, request, resolved, texts),
        note="".join(f"\n\n[ocrew] {invoking.respelled(note)}" for note in notes if note),
    )


def _release_unused(project: Project, actor: Actor, claimed: Sequence[str]) -> None:
    """OpenCode's own rules may have denied the edit."""
    with ledger.transaction(project) as tx:
        mine = [claim for claim in tx.state.claims if claim.session == actor.session]
        claims.release(tx, [claim for claim in mine if claim.path in claimed], "edit failed")
