"""The commands that hand in a patch from outside the crew, list such requests and agree to them."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command, some_words, with_json
from ocrew_guard.cli.terminal import print_json, say
from ocrew_guard.core import people
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import commit_requests
from ocrew_guard.ledger.events import RequestAgreed, RequestClosed
from ocrew_guard.ledger.kinds import as_json
from ocrew_guard.ledger.state import CommitRequest


def _configure_request(parser: ArgumentParser) -> None:
    parser.add_argument("patch", help="a file from git diff or git format-patch; - for standard input")
    parser.add_argument("--from", dest="by", required=True, type=some_words, metavar="NAME", help="who asks")
    parser.add_argument("-m", "--message", required=True, type=some_words, help="the commit message")


def _request(project: Project, args: Namespace) -> int:
    with sys.stdin.buffer if args.patch == "-" else open(args.patch, "rb") as file:
        patch = file.read(commit_requests.LARGEST_PATCH + 1)
    try:
        number = commit_requests.from_outside(project, args.by, args.message, patch)
    except GuardError as error:
        raise GuardError(f"{args.patch}: {error}") from None
    say(f"Filed as {number}. It waits for the owner: ocrew guard consent {number}")
    return 0


def _request_as_json(request: CommitRequest) -> dict[str, Any]:
    progress = {"tree": request.worktree, "agreed_by": request.agreed_by, "applied": request.applied}
    return {**as_json(request.filed), **progress}


def _requests(project: Project, args: Namespace) -> int:
    requests = list(ledger.read(project).requests.values())
    if args.json:
        print_json({"requests": [_request_as_json(request) for request in requests]})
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


COMMANDS = [
    Command("request-commit", "hand in a patch from outside the crew", _request, _configure_request),
    Command("requests", "list the open commit requests", _requests, with_json),
    Command("consent", "agree to a commit request", _consent, _configure_consent, person_only=True),
]
