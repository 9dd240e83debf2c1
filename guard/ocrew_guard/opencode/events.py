"""Answering the plugin's requests."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from ocrew_guard import ledger
from ocrew_guard.core import invoking
from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.records import Mismatch, decode, encode
from ocrew_guard.ledger.events import CallRefused
from ocrew_guard.opencode import after, arrangement, before, diffs, protocol, tools, turns
from ocrew_guard.personal import opt_out
from ocrew_guard.policy import secrets
from ocrew_guard.sandbox import gateway_client
from ocrew_guard.tracking import tracker
from ocrew_guard.workflow import caps, outcome


def main(crew_dir: str) -> int:
    """Answer the one request on standard input. The plugin asks resident.py instead."""
    try:
        request = json.loads(sys.stdin.buffer.read())
        answer = handle(Project(os.path.dirname(crew_dir)), request)
    except (GuardError, OSError, json.JSONDecodeError) as error:
        print(error, file=sys.stderr)
        return 2
    sys.stdout.write(json.dumps(answer))
    return 0


def handle(project: Project, given: dict[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in given.items() if value is not None}
    try:
        answer = _answer(project, fields)
    except Mismatch as mismatch:
        raise GuardError(
            f"The plugin's request does not fit this guard: {mismatch}. Restart OpenCode."
        ) from None
    return encode(answer) or {}


def _answer(project: Project, fields: dict[str, Any]) -> object:
    request = decode(protocol.Request, fields)
    actor = Actor(request.role, request.session, request.parent, request.pid or os.getppid())
    if request.unanswered:
        tracker.abandon(project, request.unanswered)
    try:
        return _dispatch(project, actor, request, fields)
    except Refusal as refusal:
        if not request.tool:
            return protocol.Refused(invoking.respelled(str(refusal)))
        reason = secrets.mask(str(refusal), secrets.known(project))
        reason = diffs.without_closed_hunks(project, fields.get("rulebook"), actor.role, reason)
        ledger.log(project, CallRefused(actor.role, actor.session, request.tool, reason[:500]))
        return protocol.Refused(invoking.respelled(opt_out.with_way_out(project, actor, reason)))


def _dispatch(project: Project, actor: Actor, request: protocol.Request, fields: dict[str, Any]) -> object:
    event = request.event
    if event == "before":
        return before.decide(project, actor, decode(protocol.ToolCall, fields))
    if event == "after":
        return after.conclude(project, actor, decode(protocol.ToolCall, fields))
    if event == "tool":
        args, rulebook, link = fields.get("args", {}), fields.get("rulebook"), fields.get("link")
        text = tools.run(project, actor, request.tool, args, rulebook, link)
        return protocol.ToolAnswer(diffs.without_closed_hunks(project, rulebook, actor.role, text))
    if event == "start":
        return turns.start(project)
    if event == "prompt":
        return turns.prompt(project, actor, decode(protocol.Prompt, fields))
    if event == "meter":
        return caps.judge(project, actor, decode(caps.Readings, fields))
    if event == "outcome":
        return protocol.ToolAnswer(outcome.describe(project, decode(protocol.Outcome, fields).child))
    if event in arrangement.ANSWERS:
        return arrangement.ANSWERS[event](project, actor, fields)
    if event == "idle":
        turns.idle(project, actor, decode(protocol.Idle, fields))
    elif event == "close":
        gateway_client.leave(project, actor.pid)
    else:
        raise GuardError(f"The guard has no request {event!r}. Run `ocrew sync`.")
    return None
