"""Following each call that can change files, from its beginning to its end."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection, Iterator, Sequence

from ocrew_guard.core import processes, tree_events
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import overlap
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.tracking import (
    file_records,
    keys,
    losses,
    memory,
    midcall,
    origins,
    rule_files,
    saves,
    unsaved,
)
from ocrew_guard.tracking.calls import Findings, OpenCall
from ocrew_guard.tracking.intent import Intent
from ocrew_guard.tracking.looking import look, look_at
from ocrew_guard.tracking.memory import Memory


def new_call(actor: Actor, intent: Intent, rulebook: Rulebook | None = None) -> OpenCall:
    call = OpenCall(os.urandom(6).hex(), actor.role, actor.session, processes.identify(actor.pid), intent)
    if rulebook and not intent.only_reads:
        call.opencode_major = rulebook.major
        call.edit_rules = rulebook.of(actor.role).for_tool("edit")
    return call


def survey(project: Project, actor: Actor) -> None:
    """The look at a prompt. At a person's own prompt, old saves are deleted too."""
    with memory.editing(project) as remembered:
        # Background processes ended with their OpenCode, so what has changed since is the person's.
        gone = [call for call in remembered.calls if call.ended and not processes.alive(call.process)]
        _drop(remembered, gone)
        with _dead_calls_dropped(remembered):
            look(project, remembered, at_prompt=not actor.parent)
        if not actor.parent:
            _prune(project, remembered)


@contextlib.contextmanager
def following_leftovers(project: Project, actor: Actor, running: bool) -> Iterator[None]:
    """Surrounds a look at the start or end of a person's turn.

    `running` says whether commands had left processes behind before that look. Those processes stay suspects
    until the first look after their end.
    """
    yield
    if not (running or memory.load(project).calls):
        return
    with memory.editing(project) as remembered:
        lingering = [call for call in remembered.calls if call.ended and call.process.pid == actor.pid]
        if not running:
            _drop(remembered, lingering)
        elif not lingering:  # a program went to the background by itself
            unknown = new_call(actor, Intent(opaque=True, lingers=True))
            unknown.sandboxed = unknown.ended = True
            remembered.calls.append(unknown)


def begin(project: Project, call: OpenCall) -> None:
    """Save the person's work, and open the call. Raises a Refusal if it names data that has no copy."""
    if call.only_reads and not any(other.ended for other in memory.load(project).calls):
        scan.scan(project)  # there is nothing to follow, but the sandbox must still hide a new secret file
        return
    with memory.editing(project) as remembered:
        _look_for(project, remembered, call)
        touched = _unsaved_but_named(project, remembered, call)
        if not touched:
            remembered.calls.append(call)
    if touched:
        raise Refusal(unsaved.notice(touched))


@contextlib.contextmanager
def dropped_on_error(project: Project, call: OpenCall) -> Iterator[None]:
    """Forget the call if it is refused after it began, since OpenCode then never reports its end."""
    try:
        yield
    except BaseException:
        with memory.editing(project) as remembered:
            _drop(remembered, [call])
        raise


def end(project: Project, call_id: str, succeeded: bool = True) -> Findings:
    with memory.editing(project) as remembered:
        call = next((call for call in remembered.calls if call.id == call_id), None)
        if call is None:
            return Findings()
        call.failed = call.is_edit and not succeeded
        if not call.only_reads:
            _look_for(project, remembered, call)
        if succeeded:
            remembered.written_builds.update(origins.written_in_builds(project, call))
        findings = Findings()
        for other in remembered.calls:
            if other is call or (other.ended and other.session == call.session):
                findings.absorb(other.findings)
                other.findings = Findings()
        _close(project, remembered, [call])
    return findings


@contextlib.contextmanager
def running(project: Project, actor: Actor, intent: Intent) -> Iterator[Findings]:
    """For work that the guard does itself. The findings are filled in when the block ends."""
    call, findings = new_call(actor, intent), Findings()
    begin(project, call)
    try:
        yield findings
    finally:
        findings.absorb(end(project, call.id))


def end_turn(project: Project, session: str) -> None:
    """Close the calls that were interrupted, and note what background processes have written."""
    if any(call.session == session or call.ended for call in memory.load(project).calls):
        with memory.editing(project) as remembered:
            interrupted = [call for call in remembered.calls if call.session == session and not call.ended]
            look(project, remembered)
            _close(project, remembered, interrupted)


def rest(project: Project) -> None:
    """After a person's turn, and when OpenCode closes. No key may stay in the saves from now on."""
    if not os.path.isdir(saves.folder(project)):
        return
    # The earlier memories hold the text of each edit.
    with memory.editing(project, drops_earlier=True) as remembered:
        if remembered.calls or keys.has_copies(project):
            # A look after OpenCode has closed would take all background writes for the person's.
            with _dead_calls_dropped(remembered):
                look(project, remembered)
        if all(call.ended for call in remembered.calls):
            keys.delete_copies(project, remembered)


def abandon(project: Project, requests: Collection[str]) -> None:
    """The guard failed during these calls, each given as `SESSION ID`.

    If they stayed open, whatever the person saves next would count as theirs.
    """
    with memory.editing(project) as remembered:
        abandoned = [call for call in remembered.calls if f"{call.session} {call.request}" in requests]
        for call in abandoned:
            call.failed = True
        look(project, remembered)
        _close(project, remembered, abandoned)


def read_only(project: Project, role: str) -> list[str]:
    """The person's data of which there is no copy."""
    return unsaved.read_only(project, memory.load(project), role)


def _look_for(project: Project, remembered: Memory, call: OpenCall) -> None:
    """The look at a call's beginning or end. Where it is quicker, only at what the call can change."""
    with _dead_calls_dropped(remembered):
        if tree_events.is_watched(project.top) or not call.named_paths:
            look(project, remembered)
        else:
            renamed = [] if call.is_edit else rule_files.disarm_new(project, remembered)
            look_at(project, remembered, [*call.named_paths, *renamed])


@contextlib.contextmanager
def _dead_calls_dropped(remembered: Memory) -> Iterator[None]:
    """The calls of an OpenCode that has died count for one more look, and only as suspects."""
    dead = [call for call in remembered.calls if not processes.alive(call.process)]
    for call in dead:
        call.failed = True
    yield
    _drop(remembered, dead)


def _drop(remembered: Memory, calls: Sequence[OpenCall]) -> None:
    ids = {call.id for call in calls}
    remembered.calls = [call for call in remembered.calls if call.id not in ids]


def _close(project: Project, remembered: Memory, calls: list[OpenCall]) -> None:
    """Forget these calls. Of those that may have left a process running, each session's last one stays."""
    midcall.settle(project, remembered, calls)
    if any(call.intent.opaque for call in calls):
        remembered.last_command_ended = time.time()
    _drop(remembered, calls)
    for call in calls:
        if call.intent.lingers:
            _drop(remembered, [one for one in remembered.calls if one.ended and one.session == call.session])
            call.ended = True
            call.intent = Intent(opaque=True, lingers=True)
            remembered.calls.append(call)


def _unsaved_but_named(project: Project, remembered: Memory, call: OpenCall) -> list[str]:
    if call.sandboxed:
        return []  # the sandbox makes that data read-only
    named = [*call.intent.written, *call.intent.removed]
    protected = unsaved.read_only(project, remembered, call.role)
    return [path for path in protected if any(overlap(path, other) for other in named)]


def _prune(project: Project, remembered: Memory) -> None:
    known = losses.load(project)
    if known:
        losses.store(project, known)  # which leaves out the old ones
    needed = {loss.digest for loss in (*losses.load(project), *remembered.midcall_versions)}
    for record in file_records.load(project).values():
        needed |= record.versions
    saves.prune(project, needed, losses.oldest_kept())
