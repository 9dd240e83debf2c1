"""The decision before each tool call."""

from __future__ import annotations

import os
import re
import shlex
import time

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.people import shells_dir
from ocrew_guard.core.project import SURVEYED, Actor, Project
from ocrew_guard.ledger.state import State
from ocrew_guard.opencode import limits
from ocrew_guard.opencode.calls import Call, resolve
from ocrew_guard.opencode.protocol import BeforeAnswer, Memo, ShellMemo, ToolCall
from ocrew_guard.policy import changes, claims, freeze, reading, scan, secrets, watch
from ocrew_guard.policy.paths import covers, is_secret
from ocrew_guard.policy.reading import secret_refusal
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox import launch, reach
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
    if call.tool.startswith(OWN_TOOLS):
        return BeforeAnswer(Memo())  # the guard judges the rest as it runs them
    state = ledger.read(project)
    if call.tool not in HARMLESS:
        watch.require_unpaused(project, state)
    answer = BeforeAnswer(Memo())
    if call.tool == "edit":
        freeze.check_edit(project, state, actor, call.paths)
        answer = BeforeAnswer(Memo(claimed=_claim_edited(project, state, actor, call)))
    elif call.tool == "delegate":
        delegation.check_resume(state, call.agent, call.child)
    elif call.tool.startswith(SENT_AWAY):
        secrets.require_absent(str(call.args), secrets.known(project))
    elif call.tool == "shell":
        answer = _prepare_shell(project, state, actor, call, request)
    return answer if call.args == request.args else answer._replace(args=call.args)


def _claim_edited(project: Project, state: State, actor: Actor, call: Call) -> list[str]:
    inside = [path for path in call.paths if covers(project.top, project.absolute(path))]
    _notice_late_edits(project, state, inside)
    with ledger.transaction(project) as tx:
        return claims.take(tx, claims.agent(project, tx.state, actor), inside, "turn")


def _notice_late_edits(project: Project, state: State, paths: list[str]) -> None:
    """A person may have saved one of these files while the crew worked. Git is asked only in that case."""

    def changed_at(full: str) -> int:
        return os.lstat(full).st_ctime_ns if os.path.lexists(full) else 0

    surveyed, authors = changed_at(project.cache(SURVEYED)), state.worktree(project.worktree).authors
    late = [path for path in paths if path not in authors and changed_at(project.absolute(path)) > surveyed]
    if surveyed and late:
        changes.survey_again(project, late)


def off_limits(project: Project, state: State, actor: Actor) -> list[str]:
    others = claims.of_others(project, state, claims.agent(project, state, actor))
    return [*(claim.path for claim in others), *freeze.frozen_paths(state)]


def _prepare_shell(
    project: Project, state: State, actor: Actor, call: Call, request: ToolCall
) -> BeforeAnswer:
    found = scan.scan(project)
    hidden = reading.untracked_closed(project, request.rulebook.of(actor.role)) if request.rulebook else []
    confinement = reach.confinement(project, actor.role, found, off_limits(project, state, actor), hidden)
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
    memo = ShellMemo(watch.snapshot(project, found, sandboxed), mark, started=time.time_ns())
    return BeforeAnswer(Memo(shell=memo), launch=script)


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
