"""The crew_git tool. The guard runs git with the person's credentials, and the agent sees none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Callable, Literal, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import GuardError, Refusal, listed, setting
from ocrew_guard.core.files import locked
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import commit_requests, committing, gates, merging, own_hooks, publishing
from ocrew_guard.delivery.change import change_of
from ocrew_guard.delivery.own_hooks import Hook
from ocrew_guard.delivery.refusals import Blocked, in_short
from ocrew_guard.hooks import installing
from ocrew_guard.ledger.events import GitRefused, Pushed, RefMoved, Tagged
from ocrew_guard.policy import secrets
from ocrew_guard.tracking import ownership

# A refusal of one of these is remembered until the action succeeds.
REMEMBERED = ("commit", "push", "merge", "tag")
PATHS_SHOWN = 50


class Arguments(NamedTuple):
    action: Literal["status", "commit", "branch", "tag", "fetch", "merge", "push", "apply"]
    message: Annotated[str, "Of the commit or tag"] = ""
    paths: Annotated[Sequence[str], "Commit only these"] = ()
    name: Annotated[str, "Branch or tag; commit makes this branch"] = ""
    push: Annotated[bool, "After commit or tag"] = False
    remote: str = ""
    request: Annotated[str, "A commit request, such as R1"] = ""


def act(project: Project, actor: Actor, args: Arguments) -> str:
    committer = project.settings.committer
    if actor.role != committer:
        raise Refusal(f"Only {committer} writes to git. Leave that to it. {setting('committer')}")
    installing.install(project)
    with locked(project.cache("git")):
        said = _attempt(project, actor, args)
        if not args.push or args.action not in ("commit", "tag", "merge") or git.merging(project):
            return said
        push = Arguments("push", remote=args.remote)
        if args.action == "tag":
            push = push._replace(name=args.name)
        try:
            return f"{said}\n{_attempt(project, actor, push)}"
        except (Refusal, GuardError) as refusal:
            raise Refusal(f"{said}\n{refusal}") from None


def _attempt(project: Project, actor: Actor, args: Arguments) -> str:
    try:
        if args.action != "status" and gates.is_person_busy(project):
            raise Blocked(gates.IN_THE_MIDDLE)
        return ACTIONS[args.action](project, actor, args)
    except (Refusal, GuardError) as refusal:
        if args.action in REMEMBERED:
            _remember(project, actor, args, refusal)
        raise


def _remember(project: Project, actor: Actor, args: Arguments, refusal: Exception) -> None:
    reason = secrets.mask(str(refusal), secrets.known(project)).removeprefix(committing.NOT_COMMITTED)
    event = GitRefused(args.action, in_short(reason), actor.role, actor.session, isinstance(refusal, Blocked))
    if args.action == "push":
        event = event._replace(branch=args.name or git.branch(project))
    ledger.log(project, event)


def _name(args: Arguments) -> str:
    if not args.name:
        raise Refusal(f"The action {args.action} needs `name`.")
    return args.name


def _ref(project: Project, folder: str, name: str) -> str:
    ref = f"refs/{folder}/{name}"
    if name.startswith(("-", "+")) or name == "HEAD" or git.run(project, "check-ref-format", ref).returncode:
        raise Refusal(f"{name!r} is not a plain name of a branch or tag.")
    return ref


def _exists(project: Project, ref: str) -> bool:
    return git.run(project, "show-ref", "--quiet", "--verify", ref).returncode == 0


def _new_branch(project: Project, name: str) -> str:
    ref = _ref(project, "heads", name)
    if _exists(project, ref):
        raise Refusal(f"The branch {name} exists. Choose another name, or ask the person to switch to it.")
    return ref


def _existing(project: Project, name: str, *folders: str) -> str:
    for folder in folders:
        ref = _ref(project, folder, name)
        if _exists(project, ref):
            return ref
    raise Refusal(f"There is no {name!r} under refs/{' or refs/'.join(folders)}.")


def _remote(project: Project, args: Arguments) -> str:
    remotes = git.git(project, "remote").splitlines()
    if not args.remote and len(remotes) == 1:
        return remotes[0]
    name = args.remote or "origin"
    if name not in remotes:
        raise Refusal(
            f"There is no remote {name!r}; only a person adds one. Remotes: {listed(remotes) or 'none'}."
        )
    return name


def _require_committed(project: Project, action: str) -> None:
    pending = change_of(project, ledger.read(project)).paths
    if pending or git.merging(project):
        raise Refusal(
            f"Commit the crew's changes before you {action}: {listed(pending) or 'a merge is open'}."
        )


def _status(project: Project, actor: Actor, args: Arguments) -> str:
    state = ledger.read(project)
    summary = gates.summary(project, state, actor.session)
    persons = ownership.of(project, state).persons
    branch = git.branch(project) or "detached"
    if git.merging(project):
        branch += " (merging)"
    lines = [
        f"Branch: {branch}",
        f"The crew's changes: {listed(summary.paths, PATHS_SHOWN) or 'none'}",
        f"A person's changes, which are not committed: {listed(persons) or 'none'}",
        *summary.notes,
        *summary.missing,
    ]
    if summary.paths and not summary.missing:
        lines.append("Both gates are passed.")
    for request in state.requests.values():
        if request.worktree == project.worktree or not request.applied:
            lines.append(f"Request {commit_requests.describe(request)}")
    return "\n".join(lines)


def _branch(project: Project, actor: Actor, args: Arguments) -> str:
    name = _name(args)
    ref = _new_branch(project, name)
    git.git(project, "switch", "--quiet", "--create", name, env=committing.as_the_person(project))
    head = git.head(project)
    with ledger.transaction(project) as tx:
        tx.append(RefMoved(ref=ref, target=head))
        tx.append(RefMoved(ref="HEAD", target=f"ref: {ref}"))
    objection = own_hooks.run_on_commit(project, head, Hook("post-checkout", (head, head, "1")))
    return f"On the new branch {name}.\n{objection}".strip()


def _tag(project: Project, actor: Actor, args: Arguments) -> str:
    name = _name(args)
    ref = _ref(project, "tags", name)
    _require_committed(project, "tag")
    head = git.head(project)
    hook = Hook("reference-transaction", ("prepared",), f"{'0' * len(head)} {head} {ref}\n")
    objection = own_hooks.run_on_commit(project, head, hook)
    if objection:
        raise Refusal(f"Nothing was tagged. {objection}")
    message = (args.message or name).encode(errors="replace")
    git.git(
        project, "tag", "--annotate", "--file=-", name, stdin=message, env=committing.as_the_person(project)
    )
    with ledger.transaction(project) as tx:
        tx.append(RefMoved(ref=ref, target=git.git(project, "rev-parse", ref)))
        tx.append(Tagged(name=name, commit=head, role=actor.role))
    return f"Tagged {head[:12]} as {name}."


def _fetch(project: Project, actor: Actor, args: Arguments) -> str:
    remote = _remote(project, args)
    git.git(project, "fetch", "--quiet", "--", remote, env=committing.as_the_person(project))
    ahead_or_behind = git.git(project, "status", "--short", "--branch", "-uno").splitlines()[0]
    return f"Fetched {remote}.\n{ahead_or_behind}"


def _push(project: Project, actor: Actor, args: Arguments) -> str:
    remote = _remote(project, args)
    current = git.branch(project)
    name = args.name or current
    if not name:
        raise Refusal("HEAD is on no branch. Make one with the action `branch`.")
    ref = _existing(project, name, "heads", "tags")
    if publishing.of_person(project, ref):  # the remote may have them by now
        git.run(project, "fetch", "--quiet", "--", remote, env=committing.as_the_person(project))
    publishing.require_consent(project, ref, f"{name} was not pushed.")
    own_hooks.before_a_push(project, remote, ref)
    options = ["--no-force", "--no-follow-tags"]
    if name == current and not git.git(project, "config", f"branch.{name}.remote", check=False):
        options.append("--set-upstream")
    done = git.run(
        project, "push", *options, "--", remote, f"{ref}:{ref}", env=committing.as_the_person(project)
    )
    if done.returncode:
        raise Refusal(
            f"The push failed:\n{git.said(done)}\nIf the remote is ahead, use `fetch` and `merge`; nothing "
            "is ever forced. If it wants a login, the person must set one up for git."
        )
    ledger.log(project, Pushed(remote, ref, git.git(project, "rev-parse", ref), actor.role))
    return f"Pushed {name} to {remote}."


def _merge(project: Project, actor: Actor, args: Arguments) -> str:
    name = _name(args)
    ref = _existing(project, name, "heads", "remotes")
    _require_committed(project, "merge")
    publishing.require_consent(project, ref, f"{name} was not merged.", "HEAD")
    return merging.merge(project, actor, name, ref, args.message)


def _commit(project: Project, actor: Actor, args: Arguments) -> str:
    message, paths = args.message, args.paths
    if args.request:
        request = commit_requests.applied(ledger.read(project), args.request)
        message = message or request.message
        paths = paths or request.paths
    needs_branch = args.name not in ("", git.branch(project))
    if needs_branch:
        _new_branch(project, args.name)  # refuses a bad name before the tests run
    ready = committing.prepare(project, actor, message, paths, args.name)
    if needs_branch:
        _branch(project, actor, args)
    return committing.commit(project, actor, ready)


def _apply(project: Project, actor: Actor, args: Arguments) -> str:
    if not args.request:
        raise Refusal("The action apply needs `request`.")
    return commit_requests.apply(project, actor, args.request)


ACTIONS: dict[str, Callable[[Project, Actor, Arguments], str]] = {
    "status": _status,
    "commit": _commit,
    "branch": _branch,
    "tag": _tag,
    "fetch": _fetch,
    "merge": _merge,
    "push": _push,
    "apply": _apply,
}
