"""The plugin's requests: one JSON object on standard input, one on standard output."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.records import encode
from ocrew_guard.ledger import ledger
from ocrew_guard.ledger.state import STEPS


def main(crew_dir: str) -> int:
    try:
        request = json.loads(sys.stdin.buffer.read())
        if request["event"] == "tool":
            import signal

            # The person stopped the call: unwind, so that a running test command or git ends too.
            signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        answer = handle(Project(os.path.dirname(crew_dir)), request)
    except (GuardError, OSError, json.JSONDecodeError) as error:
        print(error, file=sys.stderr)
        return 2
    sys.stdout.write(json.dumps(answer))
    return 0


def handle(project: Project, request: dict[str, Any]) -> dict[str, Any]:
    names = (request.get(key) or "" for key in ("role", "session", "parent"))
    actor = Actor(next(names), next(names), next(names), request.get("pid") or os.getppid())
    try:
        return _dispatch(project, actor, request)
    except Refusal as refusal:
        if "tool" not in request:
            return {"refuse": str(refusal)}
        from ocrew_guard.policy import secrets

        reason = secrets.mask(str(refusal), secrets.known(project))
        ledger.log(
            project,
            "refusal",
            role=actor.role,
            session=actor.session,
            tool=request["tool"],
            reason=reason[:500],
        )
        return {"refuse": reason}


def _dispatch(project: Project, actor: Actor, request: dict[str, Any]) -> dict[str, Any]:
    """Each request imports only what it needs: two of them surround every tool call."""
    event = request["event"]
    if event == "before":
        from ocrew_guard.opencode.before import decide

        return decide(project, actor, request)
    if event == "after":
        from ocrew_guard.opencode.after import conclude

        return conclude(project, actor, request)
    if event == "tool":
        from ocrew_guard.opencode.tools import run

        return {"text": run(project, actor, request["tool"], request.get("args") or {})}
    if event == "settings":
        return {"settings": encode(project.settings)}
    if event == "log" and request["kind"] not in STEPS:
        ledger.log(project, request["kind"], **request.get("fields", {}))
        return {}

    from ocrew_guard.opencode import turns

    if event == "start":
        return turns.start(project)
    if event == "prompt":
        return turns.prompt(project, actor, request)
    if event == "idle":
        turns.idle(project, actor, request.get("usage", {}))
        return {}
    raise GuardError(f"The guard has no request {event!r}. Run `ocrew sync`.")
