"""The decision before each tool call."""

from __future__ import annotations

import os
import re
import shlex

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.people import shells_dir
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.state import State
from ocrew_guard.opencode import limits, permissions, searches
from ocrew_guard.opencode.calls import Call, resolve
from ocrew_guard.opencode.protocol import BeforeAnswer, Memo, ShellMemo, ToolCall
from ocrew_guard.policy import claims, freeze, reading, scan, secrets, watch
from ocrew_guard.policy.paths import covers, is_secret
from ocrew_guard.policy.reading import secret_refusal
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox import formatters, launch, reach
from ocrew_guard.tracking import held_changes, intent, tracker
from ocrew_guard.tracking.intent import Intent
from ocrew_guard.workflow import delegation

HARMLESS = ("read", "grep", "glob", "list", "todowrite", "question")
OWN_TOOLS = "crew_"
SENT_AWAY = ("forge_", "webfetch", "websearch")


def decide(project: Project, actor: Actor, request: ToolCall) -> BeforeAnswer:
    """Raise a refusal, or return the arguments to use and a memo that comes back after the call."""
    if not actor.role:
        raise Refusal("OpenCode did not say which agent this is. Ask the person to run `ocrew doctor`.")
    if request.opencode_major == 2 and os.path.realpath(request.directory) != project.root:
        raise Refusal(
            "OpenCode 2 reads the agents' rules from the folder that it starts in. "
            f"Ask the person to start it in {project.root}."
        )
    resolved = resolve(project, request)
    call = resolved.call
    found = scan.recent(project) if resolved.named else scan.Found([], [])
    limits.require_within(project, request.rulebook, actor.role, resolved, found)
    if call.tool == "crew_claim" and call.args.get("take") and request.rulebook:
        _require_may_take(project, actor, call, request.rulebook)
    if call.tool.startswith(OWN_TOOLS):
        return BeforeAnswer(Memo())  # the guard judges the rest as it runs them
    state = ledger.read(project)
    if call.tool not in HARMLESS:
        watch.require_unpaused(project, state)
    answer = BeforeAnswer(Memo())
    if call.tool == "edit":
        freeze.check_edit(project, state, actor, call.paths)
        answer = _prepare_edit(project, actor, call)
    elif call.tool == "grep":
        searches.skip_the_crews_files(project, actor.role, call)
    elif call.tool == "delegate":
        delegation.check_resume(state, call.agent, call.child)
    elif call.tool.startswith(SENT_AWAY):
        secrets.require_absent(str(call.args), secrets.known(project))
    elif call.tool == "shell":
        answer = _prepare_shell(project, state, actor, call, request)
    return answer if call.args == request.args else answer._replace(args=call.args)


def _prepare_edit(project: Project, actor: Actor, call: Call) -> BeforeAnswer:
    inside = [path for path in call.paths if covers(project.top, project.absolute(path))]
    tracked = tracker.new_call(actor, Intent(written=inside))
    tracked.request = call.id
    tracked.is_edit = True
    tracker.begin(project, tracked)
    with tracker.dropped_on_error(project, tracked), ledger.transaction(project) as tx:
        claimed = claims.take(tx, claims.agent(project, tx.state, actor), inside, "turn")
    return BeforeAnswer(Memo(tracked.id, claimed))


def _require_may_take(project: Project, actor: Actor, call: Call, rulebook: Rulebook) -> None:
    """Taking a held change is as good as making it."""
    wanted = call.args.get("paths")
    names = list(map(str, wanted)) if isinstance(wanted, list) else []
    for path in held_changes.takeable(project, claims.claimable(project, names)):
        permissions.require_editable(project, rulebook, rulebook.of(actor.role), path)


def off_limits(project: Project, state: State, actor: Actor) -> list[str]:
    others = claims.of_others(project, state, claims.agent(project, state, actor))
    return [*(claim.path for claim in others), *freeze.frozen_paths(state)]


def _prepare_shell(
    project: Project, state: State, actor: Actor, call: Call, request: ToolCall
) -> BeforeAnswer:
    folder = project.absolute(str(call.args.get("workdir") or "."))
    tracked = tracker.new_call(
        actor, intent.of_command(project, str(call.args.get("command", "")), folder), request.rulebook
    )
    tracked.request = call.id
    tracked.closed = off_limits(project, state, actor)
    tracked.sandboxed = project.settings.sandbox.mode != "off"
    tracked.intent.lingers |= bool(call.args.get("background"))
    if tracked.sandboxed and actor.role in project.settings.read_only:
        tracked.intent = Intent()
    tracker.begin(project, tracked)
    with tracker.dropped_on_error(project, tracked):
        script, memo = _launch(project, actor, call, request, tracked.closed, tracked.intent.formats)
    return BeforeAnswer(Memo(tracked.id, shell=memo), launch=script)


def _launch(
    project: Project, actor: Actor, call: Call, request: ToolCall, closed: list[str], formats: bool
) -> tuple[str, ShellMemo]:
    found = scan.recent(project)  # the tracker has just scanned
    hidden = reading.untracked_closed(project, request.rulebook.of(actor.role)) if request.rulebook else []
    confinement = reach.confinement(project, actor.role, found, closed, hidden)
    if formats:
        command = str(call.args["command"])
        confinement = formatters.discarding_writes(project, confinement, [*found.protected, *closed], command)
    script, sandboxed = launch.prepare(project, confinement, actor.pid)
    needs = project.settings.needs_of(actor.role)
    if call.args.get("background") and (not sandboxed or needs.env or needs.files):
        raise Refusal(
            "The guard cannot keep secrets out of a background command's output here. Run it in the "
            "foreground; for a server, end the command with `> /tmp/server.log 2>&1 &`."
        )
    mark = ""
    if not sandboxed:
        _check_words(project, actor, call)
        os.makedirs(shells_dir(project), exist_ok=True)
        mark = os.path.join(shells_dir(project), f"{actor.pid}-{os.urandom(4).hex()}")
        script = f"echo $$ > {shlex.quote(mark)}\n{script}"
    launch.wrapper(project)  # OpenCode falls back to a plain shell if it is missing
    return script, ShellMemo(watch.snapshot(project, found, sandboxed), mark)


def _check_words(project: Project, actor: Actor, call: Call) -> None:
    """With no sandbox to hide a secret file, at least refuse a command that names it."""
    needed = project.settings.needs_of(actor.role).files
    folder = project.absolute(str(call.args.get("workdir") or "."))
    for word in set(re.split(r"""[\s;|&<>()=:,'"`\0]+""", str(call.args.get("command", "")))):
        full = os.path.join(folder, os.path.expanduser(word.replace("$HOME", "~")))
        if word and os.path.isfile(full):
            path = project.relative(full)
            if is_secret(project, path) and not (matches_path(path, needed) or matches_path(word, needed)):
                raise secret_refusal(word)
