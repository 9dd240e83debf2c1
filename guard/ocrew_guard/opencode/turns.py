"""The start and end of OpenCode, of a person's prompt and of a subagent's turn."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any

from ocrew_guard.core import people, processes, trust
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import githooks, review
from ocrew_guard.ledger import ledger
from ocrew_guard.policy import changes, claims, secrets
from ocrew_guard.policy.paths import is_secret
from ocrew_guard.sandbox import sandbox
from ocrew_guard.workflow import hooks as workflow

SUBAGENT_PREAMBLE = "You are a subagent spawned by another session."
SHORTEST_TEMPLATE = 20


def start(project: Project) -> dict[str, Any]:
    """Set the clone up, and tell the plugin what it needs."""
    from ocrew_guard.opencode.tools import TOOLS

    people.require_person(project)  # an agent must not start a second OpenCode and speak as the person
    settings = project.settings
    if "OCREW_PROBE" in os.environ:  # the doctor is asking whether OpenCode gets this far
        write_atomically(os.environ["OCREW_PROBE"], "")
    else:
        githooks.install(project)
        _clear_the_dead(project)
        workflow.refresh(project)
        with contextlib.suppress(OSError):  # with a read-only home folder, the doctor asks instead
            trust.remember(project)
    return {
        "python": os.path.realpath(sys.executable),
        "bwrap": sandbox.probe()[0],
        "shell": sandbox.wrapper(project),
        "prefix": project.prefix,
        "roles": settings.roles,
        "router": settings.router_url.rstrip("/") + "/v1",
        "tools": [{"name": t.name, "description": t.description, "input": t.arguments} for t in TOOLS],
    }


def prompt(project: Project, actor: Actor, request: dict[str, Any]) -> dict[str, Any]:
    """Text to add to a prompt, its own texts with secrets masked, and the files to detach."""
    known = secrets.known(project)
    detach = [
        path
        for path in request.get("files", [])
        if is_secret(project, project.relative(path))
        or is_secret(project, os.path.relpath(path, project.root))
    ]
    notes = [f"[ocrew] {os.path.basename(path)} holds secrets, so it was not attached." for path in detach]
    return {
        "add": "\n\n".join(filter(None, [*notes, _begin(project, actor, request, known)])),
        "typed": [secrets.mask_prompt(project, text, known) for text in request.get("typed", [])],
        "attached": [secrets.mask(text, known, whole_lines=True) for text in request.get("attached", [])],
        "detach": detach,
    }


def _begin(project: Project, actor: Actor, request: dict[str, Any], known: secrets.Known) -> str:
    text = secrets.mask(request.get("text", ""), known)
    if not actor.parent:
        githooks.install(project)
        _clear_the_dead(project)
        changes.survey(project)
        command = request["command"] if "command" in request else _command_behind(project, text)
        return workflow.on_prompt(project, actor, text, command)
    # Beside another turn, what that agent's command is writing would be taken for a person's.
    if not any(turn["tree"] == project.tree for turn in ledger.read(project)["turns"].values()):
        changes.survey(project)
    added = [workflow.on_turn_start(project, actor, text)]
    task = request.get("task") or text.removeprefix(SUBAGENT_PREAMBLE).strip().partition("\n")[0]
    ledger.log(
        project,
        "turn.start",
        role=actor.role,
        session=actor.session,
        parent=actor.parent,
        task=secrets.mask(task, known)[:80],
        process=processes.identify(actor.pid),
    )
    if actor.role == project.settings.reviewer:
        added.append(review.show(project, actor, with_diff=False))
    return "\n\n".join(filter(None, added))


def idle(project: Project, actor: Actor, usage: dict[str, dict[str, int]]) -> None:
    for model, tokens in usage.items():
        workflow.on_usage(project, actor, model, tokens)
    with ledger.transaction(project) as tx:
        claims.release_turn(tx, actor.session)
        open_turn = actor.session in tx.state["turns"]
        if open_turn:
            tx.append("turn.end", role=actor.role, session=actor.session)
    if open_turn:
        workflow.on_turn_end(project, actor)
    elif not actor.parent:
        workflow.on_run_end(project, actor)
    workflow.refresh(project)


def _clear_the_dead(project: Project) -> None:
    with ledger.transaction(project) as tx:
        claims.release_dead(tx)
        for session, turn in list(tx.state["turns"].items()):
            if not processes.alive(turn["process"]):
                tx.append("turn.end", role=turn["role"], session=session, tree=turn["tree"], died=True)
        for name in list(tx.state["trees"]):
            if name != "." and not os.path.isdir(os.path.join(project.common_dir, "worktrees", name)):
                tx.append("tree.gone", name=name)
    folder = people.shells_dir(project)
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if not processes.alive(processes.identify(int(name.partition("-")[0]))):
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.join(folder, name))


def _command_behind(project: Project, text: str) -> str:
    """OpenCode 2 tells plugins only a command's expanded text, so find the template that it came from."""
    folder = project.absolute(".opencode/commands")
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        command, extension = os.path.splitext(name)
        if extension != ".md":
            continue
        source = read_text(os.path.join(folder, name)).replace("\r\n", "\n")
        body = re.sub(r"\A---\n.*?\n---\n", "", source, flags=re.DOTALL)
        pieces = [piece.strip() for piece in re.split(r"\$ARGUMENTS|\$\d+|!`[^`]*`", body)]
        plain = text.replace("\r\n", "\n").strip()
        expanded = plain.startswith(pieces[0]) and all(piece in plain for piece in pieces)
        if expanded and sum(map(len, pieces)) >= SHORTEST_TEMPLATE:
            return command
    return ""
