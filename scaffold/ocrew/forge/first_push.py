"""Getting the crew onto the default branch. Until it is there, the checks of its workflows cannot run."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ocrew.forge import checkout
from ocrew.forge.interface import Administration, Repository
from ocrew.forge.records import Step
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, git
from ocrew_sync.project.discovery import answers_path

SUBJECT = "first push"
PULL_BRANCH = "ocrew/adopt"
PULL_TITLE = "Add the crew"
PULL_TEXT = "After this is merged, run `ocrew forge` again, so that the crew's checks are required."


class Planned(NamedTuple):
    step: Step
    read: Callable[[str], str | None]
    """Reads a file of the commit that has the crew."""
    awaits_merge: bool = False


class FirstPush:
    def __init__(self, root: Path, repo: Repository, admin: Administration, remote: str):
        self.root = root
        self.repo = repo
        self.admin = admin
        self.remote = remote

    def plan(self, default_branch: str, is_empty: bool, workflow_folder: str) -> Planned:
        marker = self._marker(workflow_folder)
        tip = None
        if not is_empty:
            read_on_forge = cache(partial(self.repo.find_text, default_branch))
            if read_on_forge(marker) is not None:
                return Planned(Step(SUBJECT, default_branch), read_on_forge)
            tip = self.repo.find_branch(default_branch)

        source = self._source(default_branch, marker)
        read = partial(checkout.committed_text, self.root, f"refs/heads/{source}")
        is_ahead = tip is not None and self._contains(source, tip.commit)
        new_commits = f"refs/heads/{source}"
        if tip and is_ahead:
            new_commits = f"{tip.commit}..{new_commits}"
        self._require_scope(new_commits)

        if tip is None:
            fill = partial(self._push_to_empty, source, default_branch)
            return Planned(Step(SUBJECT, default_branch, fill), read)
        if tip.protected or source != default_branch:
            return Planned(self._by_pull_request(source, default_branch), read, awaits_merge=True)
        if not is_ahead:
            raise OcrewError(
                f"{source} lacks commits that the forge has. Run `git pull --rebase {self.remote} {source}`, "
                "and then this again."
            )
        count = git(self.root, "rev-list", "--count", new_commits)
        return Planned(Step(SUBJECT, f"{source}, {count} ahead", partial(self._push, source, source)), read)

    def _marker(self, workflow_folder: str) -> str:
        """A file that shows whether a commit has the crew as it is set up for this forge."""
        prefix = git(self.root, "rev-parse", "--show-prefix")
        workflow = f"{workflow_folder}/workflows/crew.yml"
        if (self.root / workflow).exists():
            return prefix + workflow
        return prefix + answers_path(self.root).relative_to(self.root).as_posix()

    def _source(self, default_branch: str, marker: str) -> str:
        """The local branch that has the crew."""
        for branch in (default_branch, git(self.root, "branch", "--show-current")):
            if checkout.committed_text(self.root, f"refs/heads/{branch}", marker) is not None:
                return branch
        raise OcrewError(f"{marker} is not committed yet. Commit the crew's files, and run this again.")

    def _contains(self, branch: str, commit: str) -> bool:
        return ask_git(self.root, "merge-base", "--is-ancestor", commit, f"refs/heads/{branch}") is not None

    def _require_scope(self, commits: str) -> None:
        address = checkout.remotes(self.root).get(self.remote, self.repo.url)
        if not address.startswith("http"):
            return  # Over SSH, the token plays no part.
        paths = git(self.root, "log", "-z", "--format=", "--name-only", "--no-relative", commits, "--")
        self.repo.forge.require_push_scope(paths.split("\0"))

    def _push(self, branch: str, target: str) -> None:
        forge = self.repo.forge
        checkout.push(self.root, forge.url, forge.token, self.remote, branch, target)

    def _push_to_empty(self, branch: str, default_branch: str) -> None:
        self._push(branch, default_branch)
        self.admin.finish_first_push(default_branch)

    def _by_pull_request(self, source: str, default_branch: str) -> Step:
        target = PULL_BRANCH if source == default_branch else source
        pull = self.repo.open_pull_from(target)
        notice = (
            f"The crew reaches {default_branch} when you merge the pull request from {target}. Its checks "
            "cannot run before that, so they are not required yet. "
            "After the merge, pull and run `ocrew forge` again."
        )
        if pull and pull.commit == git(self.root, "rev-parse", f"refs/heads/{source}"):
            return Step(SUBJECT, pull.url, notices=[notice])

        def propose() -> None:
            self._push(source, target)
            self.repo.create_pull(target, default_branch, PULL_TITLE, PULL_TEXT)

        return Step(SUBJECT, f"a pull request from {target}", propose, [notice])
