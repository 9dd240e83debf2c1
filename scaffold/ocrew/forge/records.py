"""What a forge holds, in the same shape whichever forge it is."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

ESCALATION_PREFIX = "[ESCALATION]"
LONGEST_TITLE = 200

Listed = Literal["open", "closed", "all"]
# The worst comes first. A commit on which every check was skipped has not passed.
CheckState = Literal["error", "failure", "pending", "warning", "success", "skipped"]
Access = Literal["none", "invited", "write", "admin"]


class Label(NamedTuple):
    color: str
    description: str


LABELS = {
    "epic": Label("7057ff", "A goal to plan before any code is written"),
    "implementation": Label("0e8a16", "A plan that is ready to implement"),
    "escalation": Label("d93f0b", "A decision that only a person can make"),
    "crew-sync": Label("1d76db", "An update of the crew's rules"),
}


class Account(NamedTuple):
    login: str
    is_organisation: bool
    registry_readers: str = ""
    """Who can pull the images of this account's private repositories, if not only their members."""


class Details(NamedTuple):
    id: int
    name: str
    """`owner/name`."""
    default_branch: str
    private: bool
    archived: bool
    is_mirror: bool
    takes_pulls: bool
    may_push: bool
    may_administer: bool
    hashing: str
    """How git names its objects: sha1 or sha256."""


class Branch(NamedTuple):
    commit: str
    protected: bool


class Commit(NamedTuple):
    id: str
    message: str


class Issue(NamedTuple):
    repository: str
    number: int
    title: str
    body: str
    state: str
    labels: tuple[str, ...]
    author: str
    url: str
    is_pull: bool

    def has_label(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.labels)

    @property
    def is_escalation(self) -> bool:
        return marks_escalation(self.title, self.labels)


def as_title(text: str) -> str:
    return " ".join(text.split())[:LONGEST_TITLE]


def marks_escalation(title: str, labels: Sequence[str]) -> bool:
    return "escalation" in map(str.lower, labels) or title.strip().upper().startswith(ESCALATION_PREFIX)


class PullRequest(NamedTuple):
    number: int
    title: str
    body: str
    state: str
    """open, closed or merged."""
    labels: tuple[str, ...]
    author: str
    url: str
    branch: str
    base: str
    commit: str
    from_fork: bool


class Comment(NamedTuple):
    author: str
    created: str
    body: str
    url: str


class LineNote(NamedTuple):
    path: str
    line: int
    text: str


class Review(NamedTuple):
    author: str
    verdict: str
    body: str
    of_earlier_commit: bool
    notes: list[LineNote]


class Check(NamedTuple):
    name: str
    state: CheckState
    detail: str
    url: str


class JobLog(NamedTuple):
    job: str
    text: str


class Job(NamedTuple):
    """A job that reports on every pull request. One with a matrix counts once for each combination."""

    file: str
    workflow: str
    name: str
    event: str
    runner_labels: tuple[str, ...]
    matrix: tuple[tuple[str, str], ...] = ()


class Protection(NamedTuple):
    """What a branch's protection is to demand."""

    approvals: int | None = None
    """None keeps the number in force, and makes it at least one."""
    mergers: Sequence[str] = ()
    required: Sequence[Job] = ()
    withdrawn: Sequence[Job] = ()
    """Jobs that must no longer be required, unless `required` has them too: they would never report."""


class Step(NamedTuple):
    """One part of a repository's set-up."""

    subject: str
    detail: str
    take: Callable[[], object] | None = None
    """None if the forge is already as wanted."""
    notices: Sequence[str] = ()
    is_offered: bool = True
    """False if the forge does not have the feature."""
