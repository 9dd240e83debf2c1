"""What a repository on the forge needs before a crew works with it, as steps that can be shown or taken."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ocrew.forge import checkout, workflows
from ocrew.forge.errors import NotOffered
from ocrew.forge.first_push import FirstPush
from ocrew.forge.interface import Forge
from ocrew.forge.location import Location, read_answers, repository_of
from ocrew.forge.records import LABELS, Account, Job, Protection, Step
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git

JOBS_AT_A_TIME = 4

State = Literal["ok", "to do", "done", "missing", "failed"]


class SetupOptions(NamedTuple):
    public: bool = False
    approvals: int | None = None
    mergers: Sequence[str] = ()
    bot: str = ""


class Row(NamedTuple):
    state: State
    subject: str
    detail: str


@dataclass
class Report:
    url: str
    rows: list[Row] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str = ""


class Setup:
    """The constructor plans the steps without changing anything, and raises if one of them must fail."""

    def __init__(self, root: Path, forge: Forge, location: Location, options: SetupOptions):
        self.root = root
        self.forge = forge
        self.options = options
        self.answers = read_answers(root)
        self.folder = workflows.folder_of(forge.kind, self.answers)
        self.login = forge.login()
        self.repo = forge.repository(location.repository or f"{self.login}/{self._default_name()}")
        self.admin = forge.administration(self.repo.name)
        self.owner = self._account(self.repo.name.partition("/")[0])
        self.details = self.repo.find_details()
        self.private = self.details.private if self.details else not options.public
        self.hashing = git(root, "rev-parse", "--show-object-format")
        self._refuse_the_impossible()

        is_empty = self.details is None or self.repo.is_empty()
        if self.details and not is_empty:
            self.branch = self.details.default_branch
        else:
            self.branch = checkout.main_branch(root)
        self.remote = self._remote_name()
        self.push = FirstPush(root, self.repo, self.admin, self.remote).plan(
            self.branch, is_empty, self.folder
        )
        self.jobs, self.earlier_jobs = self._jobs()
        events = self.admin.event_permission([found.job for found in self.jobs], self.private)
        steps = [self._repository(), self._remote(), self.push.step, self._labels(), self._bot(), events]
        self.steps = [step for step in steps if step]
        # This step comes last, because a protected branch would refuse the first push.
        self.protection = self._protection()

    def run(self, dry_run: bool) -> Report:
        report = Report(self.repo.url)
        for step in self.steps:
            _take(step, report, dry_run)
        # Which checks can be required depends on the steps that were just taken.
        if not (dry_run or report.error) and any(step.take for step in self.steps):
            self.protection = self._protection()
        _take(self.protection, report, dry_run)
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
        options, details = self.options, self.details
        for name in filter(None, [*options.mergers, options.bot]):
            self._account(name)
        if options.bot and options.bot.lower() in map(str.lower, options.mergers):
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
        name = self.options.bot
        if not name:
            return None
        access = "none"
        if self.details:
            access = self.admin.access_of(name)
        if access == "admin" or name.lower() == self.login.lower():
            raise OcrewError(
                f"{name} administers {self.repo.name}, so no protection would hold the crew's token."
            )
        if access != "none":
            return Step("crew account", f"{name} can write")
        return Step("crew account", f"{name} can write", partial(self.admin.grant_write, name))

    def _jobs(self) -> tuple[list[workflows.FoundJob], list[Job]]:
        """The jobs that the crew's workflows have now, and the jobs that they had before."""
        present: list[workflows.FoundJob] = []
        earlier: list[Job] = []
        for file in workflows.check_files(self.folder, self.answers):
            present += workflows.jobs_in(file, self.push.read(file) or "", self.branch)
            earlier += workflows.earlier_jobs(self.root, file)
        return present, earlier

    def _protection(self) -> Step:
        required: list[Job] = []
        withdrawn = list(self.earlier_jobs)
        reasons: dict[str, list[str]] = {}
        if self.push.awaits_merge:
            withdrawn += [found.job for found in self.jobs]
        else:
            with ThreadPoolExecutor(JOBS_AT_A_TIME) as pool:
                obstacles = list(pool.map(self._why_not_required, self.jobs))
            for (job, _), reason in zip(self.jobs, obstacles, strict=True):
                if reason:
                    withdrawn.append(job)
                    reasons.setdefault(reason, []).append(f"{job.workflow} / {job.name}")
                else:
                    required.append(job)
        wanted = Protection(self.options.approvals, self.options.mergers, required, withdrawn)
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

    def _why_not_required(self, found: workflows.FoundJob) -> str:
        return found.doubt or self.admin.why_not_run(found.job)

    def _notices(self) -> Iterator[str]:
        if self.private and self.owner.registry_readers:
            yield (
                f"The package registry of {self.owner.login} is open to {self.owner.registry_readers}, so a "
                "release pushes no image of this private repository. For images, use a private organisation."
            )
        if self.details and self.private == self.options.public:
            yield f"The repository was already {'private' if self.private else 'public'}, and stays so."
        if not self.options.bot:
            yield (
                f"{self.login} administers the repository and can merge past its protection. "
                "Give the crew the token of a separate account, and add that with --bot USER."
            )
        elif self.admin.access_of(self.options.bot) == "invited":
            yield f"{self.options.bot} has to accept the invitation first, at {self.repo.url}/invitations"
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


def _take(step: Step, report: Report, dry_run: bool) -> None:
    """Take the step, and add it to the report. After a failure, the remaining steps are only listed."""
    state: State
    notices = step.notices
    if not step.is_offered:
        state = "missing"
    elif step.take is None:
        state = "ok"
    elif dry_run or report.error:
        state = "to do"
    else:
        try:
            step.take()
            state = "done"
        except NotOffered as absence:
            state = "missing"
            notices = [str(absence)]
        except OcrewError as failure:
            state = "failed"
            report.error = str(failure)
    report.rows.append(Row(state, step.subject, step.detail))
    report.notices += notices
