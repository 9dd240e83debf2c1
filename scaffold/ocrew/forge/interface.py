"""What ocrew asks of a forge. A back end supplies the abstract methods, and the rest is built on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NoReturn

from ocrew.forge.errors import ForgeError
from ocrew.forge.keys import Token
from ocrew.forge.records import (
    Access,
    Account,
    Branch,
    Check,
    Comment,
    Commit,
    Details,
    Issue,
    Job,
    JobLog,
    LineNote,
    Listed,
    Protection,
    PullRequest,
    Review,
    Step,
)


class Forge(ABC):
    """One server, as one token sees it."""

    kind: str
    url: str
    token: Token

    @abstractmethod
    def login(self) -> str:
        """The token's own account."""

    @abstractmethod
    def find_account(self, name: str) -> Account | None: ...

    @abstractmethod
    def repositories(self, owners: Sequence[str], topic: str) -> list[Details]:
        """The owners' repositories, or without owners all that the token can push to."""

    @abstractmethod
    def repository(self, name: str) -> "Repository":
        """Makes no call, so the repository need not exist yet."""

    @abstractmethod
    def administration(self, name: str) -> "Administration": ...

    @abstractmethod
    def require_push_scope(self, paths: Collection[str]) -> None:
        """Raise if the token is known to lack a scope that pushing changes to these paths needs."""


class Repository(ABC):
    forge: Forge
    name: str
    longest_text: int
    """Of an issue's description or a comment, in characters."""

    @property
    def url(self) -> str:
        return f"{self.forge.url}/{self.name}"

    @cached_property
    def details(self) -> Details:
        return self.find_details() or self._missing(f"There is no repository {self.name}")

    def issue(self, number: int) -> Issue:
        return self.find_issue(number) or self._missing(f"{self.name} has no issue #{number}")

    def pull(self, number: int) -> PullRequest:
        return self.find_pull(number) or self._missing(f"{self.name} has no pull request #{number}")

    def owns(self, issue: Issue) -> bool:
        return issue.repository.lower() == self.name.lower()

    def _missing(self, absence: str) -> NoReturn:
        raise ForgeError(f"{absence} that {self.forge.token.source} can see.", 404)

    @abstractmethod
    def find_details(self) -> Details | None: ...

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def find_branch(self, name: str) -> Branch | None: ...

    @abstractmethod
    def find_text(self, branch: str, path: str) -> str | None:
        """The content of a small file."""

    @abstractmethod
    def commits_between(self, base: str, head: str) -> list[Commit]:
        """Oldest first."""

    @abstractmethod
    def labels(self) -> list[str]: ...

    @abstractmethod
    def provide_labels(self, names: Collection[str]) -> None:
        """Create those of the crew's labels that are missing. Any other unknown name is an error."""

    @abstractmethod
    def find_issue(self, number: int) -> Issue | None:
        """A pull request is found too, since both are numbered together."""

    @abstractmethod
    def issues(
        self, state: Listed, label: str = "", search: str = "", since: datetime | None = None
    ) -> Iterator[Issue]:
        """Newest first, and without pull requests."""

    @abstractmethod
    def create_issue(self, title: str, body: str, labels: Collection[str]) -> Issue: ...

    @abstractmethod
    def edit_issue(
        self, number: int, title: str | None = None, body: str | None = None, state: str | None = None
    ) -> None:
        """Works on a pull request too, as do the methods for labels and comments."""

    @abstractmethod
    def add_labels(self, number: int, names: Collection[str]) -> None: ...

    @abstractmethod
    def remove_label(self, number: int, name: str) -> None: ...

    @abstractmethod
    def comments(self, number: int) -> list[Comment]: ...

    @abstractmethod
    def comment(self, number: int, body: str) -> Comment: ...

    @abstractmethod
    def has_dependencies(self) -> bool:
        """Whether one issue can be marked as waiting for another."""

    @abstractmethod
    def blockers(self, number: int) -> list[Issue]: ...

    @abstractmethod
    def blocked(self, number: int) -> list[Issue]:
        """The issues that wait for this one."""

    @abstractmethod
    def add_blocker(self, number: int, blocker: int) -> None: ...

    @abstractmethod
    def remove_blocker(self, number: int, blocker: int) -> None: ...

    @abstractmethod
    def find_pull(self, number: int) -> PullRequest | None: ...

    @abstractmethod
    def pulls(self, state: Listed) -> Iterator[PullRequest]: ...

    @abstractmethod
    def open_pull_from(self, branch: str) -> PullRequest | None: ...

    @abstractmethod
    def closed_pulls_from(self, branch: str, label: str) -> list[PullRequest]:
        """Those that were opened from this branch with this label, also if the branch is gone."""

    @abstractmethod
    def create_pull(
        self, branch: str, base: str, title: str, body: str, labels: Collection[str] = ()
    ) -> PullRequest:
        """If the branch has an open one already, that is returned."""

    @abstractmethod
    def diff(self, number: int) -> str: ...

    @abstractmethod
    def reviews(self, pull: PullRequest) -> list[Review]: ...

    @abstractmethod
    def review(self, pull: PullRequest, body: str, notes: Sequence[LineNote]) -> None:
        """Post a review that neither approves nor blocks."""

    @abstractmethod
    def checks(self, commit: str) -> list[Check]:
        """The latest result of each."""

    @abstractmethod
    def failed_job_logs(self, commit: str) -> Iterator[JobLog]: ...


class Administration(ABC):
    """The settings of one repository. Methods that only read also work before the repository exists."""

    @abstractmethod
    def creation(self, owner: Account, private: bool, branch: str, hashing: str) -> Callable[[], object]:
        """The action that creates the repository. Raises at once if it is bound to fail."""

    @abstractmethod
    def finish_first_push(self, branch: str) -> None:
        """Returns when the pushed branch is the default one, and the forge answers questions about it."""

    @abstractmethod
    def access_of(self, user: str) -> Access: ...

    @abstractmethod
    def grant_write(self, user: str) -> None: ...

    @abstractmethod
    def event_permission(self, jobs: Sequence[Job], private: bool) -> Step | None:
        """The step that lets the events of these jobs start them, if the forge needs one."""

    @abstractmethod
    def why_not_run(self, job: Job) -> str:
        """Empty if the forge can be expected to run the job."""

    @abstractmethod
    def protection(self, branch: str, wanted: Protection) -> Step:
        """Makes the protection stricter, and keeps what the owner added. May raise `NotOffered`."""
