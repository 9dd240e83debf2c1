"""What comes before and after an agent's shell command."""

from __future__ import annotations

import contextlib
import os
import re
import shlex

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.people import shells_dir
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.opencode.calls import Call
from ocrew_guard.opencode.protocol import BeforeAnswer, Memo, ShellMemo
from ocrew_guard.policy import claims, freeze, reading, scan, watch
from ocrew_guard.policy.paths import is_secret, within
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox import formatters, hints, launch, reach
from ocrew_guard.tracking import commands, tracker, unsaved
from ocrew_guard.tracking.calls import Findings, OpenCall
from ocrew_guard.tracking.intent import Intent

BETWEEN_WORDS = re.compile(r"""[\s;|&<>()=:,'"`\0]+""")


def prepare(project: Project, actor: Actor, call: Call, rulebook: Rulebook | None) -> BeforeAnswer:
    """Save the person's work, and answer with the script that runs the command."""
    intent = commands.of_command(project, call.command, call.folder(project))
    tracked = tracker.new_call(actor, intent, rulebook)
    tracked.request = call.id
    tracked.closed = _off_limits(project, actor)
    tracked.sandboxed = project.settings.sandbox.mode != "off"
    if call.args.get("background"):
        tracked.intent.lingers = True
    if tracked.sandboxed and actor.role in project.settings.read_only:
        tracked.intent = Intent()
    tracker.begin(project, tracked)
    with tracker.dropped_on_error(project, tracked):
        script, memo = _launch(project, actor, call, rulebook, tracked)
    return BeforeAnswer(Memo(tracked.id, shell=memo), launch=script)


def _off_limits(project: Project, actor: Actor) -> list[str]:
    """The paths that others have claimed, and those that are frozen."""
    state = ledger.read(project)
    others = claims.of_others(project, state, claims.agent(project, state, actor))
    return [*(claim.path for claim in others), *freeze.frozen_paths(state)]


def _launch(
    project: Project, actor: Actor, call: Call, rulebook: Rulebook | None, tracked: OpenCall
) -> tuple[str, ShellMemo]:
    found = scan.recent(project)  # the tracker has just scanned
    hidden = []
    if rulebook:
        hidden = reading.untracked_closed(project, rulebook.of(actor.role))
    confinement = reach.confinement(project, actor.role, found, tracked.closed, hidden)
    if tracked.intent.formats:
        read_only = [*found.protected, *tracked.closed]
        confinement = formatters.discarding_writes(project, confinement, read_only, call.command)
    script, sandboxed = launch.prepare(project, confinement, actor.pid)
    needs = project.settings.needs_of(actor.role)
    if call.args.get("background") and (not sandboxed or needs.env or needs.files):
        raise Refusal(
            "The guard cannot keep secrets out of a background command's output here. Run it in the "
            "foreground; for a server, end the command with `> /tmp/server.log 2>&1 &`."
        )
    mark = ""
    if not sandboxed:
        _require_no_secret_named(project, actor.role, call)
        os.makedirs(shells_dir(project), exist_ok=True)
        mark = os.path.join(shells_dir(project), f"{actor.pid}-{os.urandom(4).hex()}")
        script = f"echo $$ > {shlex.quote(mark)}\n{script}"
    launch.wrapper(project)  # OpenCode falls back to a plain shell if it is missing
    return script, ShellMemo(watch.snapshot(project, found, sandboxed), mark)


def _require_no_secret_named(project: Project, role: str, call: Call) -> None:
    """With no sandbox to hide a secret file, at least refuse a command that names it."""
    needed = project.settings.needs_of(role).files
    for word in set(BETWEEN_WORDS.split(call.command)):
        full = os.path.join(call.folder(project), os.path.expanduser(word.replace("$HOME", "~")))
        if not os.path.isfile(full):
            continue
        path = project.relative(full)
        if is_secret(project, path) and not (matches_path(path, needed) or matches_path(word, needed)):
            raise reading.secret_refusal(word)


def inspect(project: Project, actor: Actor, memo: ShellMemo, findings: Findings) -> list[str]:
    """Notes on what the command changed and may not change."""
    with contextlib.suppress(FileNotFoundError):
        os.remove(memo.mark)
    trespassed = findings.made if actor.role in project.settings.read_only else []
    notes = [watch.inspect(project, actor.role, memo.snapshot, trespassed)]
    if findings.unclear and not memo.snapshot.sandboxed:
        off_limits = _off_limits(project, actor)
        crossed = {path for path in findings.unclear if within(off_limits, path)}
        findings.unclear = [path for path in findings.unclear if path not in crossed]
        if crossed:
            notes.append(
                f"{listed(crossed)} changed while your command ran, and somebody else has claimed or frozen "
                "that. If your command did it, stop and say so in your report."
            )
    return notes


def explain_failure(project: Project, actor: Actor, command: str, output: str) -> str:
    """Nothing, unless the command ran into the sandbox."""
    hint = hints.after_command(project, actor, command, output)
    if not hint:
        return ""
    mentioned = [path for path in tracker.read_only(project, actor.role) if path in output]
    return unsaved.notice(mentioned) if mentioned else hint
