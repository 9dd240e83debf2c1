"""The decision before each tool call."""

from __future__ import annotations

import os

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.opencode import limits, permissions, searches, shells
from ocrew_guard.opencode.calls import Call, resolve
from ocrew_guard.opencode.protocol import BeforeAnswer, Memo, ToolCall
from ocrew_guard.policy import claims, freeze, scan, secrets, watch
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.tracking import held_changes, intent, tracker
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
    elif call.tool in ("grep", "glob"):
        searches.skip_the_crews_files(project, actor.role, call)
    elif call.tool == "delegate":
        delegation.check_resume(state, call.agent, call.child)
    elif call.tool.startswith(SENT_AWAY):
        secrets.require_absent(str(call.args), secrets.known(project))
    elif call.tool == "shell":
        answer = shells.prepare(project, actor, call, request.rulebook)
    if call.args != request.args:
        answer = answer._replace(args=call.args)
    return answer


def _prepare_edit(project: Project, actor: Actor, call: Call) -> BeforeAnswer:
    tracked = tracker.new_call(actor, intent.of_edit(project, call.args, call.paths))
    tracked.request = call.id
    tracked.is_edit = True
    tracker.begin(project, tracked)
    with tracker.dropped_on_error(project, tracked), ledger.transaction(project) as tx:
        claimed = claims.take(tx, claims.agent(project, tx.state, actor), tracked.intent.written, "turn")
    return BeforeAnswer(Memo(tracked.id, claimed))


def _require_may_take(project: Project, actor: Actor, call: Call, rulebook: Rulebook) -> None:
    """Taking a held change is as good as making it."""
    wanted = call.args.get("paths")
    names = list(map(str, wanted)) if isinstance(wanted, list) else []
    for path in held_changes.takeable(project, claims.claimable(project, names)):
        permissions.require_editable(project, rulebook, rulebook.of(actor.role), path)
