"""The start and end of OpenCode, of a person's prompt and of a subagent's turn."""

from __future__ import annotations

import contextlib
import os
import sys

from ocrew_guard import ledger
from ocrew_guard.core import invoking, people, processes, trust
from ocrew_guard.core.files import names_in, write_atomically
from ocrew_guard.core.project import MAIN_WORKTREE, Actor, Project
from ocrew_guard.hooks import installing
from ocrew_guard.ledger.events import TurnEnded, TurnStarted, WorktreeGone
from ocrew_guard.ledger.runs import RunEnded
from ocrew_guard.opencode import diffs, runs
from ocrew_guard.opencode.protocol import Idle, Prompt, PromptAnswer, StartAnswer, ToolOffer
from ocrew_guard.opencode.tools import TOOLS
from ocrew_guard.policy import claims, secrets
from ocrew_guard.policy.paths import is_secret
from ocrew_guard.policy.secrets import refreshing
from ocrew_guard.sandbox import gateway_client, launch
from ocrew_guard.tracking import tracker
from ocrew_guard.workflow import briefing, caps, conversations, delegation, slash_commands, view
from ocrew_guard.workflow.briefs import Brief

SUBAGENT_PREAMBLE = "You are a subagent spawned by another session."


def start(project: Project) -> StartAnswer:
    """Set the clone up, and tell the plugin what it needs."""
    people.require_person(project)  # an agent must not start a second OpenCode and speak as the person
    settings = project.settings
    if "OCREW_PROBE" in os.environ:  # the doctor is asking whether OpenCode gets this far
        write_atomically(os.environ["OCREW_PROBE"], "")
    else:
        installing.install(project)
        _clear_the_dead(project)
        view.rewrite(project)
        with contextlib.suppress(OSError):  # with a read-only home folder, the doctor asks instead
            trust.remember(project)
    script_tools, commands = runs.script_offers(project)
    return StartAnswer(
        python=os.path.realpath(sys.executable),
        shell=launch.wrapper(project),
        prefix=project.prefix,
        roles=settings.roles,
        router=settings.router_url.rstrip("/") + "/v1",
        tools=[ToolOffer(tool.name, tool.description, tool.arguments) for tool in TOOLS] + script_tools,
        commands=commands,
    )


def prompt(project: Project, actor: Actor, request: Prompt) -> PromptAnswer:
    """Text to add to a prompt, its own texts with secrets masked, and the files to detach."""
    refreshing.at_a_prompt(project)
    known = secrets.known(project)
    detach = [
        path
        for path in request.files
        if is_secret(project, project.relative(path))
        or is_secret(project, os.path.relpath(path, project.root))
    ]
    notes = [f"[ocrew] {os.path.basename(path)} holds secrets, so it was not attached." for path in detach]
    text = secrets.mask(request.text, known)
    brief, command = Brief(), slash_commands.Command()
    if actor.parent:
        brief = _begin_subagent(project, actor, text, secrets.mask(request.task, known))
        told = secrets.mask(briefing.for_subagent(project, actor), known)
        notes.append(diffs.without_closed_hunks(project, request.rulebook, actor.role, told))
    else:
        command = slash_commands.recognise(project, text, request.command)
        instructions = command.instructions or runs.instructions_for(project, text)
        notes += [instructions, _begin_conversation(project, actor, text, command.name)]
        if request.rulebook and actor.role == project.settings.lead:
            notes.append(briefing.for_lead(project, request.rulebook))
        if invoking.lacks_ocrew():
            notes.append(f"[ocrew] When you name a command for the person: {invoking.WITHOUT_OCREW}")
    return PromptAnswer(
        add="\n\n".join(filter(None, notes)),
        typed=[secrets.mask_prompt(project, command.as_typed(part), known) for part in request.typed],
        attached=[secrets.mask_attachment(project, part, known) for part in request.attached],
        detach=detach,
        withheld=brief.useless_tools(request.wants_result),
    )


def _begin_conversation(project: Project, actor: Actor, text: str, command: str) -> str:
    installing.install(project)
    _clear_the_dead(project)
    with _following_leftovers(project, actor):
        tracker.survey(project, actor)
    return conversations.begin_turn(project, actor, text, command)


def _following_leftovers(project: Project, actor: Actor) -> contextlib.AbstractContextManager[None]:
    return tracker.following_leftovers(project, actor, gateway_client.has_processes(project, actor.pid))


def _begin_subagent(project: Project, actor: Actor, text: str, title: str) -> Brief:
    tracker.survey(project, actor)
    brief = delegation.start(project, actor, text)
    title = title or text.removeprefix(SUBAGENT_PREAMBLE).strip().partition("\n")[0]
    process = processes.identify(actor.pid)
    ledger.log(project, TurnStarted(actor.role, actor.session, actor.parent, title[:80], process))
    return brief


def idle(project: Project, actor: Actor, request: Idle) -> None:
    if actor.parent:
        tracker.end_turn(project, actor.session)
    else:
        with _following_leftovers(project, actor):
            tracker.end_turn(project, actor.session)
    with ledger.transaction(project) as tx:
        caps.record_usage(tx, actor, request.usage)
        claims.release_turn(tx, actor.session)
        open_turn = actor.session in tx.state.turns
        if open_turn:
            tx.append(TurnEnded(actor.role, actor.session))
    if open_turn:
        delegation.end(project, actor, secrets.mask(request.reply, secrets.known(project)))
    elif not actor.parent:
        conversations.end_turn(project, actor)
        tracker.rest(project)
    view.rewrite(project)


def _clear_the_dead(project: Project) -> None:
    """Close whatever an OpenCode that has ended, or a worktree that is gone, left open."""
    with ledger.transaction(project) as tx:
        claims.release_dead(tx)
        for session, turn in list(tx.state.turns.items()):
            if not processes.alive(turn.process):
                tx.append(TurnEnded(turn.role, session, died=True, worktree=turn.worktree))
        run = tx.state.board(project.worktree).run
        if run and not run.outcome and not processes.alive(run.process):
            tx.append(RunEnded("interrupted"))
        for name in list(tx.state.worktrees):
            git_dir = os.path.join(project.common_dir, "worktrees", name)
            if name != MAIN_WORKTREE and not os.path.isdir(git_dir):
                tx.append(WorktreeGone(name))
    folder = people.shells_dir(project)
    for name in names_in(folder):
        opencodes_pid, _, _ = name.partition("-")
        if not processes.exists(int(opencodes_pid)):
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.join(folder, name))
