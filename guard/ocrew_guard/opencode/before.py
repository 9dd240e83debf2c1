"""The decision before each tool call."""

from __future__ import annotations

import os
import re
import time

from ocrew_guard import ledger
from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.people import shells_dir
from ocrew_guard.core.project import SURVEYED, Actor, Project
from ocrew_guard.ledger.state import State
from ocrew_guard.opencode.calls import PATCH_MOVE, Call, resolve
from ocrew_guard.opencode.protocol import BeforeAnswer, Memo, ShellMemo, ToolCall
from ocrew_guard.policy import changes, claims, freeze, scan, secrets, watch
from ocrew_guard.policy.paths import covers, is_protected, is_secret
from ocrew_guard.policy.secrets import MASK
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox import sandbox
from ocrew_guard.workflow import delegation

HARMLESS = ("read", "grep", "glob", "list", "todowrite", "question")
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
    call, named = resolve(project, request)
    state = ledger.read(project)
    if call.tool not in HARMLESS:
        watch.require_unpaused(project, state)
    found = scan.recent(project) if named else scan.Found([], [])
    for path in named:
        if is_secret(project, path) or _linked(project, found.secret, path):
            raise _secret(path)
    answer = BeforeAnswer(Memo())
    if call.tool == "edit":
        _check_edit(project, actor, call, named, found, request.opencode_major)
        freeze.check_edit(project, state, actor, call.paths)
        answer = BeforeAnswer(Memo(claimed=_claim_edited(project, state, actor, call)))
    elif call.tool == "delegate":
        _check_delegation(project, call)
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


def _linked(project: Project, entries: list[str], path: str) -> bool:
    """Whether one of these entries is a symlink that leads to the path, as AGENTS.md often is."""
    links = (entry for entry in entries if os.path.islink(project.absolute(entry)))
    return any(covers(project.relative(link), path) for link in links)


def _secret(path: str) -> Refusal:
    return Refusal(
        f"{path} holds secrets, which no agent reads or changes. Use .env.example for the names, and ask "
        f"the person to set a value. {setting('secrets')}"
    )


def _check_edit(
    project: Project, actor: Actor, call: Call, named: list[str], found: scan.Found, opencode_major: int
) -> None:
    if actor.role in project.settings.read_only:
        raise Refusal(f"{actor.role} changes nothing. Report what should change. {setting('read_only')}")
    if not call.paths:
        raise Refusal("The guard cannot tell which file this edit changes. Name the file.")
    for path in named:
        if is_protected(project, path) or _linked(project, found.protected, path):
            raise Refusal(
                f"{path} is protected: only a person changes it. Describe the change in your report. "
                + setting("protected")
            )
    patch = call.args.get("patchText", "")
    if opencode_major == 1 and any(text.lstrip().startswith(PATCH_MOVE) for text in patch.split("\n")):
        raise Refusal(
            "OpenCode 1 does not apply an agent's rules to the target of a move. "
            "Add the new file and delete the old one instead."
        )
    if any(MASK in str(call.args.get(key, "")) for key in ("content", "newString", "patchText")):
        raise Refusal(f"{MASK} stands for a value that you cannot see. Edit around it and leave it as it is.")


def _check_delegation(project: Project, call: Call) -> None:
    if call.agent in PERSONAL_AGENTS:
        raise Refusal(f"{call.agent} is the person's own agent. Delegate to a role of the crew.")

    # OpenCode attaches the file that follows an @, past every rule.
    def defuse(mention: re.Match[str]) -> str:
        name = mention[1]
        endings = [name[: end.start()] for end in re.finditer(r"[^\w/]|$", name[:300])]
        paths = {os.path.expanduser(ending) for ending in endings if ending}
        secret = any(is_secret(project, p) or is_secret(project, project.relative(p)) for p in paths)
        return name if secret else mention[0]

    if isinstance(call.args.get("prompt"), str) and "@" in call.args["prompt"]:
        call.args["prompt"] = re.sub(r"@+([^\s`,@\0]+)", defuse, call.args["prompt"])


def off_limits(project: Project, state: State, actor: Actor) -> list[str]:
    others = claims.of_others(project, state, claims.agent(project, state, actor))
    return [*(claim.path for claim in others), *freeze.frozen_paths(state)]


def _prepare_shell(
    project: Project, state: State, actor: Actor, call: Call, request: ToolCall
) -> BeforeAnswer:
    bwrap = sandbox.chosen(project, sandbox.probe()[0] if request.bwrap is None else request.bwrap)
    if call.args.get("background") and (not bwrap or any(project.settings.needs_of(actor.role))):
        raise Refusal(
            "The guard cannot keep secrets out of a background command's output here. Run it in the "
            "foreground; for a server, end the command with `> /tmp/server.log 2>&1 &`."
        )
    found = scan.scan(project)
    mark = ""
    if not bwrap:
        _check_words(project, actor, call)
        os.makedirs(shells_dir(project), exist_ok=True)
        mark = os.path.join(shells_dir(project), f"{actor.pid}-{os.urandom(4).hex()}")
    sandbox.wrapper(project)  # OpenCode falls back to a plain shell if it is missing
    launch = sandbox.launch(project, actor.role, bwrap, found, off_limits(project, state, actor), mark)
    memo = ShellMemo(watch.snapshot(project, found, bool(bwrap)), mark, started=time.time_ns())
    return BeforeAnswer(Memo(shell=memo), launch=launch)


def _check_words(project: Project, actor: Actor, call: Call) -> None:
    """With no sandbox to hide a secret file, at least refuse a command that names it."""
    needed = project.settings.needs_of(actor.role).files
    folder = project.absolute(str(call.args.get("workdir") or "."))
    for word in set(re.split(r"""[\s;|&<>()=:,'"`\0]+""", str(call.args.get("command", "")))):
        full = os.path.join(folder, os.path.expanduser(word.replace("$HOME", "~")))
        if word and os.path.isfile(full):
            path = project.relative(full)
            if is_secret(project, path) and not (matches_path(path, needed) or matches_path(word, needed)):
                raise _secret(word)
