"""What a repository on the forge needs before a crew works with it, as steps that can be shown or taken."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ocrew.forge import checkout, workflows
from ocrew.forge.arrival import Arrival
from ocrew.forge.errors import NotOffered
from ocrew.forge.interface import Forge
from ocrew.forge.location import Location, read_answers, repository_of
from ocrew.forge.records import LABELS, Account, Job, Protection, Step
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git


class Wishes(NamedTuple):
    public: bool = False
    approvals: int | None = None
    mergers: Sequence[str] = ()
    bot: str = ""


class Row(NamedTuple):
    state: Literal["ok", "to do", "done", "missing", "failed"]
    subject: str
    detail: str


class Report(NamedTuple):
    url: str
    rows: list[Row]
    notices: list[str]
    error: str = ""


class Setup:
    """The constructor plans the steps without changing anything, and raises if one of them must fail."""

    def __init__(self, root: Path, forge: Forge, location: Location, wishes: Wishes):
        self.root = root
        self.forge = forge
        self.wishes = wishes
        self.answers = read_answers(root)
        self.folder = workflows.folder_of(forge.kind, self.answers)
        self.login = forge.login()
        self.repo = forge.repository(location.repository or f"{self.login}/{self._default_name()}")
        self.admin = forge.administration(self.repo.name)
        owner_name, _, _ = self.repo.name.partition("/")
        self.owner = self._account(owner_name)
        self.details = self.repo.find_details()
        self.private = self.details.private if self.details else not wishes.public
        self.hashing = git(root, "rev-parse", "--show-object-format")
        self._refuse_the_impossible()

        is_empty = self.details is None or self.repo.is_empty()
        self.branch = checkout.main_branch(root) if is_empty else self.repo.details.default_branch
        self.remote = self._remote_name()
        arrival = Arrival(root, self.repo, self.admin, self.remote)
        self.arrival = arrival.plan(self.branch, is_empty, self.folder)
        self.jobs, self.earlier_jobs = self._jobs()
        events = self.admin.event_permission([found.job for found in self.jobs], self.private)
        # Protection is set after all of these, because it would refuse the first push.
        steps = [self._repository(), self._remote(), self.arrival.step, self._labels(), self._bot(), events]
        self.steps = [step for step in steps if step]
        self.protection = self._protection()

    def run(self, dry_run: bool) -> Report:
        report = Report(self.repo.url, [], [])
        for step in self.steps:
            report = _take(step, report, dry_run)
        # What can be required depends on the repository and on the steps that were just taken.
        if not (dry_run or report.error) and any(step.take for step in self.steps):
            self.protection = self._protection()
        report = _take(self.protection, report, dry_run)
        report.notices.extend(self._notices())
        return report

    def _default_name(self) -> str:
        name = str(self.answers.get("project_name") or self.root.name)
        return re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.") or "project"

    def _account(self, name: str) -> Account:
        account = self.forge.find_account(name)
        if account is None:
            source = self.forge.token.source
            raise OcrewError(f"{self.forge.url} has no user or organisation {name!r} that {source} can see.")
        return account

    def _refuse_the_impossible(self) -> None:
        wishes, details = self.wishes, self.details
        for name in filter(None, [*wishes.mergers, wishes.bot]):
            self._account(name)
        if wishes.bot and wishes.bot.lower() in map(str.lower, wishes.mergers):
            raise OcrewError("The crew's account (--bot) must not be one that merges (--merger).")
        if details is None:
            if self.owner.login != self.login and not self.owner.is_organisation:
                raise OcrewError(f"{self.login} cannot create {self.repo.name} for another user.")
        elif details.archived or details.is_mirror or not details.may_administer:
            raise OcrewError(
                f"Set-up needs a repository that takes pushes and that {self.login} administers: "
                f"{self.repo.url}"
            )
        elif details.hashing != self.hashing:
            raise OcrewError(
                f"This clone's objects are named with {self.hashing}, and those of {self.repo.url} with "
                f"{details.hashing}. Name a new repository with --repo."
            )

    def _repository(self) -> Step:
        detail = f"{self.repo.name} ({'private' if self.private else 'public'})"
        if self.details:
            return Step("repository", detail)
        create = self.admin.creation(self.owner, self.private, self.branch, self.hashing)
        return Step("repository", detail, create)

    def _remote_name(self) -> str:
        present = checkout.remotes(self.root)
        for name, address in present.items():
            repository = repository_of(address, self.forge.url) or ""
            if repository.lower() == self.repo.name.lower():
                return name
        for name in ("origin", "forge"):
            if name not in present:
                return name
        raise OcrewError(f"The remotes origin and forge both lead elsewhere. Add one for {self.repo.url}.git")

    def _remote(self) -> Step:
        if self.remote in checkout.remotes(self.root):
            return Step("remote", self.remote)
        add = partial(git, self.root, "remote", "add", self.remote, f"{self.repo.url}.git")
        return Step("remote", self.remote, add)

    def _labels(self) -> Step:
        present = set()
        if self.details:
            present = {name.lower() for name in self.repo.labels()}
        missing = [name for name in LABELS if name not in present]
        if missing:
            return Step("labels", ", ".join(missing), partial(self.repo.provide_labels, missing))
        return Step("labels", ", ".join(LABELS))

    def _bot(self) -> Step | None:
        name = self.wishes.bot
        if not name:
            return None
        access = self.admin.access_of(name) if self.details else "none"
        if access == "admin" or name.lower() == self.login.lower():
            raise OcrewError(
                f"{name} administers {self.repo.name}, so no protection would hold the crew's token."
            )
        grant = partial(self.admin.grant_write, name) if access == "none" else None
        return Step("crew account", f"{name} can write", grant)

    def _jobs(self) -> tuple[list[workflows.FoundJob], list[Job]]:
        """The jobs that the crew's workflows have now, and the jobs that they had before."""
        present: list[workflows.FoundJob] = []
        earlier: list[Job] = []
        for file in workflows.check_files(self.folder, self.answers):
            present += workflows.jobs_in(file, self.arrival.read(file) or "", self.branch)
            earlier += workflows.earlier_jobs(self.root, file)
        return present, earlier

    def _protection(self) -> Step:
        required: list[Job] = []
        withdrawn = list(self.earlier_jobs)
        reasons: dict[str, list[str]] = {}
        for job, doubt in self.jobs:
            if not self.arrival.arrives:
                withdrawn.append(job)
            elif reason := doubt or self.admin.why_not_run(job):
                withdrawn.append(job)
                reasons.setdefault(reason, []).append(f"{job.workflow} / {job.name}")
            else:
                required.append(job)
        wanted = Protection(self.wishes.approvals, self.wishes.mergers, required, withdrawn)
        try:
            step = self.admin.protection(self.branch, wanted)
        except NotOffered as absence:
            return Step(
                "protection", f"{self.branch}: not protected", notices=[str(absence)], is_offered=False
            )
        notices = []
        for reason, names in reasons.items():
            jobs = ", ".join(dict.fromkeys(names))
            notices.append(
                f"Not required for a merge: {jobs}, because {reason}. "
                "When that has changed, run `ocrew forge` again."
            )
        return step._replace(notices=notices)

    def _notices(self) -> Iterator[str]:
        if self.private and self.owner.registry_readers:
            yield (
                f"The package registry of {self.owner.login} is open to {self.owner.registry_readers}: "
                "packages follow their owner's visibility, not the repository's. For private images, use a "
                "private organisation."
            )
        if self.details and self.private == self.wishes.public:
            yield f"The repository was already {'private' if self.private else 'public'}, and stays so."
        if not self.wishes.bot:
            yield (
                f"{self.login} administers the repository and can merge past its protection. "
                "Give the crew the token of a separate account, and add that with --bot USER."
            )
        elif self.admin.access_of(self.wishes.bot) == "invited":
            yield f"{self.wishes.bot} has to accept the invitation first, at {self.repo.url}/invitations"
        if changes := " ".join(self._answers_to_change()):
            yield f"The agents' forge tools lead here after: ocrew sync {changes}"
        if self.remote != "origin":
            yield f"origin leads elsewhere. For pull requests, have devops push to the remote {self.remote}."

    def _answers_to_change(self) -> Iterator[str]:
        answered_url = str(self.answers.get("forge_url") or "")
        if not answered_url.lower().startswith(self.forge.url.lower()):
            yield f"-d forge_url={self.forge.url}"
        answered_repo = str(self.answers.get("forge_repo") or self.repo.name)
        if answered_repo.lower() != self.repo.name.lower():
            yield f"-d forge_repo={self.repo.name}"


def _take(step: Step, report: Report, dry_run: bool) -> Report:
    """After a failure, the remaining steps are only listed."""
    row = Row("ok" if step.is_offered else "missing", step.subject, step.detail)
    notices, error = step.notices, report.error
    if step.take and (dry_run or error):
        row = row._replace(state="to do")
    elif step.take:
        try:
            step.take()
            row = row._replace(state="done")
        except NotOffered as absence:
            row = row._replace(state="missing")
            notices = [str(absence)]
        except OcrewError as failure:
            row = row._replace(state="failed")
            error = str(failure)
    return Report(report.url, [*report.rows, row], [*report.notices, *notices], error)
