"""Sync one repository of a fleet: fetch it, commit on the sync branch, push, and keep one pull request."""

import os
import re
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from ocrew.forge import sections
from ocrew.forge.client import Forge, Json
from ocrew.forge.fleet import why_skipped
from ocrew.forge.keys import without_keys
from ocrew.forge.repository import Repository
from ocrew.forge.sync_description import describe_branch
from ocrew_sync.core.errors import OcrewError, WrongCall, describe
from ocrew_sync.core.git import GitError, commit_id, git
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.syncer import Options, Outcome, Syncer
from ocrew_sync.project.folder import Files
from ocrew_sync.writing.branch import sync_branch
from ocrew_sync.writing.commit import SUBJECT

KEY = "sync"
LABEL = "crew-sync"
BASE = "refs/base"
WHOLE_HISTORY = 2**31 - 1
PASSING_TROUBLE = re.compile(
    r"\b(429|50[234])\b|too slow|timed out|connection reset|early EOF", re.IGNORECASE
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


class Result(NamedTuple):
    repository: str
    action: Action
    pull_request: str = ""
    reason: str = ""
    outcomes: tuple[Outcome, ...] = ()


class SharedSyncer(Syncer):
    """Lets threads wait for git and the forge side by side, and plan one at a time."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._turn = threading.Lock()

    def plan(self, files: Files, root: Path) -> Draft:
        with self._turn:
            return super().plan(files, root)


def roll_out(forge: Forge, listed: Json, branch: str, syncer: Syncer, dry_run: bool) -> Result:
    """Never raises for a fault of this repository alone. Git's login has to be in the environment."""
    name = listed["full_name"]
    if reason := why_skipped(listed):
        return Result(name, "skipped", reason=reason)
    try:
        with TemporaryDirectory(prefix="ocrew-fleet-") as scratch:
            rollout = Rollout(Repository(forge, name), listed, Path(scratch, Path(name).name), branch)
            return rollout.run(syncer, dry_run)
    except WrongCall:
        raise
    except (OcrewError, OSError) as error:
        return Result(name, "failed", reason=without_keys(describe(error)))


class Rollout:
    def __init__(self, repo: Repository, listed: Json, folder: Path, branch: str) -> None:
        self.repo = repo
        self.listed = listed
        self.folder = folder
        self.branch = branch
        self.ref = f"refs/heads/{branch}"

    def run(self, syncer: Syncer, dry_run: bool) -> Result:
        if self.branch == self.listed["default_branch"]:
            raise OcrewError(f"{self.branch} is the default branch; name another with --branch")
        self.folder.mkdir(parents=True)
        hashing = self.listed.get("object_format_name") or "sha1"
        git(self.folder, "init", "-q", "--bare", "--template=", f"--object-format={hashing}")
        tip = self.fetch(depth=2)
        pull = self.repo.open_pull_from(self.branch) if tip else None
        closed = [] if pull else self.closed_pulls()
        if tip and any(earlier["merged"] and earlier["head"]["sha"] == tip for earlier in closed):
            # All of it was merged, though a squash or a rebase hides that from git.
            git(self.folder, "update-ref", "-d", self.ref)
        elif tip and commit_id(self.folder, f"{tip}^") != commit_id(self.folder, BASE):
            # Only history can tell the branch's own commits from those of an older base.
            tip = self.fetch(depth=WHOLE_HISTORY)

        found, commit = sync_branch(self.folder, self.branch, BASE, syncer, dry_run)
        if not found:
            return Result(self.repo.name, "skipped", reason="no crew")
        folders = [os.path.relpath(outcome.project, self.folder) for outcome in found]
        outcomes = tuple(
            outcome._replace(project=os.path.normpath(f"{self.repo.name}/{folder}"))
            for outcome, folder in zip(found, folders, strict=True)
        )
        result = Result(self.repo.name, "current", pull["html_url"] if pull else "", outcomes=outcomes)
        statuses = {outcome.status for outcome in outcomes}
        if dry_run and (any(outcome.changes for outcome in outcomes) or (commit and pull)):
            return result._replace(action="pending")
        if commit and not dry_run and (pull or commit != tip or self.has_sync_commit(commit)):
            text, fingerprint = describe_branch(
                self.folder, BASE, commit, dict(zip(folders, found, strict=True))
            )
            for earlier in closed:
                if not earlier["merged"] and fingerprint in (earlier["body"] or ""):
                    return result._replace(action="declined", pull_request=earlier["html_url"])
            return self.offer(result, tip, commit, pull, text)
        if statuses != {"current"}:
            return result._replace(action="failed" if "failed" in statuses else "conflict")
        if pull and not dry_run:
            self.repo.write_section(pull, KEY, "The default branch no longer needs this change.")
            self.repo.edit_issue(pull["number"], state="closed")
            return result._replace(action="closed")
        return result

    def fetch(self, depth: int) -> str | None:
        """Returns the sync branch's tip. With the wildcard, it is no error if there is no such branch."""
        wanted = f"+refs/heads/{self.listed['default_branch']}:{BASE}", f"+{self.ref}*:{self.ref}*"
        options = "-q", "--no-tags", "--no-auto-gc", f"--depth={depth}"
        self.transfer("fetch", *options, f"{self.repo.url}.git", *wanted)
        return commit_id(self.folder, self.ref)

    def transfer(self, *arguments: str) -> None:
        for pause in GIT_PAUSES:
            try:
                git(self.folder, *arguments)
                return
            except GitError as error:
                if not PASSING_TROUBLE.search(error.cause.replace(self.repo.url, "")):
                    raise
                time.sleep(pause)
        git(self.folder, *arguments)

    def closed_pulls(self) -> list[Json]:
        label = self.repo.labels().get(LABEL)
        return (
            list(self.repo.forge.each(f"{self.repo.path}/pulls", state="closed", labels=label))
            if label
            else []
        )

    def has_sync_commit(self, commit: str) -> bool:
        return bool(git(self.folder, "rev-list", "-1", "-F", f"--grep={SUBJECT}", f"{BASE}..{commit}"))

    def offer(self, result: Result, tip: str | None, commit: str, pull: Json | None, text: str) -> Result:
        if commit != tip:
            # The lease fails if a person has pushed since the fetch.
            lease = f"--force-with-lease={self.ref}:{tip or ''}"
            self.transfer("push", "-q", lease, f"{self.repo.url}.git", f"{commit}:{self.ref}")
        if pull:
            reworded = self.repo.write_section(pull, KEY, text)
            return result._replace(action="updated" if reworded or commit != tip else "unchanged")
        body = sections.marked(KEY, text)
        pull = self.repo.create_pull(self.branch, self.listed["default_branch"], SUBJECT, body, [LABEL])
        return result._replace(action="opened", pull_request=pull["html_url"])
