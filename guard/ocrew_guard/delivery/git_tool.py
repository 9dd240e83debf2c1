"""The crew_git tool. The guard runs git with the person's credentials, and the agent sees none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Callable, Literal, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import GuardError, Refusal, listed, setting
from ocrew_guard.core.files import locked
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import commit_requests, committing, gates, own_hooks, publishing, testing
from ocrew_guard.delivery.own_hooks import Hook
from ocrew_guard.hooks import installing
from ocrew_guard.ledger.events import Commit, Merged, Pushed, RefMoved, Tagged
from ocrew_guard.ledger.gate_events import GitRefused
from ocrew_guard.policy import changes, secrets
from ocrew_guard.tracking import ownership

# A refusal of one of these stays in the status until it succeeds.
REMEMBERED = ("commit", "push")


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
    if args.action != "status" and gates.is_person_busy(project):
        raise Refusal(gates.IN_THE_MIDDLE)
    installing.install(project)
    with locked(project.cache("git")):
        said = _attempt(project, actor, args)
        if not args.push or args.action not in ("commit", "tag", "merge") or git.merging(project):
            return said
        name = args.name if args.action == "tag" else ""
        try:
            return f"{said}\n{_attempt(project, actor, args._replace(action='push', name=name))}"
        except (Refusal, GuardError) as refusal:
            raise Refusal(f"{said}\n{refusal}") from None


def _attempt(project: Project, actor: Actor, args: Arguments) -> str:
    try:
        return ACTIONS[args.action](project, actor, args)
    except (Refusal, GuardError) as refusal:
        if args.action in REMEMBERED:
            reason = secrets.mask(str(refusal), secrets.known(project)).removeprefix(committing.NOT_COMMITTED)
            ledger.log(project, GitRefused(args.action, reason[:500], actor.role, actor.session))
        raise


def _name(args: Arguments) -> str:
    if not args.name:
        raise Refusal(f"The action {args.action} needs `name`.")
    return args.name


def _ref(project: Project, folder: str, name: str) -> str:
    ref = f"refs/{folder}/{name}"
    if name.startswith(("-", "+")) or name == "HEAD" or git.run(project, "check-ref-format", ref).returncode:
        raise Refusal(f"{name!r} is not a plain name of a branch or tag.")
    return ref


def _existing(project: Project, name: str, *folders: str) -> str:
    for folder in folders:
        ref = _ref(project, folder, name)
        if git.run(project, "show-ref", "--quiet", "--verify", ref).returncode == 0:
            return ref
    raise Refusal(f"There is no {name!r} under refs/{' or refs/'.join(folders)}.")


def _remote(project: Project, args: Arguments) -> str:
    remotes = git.git(project, "remote").splitlines()
    name = args.remote or (remotes[0] if len(remotes) == 1 else "origin")
    if name not in remotes:
        raise Refusal(
            f"There is no remote {name!r}; only a person adds one. Remotes: {listed(remotes) or 'none'}."
        )
    return name


def _require_committed(project: Project, action: str) -> None:
    pending = changes.of_crew(project, ledger.read(project), changes.dirty(project))
    if pending or git.merging(project):
        raise Refusal(
            f"Commit the crew's changes before you {action}: {listed(pending) or 'a merge is open'}."
        )


def _status(project: Project, actor: Actor, args: Arguments) -> str:
    state = ledger.read(project)
    summary = gates.summary(project, state, actor.session)
    persons = ownership.of(project, state).persons
    lines = [
        f"Branch: {git.branch(project) or 'detached'}{' (merging)' if git.merging(project) else ''}",
        f"The crew's changes: {listed(summary.paths, 50) or 'none'}",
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
    ref = _ref(project, "heads", name)
    git.git(project, "switch", "--quiet", "--create", name, env=committing.as_the_person(project))
    with ledger.transaction(project) as tx:
        tx.append(RefMoved(ref=ref, target=git.head(project)))
        tx.append(RefMoved(ref="HEAD", target=f"ref: {ref}"))
    head = git.head(project)
    complaint = own_hooks.notify(project, head, Hook("post-checkout", (head, head, "1")))
    return f"On the new branch {name}.\n{complaint}".strip()


def _tag(project: Project, actor: Actor, args: Arguments) -> str:
    name = _name(args)
    ref = _ref(project, "tags", name)
    _require_committed(project, "tag")
    head = git.head(project)
    hook = Hook("reference-transaction", ("prepared",), f"{'0' * len(head)} {head} {ref}\n")
    own_hooks.require_approval(project, head, hook, "Nothing was tagged.")
    message = (args.message or name).encode(errors="replace")
    git.git(
        project, "tag", "--annotate", "--file=-", name, stdin=message, env=committing.as_the_person(project)
    )
    with ledger.transaction(project) as tx:
        tx.append(RefMoved(ref=ref, target=git.git(project, "rev-parse", ref)))
        tx.append(Tagged(name=name, commit=git.head(project), role=actor.role))
    return f"Tagged {head[:12]} as {name}."


def _fetch(project: Project, actor: Actor, args: Arguments) -> str:
    remote = _remote(project, args)
    git.git(project, "fetch", "--quiet", "--", remote, env=committing.as_the_person(project))
    return f"Fetched {remote}.\n{git.git(project, 'status', '--short', '--branch', '-uno').splitlines()[0]}"


def _push(project: Project, actor: Actor, args: Arguments) -> str:
    remote, current = _remote(project, args), git.branch(project)
    name = args.name or current
    if not name:
        raise Refusal("HEAD is on no branch. Make one with the action `branch`.")
    ref = _existing(project, name, "heads", "tags")
    if publishing.of_person(project, ref):  # the remote may have them by now
        git.run(project, "fetch", "--quiet", "--", remote, env=committing.as_the_person(project))
    publishing.require_consent(project, ref, f"{name} was not pushed.")
    own_hooks.before_a_push(project, remote, ref)
    untracked = name == current and not git.git(project, "config", f"branch.{name}.remote", check=False)
    options = ["--no-force", "--no-follow-tags", *(["--set-upstream"] if untracked else [])]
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
    options = ("--no-commit", "--ff", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
    done = git.run(project, "merge", *options, ref, env=committing.as_the_person(project))
    if not git.merging(project):
        if done.returncode:
            raise Refusal(f"Nothing was merged:\n{git.said(done)}")
        with ledger.transaction(project) as tx:
            tx.append(RefMoved(ref=f"refs/heads/{git.branch(project)}", target=git.head(project)))
            tx.append(Merged(name=name, commit=git.head(project), role=actor.role))
        return _after_a_merge(project, f"Up to date with {name}, at {git.head(project)[:12]}.")
    if done.returncode:
        conflicts = sorted(set(git.changed_names(project, "--diff-filter=U")))
        ledger.log(project, Merged(name=name, conflicts=conflicts, role=actor.role))
        return (
            f"The merge of {name} has conflicts in {listed(conflicts, 50)}. Do not resolve them: "
            "report them, so that the authors do. After the gates, the action `commit` concludes the merge."
        )
    tests = _test_merged_tree(project, actor)
    if tests not in gates.GOOD_TESTS:
        ledger.log(project, Merged(name=name, role=actor.role))
        return _failed_merge(project, name)
    command = project.settings.test_command
    evidence = Commit(
        actor.role, actor.session, authors=[], tests=tests, review="not-needed", test_command=command
    )
    tree = git.git(project, "write-tree")
    verdict = own_hooks.before_a_commit(project, tree, args.message or f"Merge {name}", "pre-merge-commit")
    if verdict.complaint:
        raise Refusal(f"The merge is open, for the gates and the action `commit`. {verdict.complaint}")
    made = committing.write(project, verdict.message, evidence, {})
    ledger.log(project, Merged(name=name, commit=made.commit, role=actor.role))
    return _after_a_merge(project, f"Merged {name} as {made.commit[:12]}.")


def _test_merged_tree(project: Project, actor: Actor) -> str:
    """Two sides that each pass can fail together. Returns the state of the tests."""
    state = ledger.read(project)
    paths = gates.change_of(project, state).paths
    if git.git(project, "write-tree") == git.git(project, "rev-parse", "HEAD^{tree}"):
        return "not-needed"
    if gates.tests_state(project, state, paths) in gates.UNTESTED:
        testing.run(project, actor.role, paths)
    tests = gates.tests_state(project, ledger.read(project), paths)
    return "failed" if tests == "red-base" else tests  # only the reviewer tells a new failure from an old one


def _failed_merge(project: Project, name: str) -> str:
    run = ledger.read(project).worktree(project.worktree).tests
    return (
        f"The merge of {name} has no conflicts, but it stays open: the tests fail on the merged tree. Report "
        "that, so that the authors mend it. After the gates, the action `commit` concludes the merge.\n"
        + (committing.failed_tests(run) if run else "")
    )


def _after_a_merge(project: Project, said: str) -> str:
    return f"{said}\n{own_hooks.notify(project, git.head(project), Hook('post-merge', ('0',)))}".strip()


def _commit(project: Project, actor: Actor, args: Arguments) -> str:
    ready = committing.prepare(project, actor, args.message, args.paths, args.request)
    if args.name and args.name != git.branch(project):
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
