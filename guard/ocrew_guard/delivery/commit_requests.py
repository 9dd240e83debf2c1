"""Commit requests, from an agent without git rights or from someone outside who hands in a patch."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import GuardError, Refusal, listed, setting
from ocrew_guard.core.files import read_bytes, write_atomically
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery.change import change_of
from ocrew_guard.ledger.events import CommitRequested, RequestApplied
from ocrew_guard.ledger.state import CommitRequest, State
from ocrew_guard.policy import changes, claims
from ocrew_guard.policy.paths import covers, is_protected, is_secret

LARGEST_PATCH = 20_000_000


def _file(project: Project, by: str, message: str, paths: list[str], patch: str) -> str:
    with ledger.transaction(project) as tx:
        number = f"R{tx.state.requests_filed + 1}"
        tx.append(CommitRequested(number, by, message, paths, patch))
    return number


def from_agent(project: Project, actor: Actor, message: str, wanted: Sequence[str]) -> str:
    paths = change_of(project, ledger.read(project), wanted).paths
    if not paths:
        raise Refusal("The crew has no uncommitted change to request a commit of.")
    return _file(project, actor.role, message, paths, "")


def from_outside(project: Project, by: str, message: str, patch: bytes) -> str:
    if len(patch) > LARGEST_PATCH:
        raise GuardError(f"The patch is larger than {LARGEST_PATCH // 1_000_000} MB.")
    paths = _touched(project, patch)
    name = hashlib.sha256(patch).hexdigest()[:24]
    write_atomically(patch_path(project, name), patch)
    return _file(project, by, message, paths, name)


def patch_path(project: Project, name: str) -> str:
    return os.path.join(project.state_dir, "patches", f"{name}.patch")


def _touched(project: Project, patch: bytes) -> list[str]:
    """Read in both directions, a patch gives both names of each rename."""
    paths = set()
    for direction in ((), ("--reverse",)):
        listing = git.git(project, "apply", "--numstat", "-z", *direction, stdin=patch, cwd=project.top)
        for entry in listing.split("\0")[:-1]:
            paths.add(git.from_top(project, entry.split("\t", 2)[-1]))
    closed = []
    for path in paths:
        is_outside = not covers(project.top, project.absolute(path))
        if is_outside or is_protected(project, path) or is_secret(project, path):
            closed.append(path)
    if closed:
        raise Refusal(f"The patch changes {listed(closed)}, which only a person may. {setting('protected')}")
    return sorted(paths)


def apply(project: Project, actor: Actor, number: str) -> str:
    with ledger.transaction(project) as tx:
        request = tx.state.requests.get(number)
        if request is None or request.applied:
            raise Refusal(
                f"There is no request {number} with a patch to apply. The action `status` lists them."
            )
        if not request.agreed_by:
            raise Refusal(
                f"Request {number} comes from outside the crew, so it needs the owner's consent. "
                f"Ask them to run: ocrew guard consent {number}"
            )
        patch = read_bytes(patch_path(project, request.filed.patch))
        paths = _touched(project, patch)
        held = claims.collisions(project, tx.state, claims.Holder(actor.role, actor.session), paths)
        if held:
            raise Refusal(f"{claims.report(held)}Apply the patch when that work has ended.")
        git.git(project, "apply", stdin=patch, cwd=project.top)
        changes.record(tx, f"outside ({request.filed.by})", paths)
        tx.append(RequestApplied(number, actor.role))
    return f"Applied {number} to {listed(paths)}. It now needs the gates, like any other change."


def applied(state: State, number: str) -> CommitRequested:
    """The request of this number, whose changes must be in the worktree."""
    request = state.requests.get(number)
    if request is None:
        raise Refusal(f"There is no open request {number}. The action `status` lists them.")
    if not request.applied:
        raise Refusal(f"Request {number} is a patch. Use the action `apply` first; the gates follow.")
    return request.filed


def describe(request: CommitRequest) -> str:
    filed = request.filed
    details = listed(filed.paths, 4)
    if not request.applied:
        details += "; not applied" if request.agreed_by else "; awaits consent"
    subject = filed.message.strip().partition("\n")[0]
    return f"{filed.id} from {filed.by}: {subject} ({details})"
