"""What a person can tell the guard."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from ocrew_guard import ledger
from ocrew_guard.cli import claim, health, install, opt_out, sandbox_commands
from ocrew_guard.cli.command import Command
from ocrew_guard.cli.workflow_commands import COMMANDS as WORKFLOW_COMMANDS
from ocrew_guard.core import people
from ocrew_guard.core.errors import GuardError, Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import encode
from ocrew_guard.delivery import commit_requests, red_base
from ocrew_guard.ledger.events import (
    DamageAccepted,
    OverrideGranted,
    Pause,
    RequestAgreed,
    RequestClosed,
    Resumed,
)
from ocrew_guard.ledger.kinds import as_json
from ocrew_guard.ledger.state import CommitRequest
from ocrew_guard.policy import overrides, watch


def _words(value: str) -> str:
    if not value.strip():
        raise ArgumentTypeError("must not be empty")
    return " ".join(value.split())


def _no_arguments(parser: ArgumentParser) -> None:
    pass


def _with_reason(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--reason", required=True, type=_words, help="kept in the ledger, shown in the status"
    )


def _configure_override(parser: ArgumentParser) -> None:
    choices = "; ".join(f"{guard}: {meaning}" for guard, meaning in overrides.GUARDS.items())
    parser.add_argument("guard", choices=list(overrides.GUARDS), metavar="GUARD", help=choices)
    _with_reason(parser)


def _override(project: Project, args: Namespace) -> int:
    name = people.name(project)
    with ledger.transaction(project) as tx:
        if overrides.waiting(project, tx.state, args.guard):
            raise Refusal(f"An override of {args.guard} is already waiting to be used in this worktree.")
        tx.append(OverrideGranted(args.guard, args.reason, by=name))
    print(f"Allowed in this worktree: {overrides.GUARDS[args.guard]}.")
    return 0


def _accept_red(project: Project, args: Namespace) -> int:
    print("Running the tests on a copy of the last commit...", flush=True)
    print(red_base.accept(project, args.reason))
    return 0


def _pause(project: Project) -> Pause:
    pause = ledger.read(project).worktree(project.worktree).pause
    if pause is None:
        raise Refusal("The crew is not paused in this worktree.")
    return pause


def _accept(project: Project, args: Namespace) -> int:
    marks = list(ledger.read(project).damaged)
    if marks:
        ledger.log(project, DamageAccepted(marks, by=people.name(project)))
        print("The ledger's damaged lines are ignored from now on.")
        return 0
    pause = _pause(project)
    ledger.log(project, Resumed("accepted", by=people.name(project)))
    print(f"Kept {listed(pause.changed)}. The crew can go on.")
    return 0


def _restore(project: Project, args: Namespace) -> int:
    pause = _pause(project)
    aside = watch.restore(project, pause)
    ledger.log(project, Resumed("restored", by=people.name(project)))
    uncopied = list(pause.others)
    uncopied += [path for path, old in pause.files.items() if old == "present"]
    restored = {*pause.files, *pause.refs} - set(uncopied)
    if restored:
        print(f"Restored {listed(restored)}. What they held is in\n{aside}")
    if uncopied:
        print(f"The guard has no copy of {listed(uncopied)}: use git or `ocrew work restore`.")
    print("The crew can go on.")
    return 0


def _configure_request(parser: ArgumentParser) -> None:
    parser.add_argument("patch", help="a file from git diff or git format-patch; - for standard input")
    parser.add_argument("--from", dest="by", required=True, type=_words, metavar="NAME", help="who asks")
    parser.add_argument("-m", "--message", required=True, type=_words, help="the commit message")


def _request(project: Project, args: Namespace) -> int:
    with sys.stdin.buffer if args.patch == "-" else open(args.patch, "rb") as file:
        patch = file.read(commit_requests.LARGEST_PATCH + 1)
    try:
        number = commit_requests.from_outside(project, args.by, args.message, patch)
    except GuardError as error:
        raise GuardError(f"{args.patch}: {error}") from None
    print(f"Filed as {number}. It waits for the owner: ocrew guard consent {number}")
    return 0


def _request_as_json(request: CommitRequest) -> dict[str, Any]:
    progress = {"tree": request.worktree, "agreed_by": request.agreed_by, "applied": request.applied}
    return {**as_json(request.filed), **progress}


def _requests(project: Project, args: Namespace) -> int:
    requests = list(ledger.read(project).requests.values())
    if args.json:
        print(json.dumps({"requests": [_request_as_json(request) for request in requests]}, indent=2))
        return 0
    if not requests:
        print("No open requests.")
    for request in requests:
        print(commit_requests.describe(request))
        if request.filed.patch:
            print(f"  {commit_requests.patch_path(project, request.filed.patch)}")
    return 0


def _configure_consent(parser: ArgumentParser) -> None:
    parser.add_argument("request", help="such as R1")
    parser.add_argument("--decline", action="store_true", help="close the request instead")


def _consent(project: Project, args: Namespace) -> int:
    name = people.name(project)
    with ledger.transaction(project) as tx:
        if args.request not in tx.state.requests:
            raise GuardError(f"There is no open request {args.request}. `ocrew guard requests` lists them.")
        if args.decline:
            tx.append(RequestClosed(args.request, name))
        else:
            tx.append(RequestAgreed(args.request, name))
    if args.decline:
        print(f"Closed {args.request}.")
    else:
        print(f"{project.settings.committer} may now apply {args.request}.")
    return 0


def _evidence(project: Project, args: Namespace) -> int:
    commits = encode(ledger.read(project).commits)
    evidence = {"ledger": ledger.path_of(project), "tree": project.worktree, "commits": commits}
    print(json.dumps(evidence, indent=2))
    return 0


def _health(project: Project, args: Namespace) -> int:
    checks = health.examine(project)
    if args.json:
        print(json.dumps([check._asdict() for check in checks]))
    else:
        for check in checks:
            print(f"{check.level:5} {check.name}: {check.detail}")
    return int(any(check.level == "fail" for check in checks))


def _with_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


COMMANDS = [
    Command("claim", "list, take and release claims", claim.configure, claim.run),
    Command("override", "pass one guard, once", _configure_override, _override, person_only=True),
    Command("accept-red", "accept tests that failed before", _with_reason, _accept_red, person_only=True),
    Command("accept", "keep the changes that paused the crew", _no_arguments, _accept, person_only=True),
    Command("restore", "undo the changes that paused the crew", _no_arguments, _restore, person_only=True),
    Command("request-commit", "hand in a patch from outside the crew", _configure_request, _request),
    Command("requests", "list the open commit requests", _with_json, _requests),
    Command("consent", "agree to a commit request", _configure_consent, _consent, person_only=True),
    *sandbox_commands.COMMANDS,
    *WORKFLOW_COMMANDS,
    Command("evidence", "print the gates of the crew's commits as JSON", _no_arguments, _evidence),
    Command("health", "test the sandbox, the ledger and the hooks", _with_json, _health),
    *install.COMMANDS,
    *opt_out.COMMANDS,
    Command("pre-commit", "check what is staged against the claims", _no_arguments, claim.pre_commit),
]
