"""A person's unpublished commits are pushed or merged only with their consent."""

from __future__ import annotations

from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery import trailers
from ocrew_guard.ledger.events import CommitsReleased
from ocrew_guard.policy import overrides

GUARD = "publish"


class Unpublished(NamedTuple):
    commit: str
    committed_at: int
    subject: str


def of_person(project: Project, ref: str, *besides: str) -> list[Unpublished]:
    """The commits up to `ref` that no remote has, that the crew did not make, and that nobody released."""
    released = ledger.read(project).released_commits
    span = ("--ignore-missing", ref, "--not", "--remotes", *released, *besides, "--")
    log = git.git(project, "log", "-z", "--no-show-signature", "--format=%H %T %ct%n%B", *span)
    found = []
    for entry in filter(None, log.split("\0")):
        ids, _, message = entry.partition("\n")
        commit, tree, committed_at = ids.split()
        # A crew's commit that a person has amended or rebased no longer has the tree that it names.
        if (trailers.TREE, tree) not in trailers.parse(message):
            found.append(Unpublished(commit, int(committed_at), message.partition("\n")[0]))
    return found


def require_consent(project: Project, ref: str, outcome: str, *besides: str) -> None:
    """Consent covers the commits that existed when it was given. `outcome` opens the refusal."""
    commits = of_person(project, ref, *besides)
    if not commits:
        return
    with ledger.transaction(project) as tx:
        granted = overrides.waiting(project, tx.state, GUARD)
        overrides.spend(tx, GUARD)
        if granted and all(one.committed_at <= granted.at for one in commits):
            tx.append(CommitsReleased(git.git(project, "rev-parse", ref), granted.by))
            return
    names = listed((f'{one.commit[:8]} "{one_line(one.subject, 60)}"' for one in commits), 5)
    raise Refusal(
        f"{outcome} It holds commits that a person has not published: {names}. Ask them to push those, or to "
        f'agree: ocrew guard override {GUARD} --reason "..."'
    )
