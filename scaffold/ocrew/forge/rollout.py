"""Carry a change to one repository: fetch, commit on a branch, push, and keep one pull request."""

import hashlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple, Protocol

from ocrew.forge import editing
from ocrew.forge.fleet import why_skipped
from ocrew.forge.interface import Forge, Repository
from ocrew.forge.records import Details, PullRequest
from ocrew_guard.delivery.refused_pushes import missing_right
from ocrew_sync.core.errors import OcrewError, WrongCall, describe
from ocrew_sync.core.git import GitError, commit_id, git
from ocrew_sync.planning.outcome import Outcome

BASE = "refs/base"
WHOLE_HISTORY = 2**31 - 1
TEMPORARY_FAILURE = re.compile(
    r"\b(429|50[234])\b|rate limit|too slow|timed out|connection reset|early EOF", re.IGNORECASE
)
GIT_PAUSES = (1, 5, 20)

Action = Literal[
    "opened",
    "updated",
    "unchanged",
    "declined",
    "closed",
    "current",
    "pending",
    "conflict",
    "skipped",
    "failed",
]


class Description(NamedTuple):
    text: str
    fingerprint: str
    """A part of the text that stays the same for as long as the change does."""
    title: str


class FleetChange(Protocol):
    """What a roll-out carries. Several threads call it at once."""

    branch: str
    mark: str
    """A text that the message of each of its commits has."""
    label: str
    section: str
    """The key of its part of the pull request's description."""
    why_absent: str
    """Why a repository is skipped when `commit` finds no project."""

    def commit(self, clone: Path, base: str, dry_run: bool) -> tuple[Sequence[Outcome], str | None]:
        """Make the change on `branch` of a bare clone. Returns the outcomes, and the tip to offer."""

    def describe(self, clone: Path, base: str, commit: str, outcomes: Mapping[str, Outcome]) -> Description:
        """`outcomes` are by the project's folder."""


class Result(NamedTuple):
    repository: str
    action: Action
    pull_request: str = ""
    reason: str = ""
    outcomes: tuple[Outcome, ...] = ()


def roll_out(forge: Forge, details: Details, change: FleetChange, dry_run: bool) -> Result:
    """Never raises for a fault of this repository alone. Git's login has to be in the environment."""
    if reason := why_skipped(details):
        return Result(details.name, "skipped", reason=reason)
    try:
        with TemporaryDirectory(prefix="ocrew-fleet-") as scratch:
            clone = Path(scratch, Path(details.name).name)
            return Rollout(forge.repository(details.name), details, clone, change).run(dry_run)
    except WrongCall:
        raise
    except (OcrewError, OSError) as error:
        return Result(details.name, "failed", reason=forge.token.hidden_in(describe(error)))


def _title_record(title: str) -> str:
    return f"<!-- title {hashlib.sha256(title.encode()).hexdigest()[:16]} -->"


class Rollout:
    """`tip` and `pull` are the branch and the open pull request that an earlier run left on the forge."""

    def __init__(self, repo: Repository, details: Details, clone: Path, change: FleetChange) -> None:
        self.repo = repo
        self.details = details
        self.clone = clone
        self.change = change
        self.ref = f"refs/heads/{change.branch}"
        self.tip: str | None = None
        self.pull: PullRequest | None = None

    @cached_property
    def closed_pulls(self) -> list[PullRequest]:
        """Asked for only when needed, which it is not for a repository that is up to date."""
        if self.pull:
            return []
        return self.repo.closed_pulls_from(self.change.branch, self.change.label)

    def run(self, dry_run: bool) -> Result:
        if self.change.branch == self.details.default_branch:
            raise OcrewError(f"{self.change.branch} is the default branch; name another with --branch")
        self.clone.mkdir(parents=True)
        git(self.clone, "init", "-q", "--bare", "--template=", f"--object-format={self.details.hashing}")
        try:
            self.fetch(depth=2)
        except GitError:
            if self.repo.is_empty():
                return Result(self.repo.name, "skipped", reason="empty")
            raise
        if self.tip:
            self.take_up_earlier_run()

        found, commit = self.change.commit(self.clone, BASE, dry_run)
        if not found:
            return Result(self.repo.name, "skipped", reason=self.change.why_absent)
        by_folder = {os.path.relpath(outcome.project, self.clone): outcome for outcome in found}
        result = self.unchanged_result(by_folder)
        if dry_run:
            has_changes = any(outcome.changes for outcome in found)
            if has_changes or (commit and self.pull):
                return result._replace(action="pending")
        elif commit and self.is_worth_offering(commit):
            return self.offer(result, commit, self.change.describe(self.clone, BASE, commit, by_folder))

        statuses = {outcome.status for outcome in found}
        if "failed" in statuses:
            return result._replace(action="failed")
        if statuses != {"current"}:
            return result._replace(action="conflict")
        if self.pull and not dry_run:
            text = "The default branch no longer needs this change."
            editing.write_section(self.repo, self.pull, self.change.section, text)
            self.repo.edit_issue(self.pull.number, state="closed")
            return result._replace(action="closed")
        return result

    def unchanged_result(self, by_folder: Mapping[str, Outcome]) -> Result:
        """Its projects are named by the repository, and not by the temporary clone."""
        outcomes = []
        for folder, outcome in by_folder.items():
            outcomes.append(outcome._replace(project=os.path.normpath(f"{self.repo.name}/{folder}")))
        address = self.pull.url if self.pull else ""
        return Result(self.repo.name, "current", address, outcomes=tuple(outcomes))

    def take_up_earlier_run(self) -> None:
        self.pull = self.repo.open_pull_from(self.change.branch)
        if any(pull.state == "merged" and pull.commit == self.tip for pull in self.closed_pulls):
            # All of it was merged, though a squash or a rebase hides that from git.
            git(self.clone, "update-ref", "-d", self.ref)
        elif commit_id(self.clone, f"{self.tip}^") != commit_id(self.clone, BASE):
            # Only history can tell the branch's own commits from those of an older base.
            self.fetch(depth=WHOLE_HISTORY)

    def fetch(self, depth: int) -> None:
        # With the wildcard, it is no error if there is no such branch.
        branches = (f"+refs/heads/{self.details.default_branch}:{BASE}", f"+{self.ref}*:{self.ref}*")
        # Keeping the pack as it arrives is quicker than unpacking it into a file for each object.
        options = ("-q", "--keep", "--no-tags", "--no-auto-gc", f"--depth={depth}")
        self.transfer("fetch", *options, f"{self.repo.url}.git", *branches)
        self.tip = commit_id(self.clone, self.ref)

    def transfer(self, *arguments: str) -> None:
        for pause in GIT_PAUSES:
            try:
                git(self.clone, *arguments)
                return
            except GitError as error:
                if not TEMPORARY_FAILURE.search(error.cause.replace(self.repo.url, "")):
                    raise
                time.sleep(pause)
        git(self.clone, *arguments)

    def is_worth_offering(self, commit: str) -> bool:
        """False for a branch that has only a person's commits, and no open pull request."""
        if self.pull or commit != self.tip:
            return True
        own_commit = git(
            self.clone, "rev-list", "-1", "-F", f"--grep={self.change.mark}", f"{BASE}..{commit}"
        )
        return bool(own_commit)

    def offer(self, result: Result, commit: str, description: Description) -> Result:
        for pull in self.closed_pulls:
            if pull.state == "closed" and description.fingerprint in pull.body:
                return result._replace(action="declined", pull_request=pull.url)
        is_new = commit != self.tip
        if is_new:
            self.push(commit)
        change = self.change
        # The text records the title, which shows whether a person has changed it since.
        text = f"{description.text}\n{_title_record(description.title)}"
        if self.pull:
            if self.pull.title != description.title and _title_record(self.pull.title) in self.pull.body:
                self.repo.edit_issue(self.pull.number, title=description.title)
            is_reworded = editing.write_section(self.repo, self.pull, change.section, text)
            if is_reworded or is_new:
                return result._replace(action="updated")
            return result._replace(action="unchanged")
        body = editing.as_section(self.repo, change.section, text)
        pull = self.repo.create_pull(
            change.branch, self.details.default_branch, description.title, body, [change.label]
        )
        editing.comment_middle(self.repo, pull.number, change.section, text)
        return result._replace(action="opened", pull_request=pull.url)

    def push(self, commit: str) -> None:
        paths = git(self.clone, "diff", "-z", "--name-only", "--no-renames", f"{commit}^", commit)
        self.repo.forge.require_push_scope(paths.split("\0"))
        # The lease fails if a person has pushed since the fetch.
        lease = f"--force-with-lease={self.ref}:{self.tip or ''}"
        try:
            self.transfer("push", "-q", lease, f"{self.repo.url}.git", f"{commit}:{self.ref}")
        except GitError as error:
            raise GitError(f"{error.cause}\n{missing_right(error.cause)}".strip()) from None
