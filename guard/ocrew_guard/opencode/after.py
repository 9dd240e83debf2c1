"""What follows each tool call: note who changed what, and keep secrets out of the result."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import invoking
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.opencode import results, searches
from ocrew_guard.opencode.before import off_limits
from ocrew_guard.opencode.calls import resolve
from ocrew_guard.opencode.protocol import AfterAnswer, ShellMemo, ToolCall
from ocrew_guard.policy import claims, watch
from ocrew_guard.policy.paths import within
from ocrew_guard.sandbox import hints
from ocrew_guard.tracking import ownership, tracker
from ocrew_guard.tracking.calls import Findings


def conclude(project: Project, actor: Actor, request: ToolCall) -> AfterAnswer:
    """Return the result's texts as the model may see them, and a note to add."""
    resolved = resolve(project, request)
    call = resolved.call
    memo, succeeded = request.memo, request.ok
    texts = request.texts
    notes = []
    findings = tracker.end(project, memo.tracked, succeeded) if memo.tracked else Findings()
    if memo.claimed and not succeeded:
        _release_unused(project, actor, memo.claimed)
    if memo.shell:
        notes += _after_shell(project, actor, memo.shell, findings)
        notes.append(_explain_failure(project, actor, str(call.args.get("command", "")), "\n".join(texts)))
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


def _after_shell(project: Project, actor: Actor, memo: ShellMemo, findings: Findings) -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        os.remove(memo.mark)
    trespassed = findings.made if actor.role in project.settings.read_only else []
    notes = [watch.inspect(project, actor.role, memo.snapshot, trespassed)]
    if findings.unclear and not memo.snapshot.sandboxed:
        closed = off_limits(project, ledger.read(project), actor)
        crossed = {path for path in findings.unclear if within(closed, path)}
        findings.unclear = [path for path in findings.unclear if path not in crossed]
        if crossed:
            notes.append(
                f"{listed(crossed)} changed while your command ran, and somebody else has claimed or frozen "
                "that. If your command did it, stop and say so in your report."
            )
    return notes


def _explain_failure(project: Project, actor: Actor, command: str, output: str) -> str:
    hint = hints.after_command(project, actor, command, output)
    unsaved = tracker.read_only(project, actor.role) if hint else []
    mentioned = [path for path in unsaved if path in output]
    return tracker.unsaved_notice(mentioned) if mentioned else hint
