"""What follows each tool call: note who changed what, and keep secrets out of the result."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.opencode import results, searches
from ocrew_guard.opencode.before import off_limits
from ocrew_guard.opencode.calls import resolve
from ocrew_guard.opencode.protocol import AfterAnswer, ShellMemo, ToolCall
from ocrew_guard.policy import changes, claims, watch
from ocrew_guard.policy.paths import covers
from ocrew_guard.sandbox import hints


def conclude(project: Project, actor: Actor, request: ToolCall) -> AfterAnswer:
    """Return the result's texts as the model may see them, and a note to add."""
    resolved = resolve(project, request)
    call = resolved.call
    memo, succeeded = request.memo, request.ok
    texts = request.texts
    notes = []
    if call.tool == "edit":
        _after_edit(project, actor, call.paths if succeeded else [], memo.claimed)
    elif call.tool == "shell" and memo.shell:
        hint = hints.after_command(project, actor, str(call.args.get("command", "")), "\n".join(texts))
        notes += [_after_shell(project, actor, memo.shell), hint]
    texts = searches.without_closed_files(project, request, actor.role, texts)
    if succeeded and any(message.to == actor.session for message in ledger.read(project).messages):
        with ledger.transaction(project) as tx:
            notes += claims.collect_messages(tx, actor.session)
    return AfterAnswer(
        texts=results.masked(project, request, resolved, texts),
        note="".join(f"\n\n[ocrew] {note}" for note in notes if note),
    )


def _after_edit(project: Project, actor: Actor, written: list[str], claimed: Sequence[str]) -> None:
    with ledger.transaction(project) as tx:
        changes.record(tx, actor.role, written)
        if not written:  # OpenCode's own rules may have denied it
            mine = [claim for claim in tx.state.claims if claim.session == actor.session]
            claims.release(tx, [claim for claim in mine if claim.path in claimed], "edit failed")


def _after_shell(project: Project, actor: Actor, memo: ShellMemo) -> str:
    with contextlib.suppress(FileNotFoundError):
        os.remove(memo.mark)
    read_only, sandboxed = actor.role in project.settings.read_only, memo.snapshot.sandboxed
    state = ledger.read(project)
    changed = [] if read_only and sandboxed else changes.made_since(project, state, memo.started)
    # A change under somebody's claim is taken to be the holder's, who may be at work beside this command.
    closed = off_limits(project, state, actor)
    own = [path for path in changed if not any(covers(outer, path) for outer in closed)]
    if own and not read_only:
        with ledger.transaction(project) as tx:
            changes.record(tx, actor.role, own)
    paused = watch.inspect(project, actor.role, memo.snapshot, own if read_only else [])
    if paused or sandboxed or own == changed:
        return paused
    return (
        f"{listed(set(changed) - set(own))} changed while your command ran, and somebody else has claimed or "
        "frozen that. If your command did it, stop and say so in your report."
    )
