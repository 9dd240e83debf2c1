"""Setting up a repository on GitHub."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ocrew.forge.backends import github_rulesets
from ocrew.forge.backends.github_api import GitHubApi
from ocrew.forge.backends.http import Json
from ocrew.forge.backends.shared import SharedRepository
from ocrew.forge.errors import ForgeError, NotOffered
from ocrew.forge.interface import Administration
from ocrew.forge.records import Access, Account, Job, Protection, Step

HOSTED_RUNNERS = ("ubuntu-", "windows-", "macos-")
POLICY = "ocrew"
BLOCKED_EVENT = "pull_request_target"


class GitHubAdministration(Administration):
    def __init__(self, repo: SharedRepository, api: GitHubApi):
        self.repo = repo
        self.api = api
        self.path = repo.path
        self._event_refused = False

    def creation(self, owner: Account, private: bool, branch: str, hashing: str) -> Callable[[], object]:
        if hashing != "sha1":
            raise ForgeError(f"This clone's objects are named with {hashing}, and GitHub takes only sha1.")
        return partial(self.repo.create, owner, private=private)

    def finish_first_push(self, branch: str) -> None:
        if self.api.get(self.path)["default_branch"] != branch:
            self.api.send("PATCH", self.path, default_branch=branch)

    def access_of(self, user: str) -> Access:
        reply = self.api.find(f"{self.path}/collaborators/{user}/permission") or {}
        if reply.get("permission") == "admin":
            return "admin"
        if reply.get("permission") == "write":
            return "write"
        for invitation in self.api.each_if_any(f"{self.path}/invitations"):
            invitee = (invitation["invitee"] or {}).get("login", "")
            if invitee.lower() == user.lower() and not invitation.get("expired"):
                return "invited"
        return "none"

    def grant_write(self, user: str) -> None:
        self.api.send("PUT", f"{self.path}/collaborators/{user}", permission="push")

    def event_permission(self, jobs: Sequence[Job], private: bool) -> Step | None:
        """A public repository starts no workflow on pull_request_target unless a policy allows that."""
        files = sorted({job.file for job in jobs if job.event == BLOCKED_EVENT})
        if private or not files or self.api.is_enterprise_server():
            return None
        detail = f"{BLOCKED_EVENT} may start {', '.join(files)}"
        path = f"{self.path}/actions/policies"
        own = self._own_policy(path)
        if own and own["enforcement"] == "active":
            return Step("actions policy", detail)
        events = ["push", "pull_request", BLOCKED_EVENT, "merge_group", "workflow_dispatch"]
        policy = {
            "name": POLICY,
            "enforcement": "active",
            "conditions": {"workflow_path": {"include": files, "exclude": []}},
            "rules": [{"type": "restrict_action_events", "parameters": {"allowed_events": events}}],
        }

        def allow() -> None:
            try:
                if own:
                    self.api.send("PUT", f"{path}/{own['id']}", **policy)
                else:
                    self.api.send("POST", path, **policy)
            except ForgeError as error:
                if error.status not in (403, 404, 422):
                    raise
                self._event_refused = True
                raise NotOffered(
                    f"GitHub did not take the policy that allows {BLOCKED_EVENT}: {error}"
                ) from None

        return Step("actions policy", detail, allow)

    def _own_policy(self, path: str) -> Json | None:
        reply = self.api.peek(path, has_parents="false", per_page=100) or {}
        policies: list[Json] = reply.get("policies", [])
        for policy in policies:
            if policy["name"] == POLICY:
                return policy
        return None

    def why_not_run(self, job: Job) -> str:
        settings = self.api.peek(f"{self.path}/actions/permissions") or {}
        if settings.get("enabled") is False:
            return "Actions is turned off"
        if not self._has_run(job):
            if settings.get("allowed_actions") == "local_only" or settings.get("sha_pinning_required"):
                return "the Actions settings do not allow actions/checkout by its version"
            if not self._has_runner(job):
                return f"no runner with the label {', '.join(job.runner_labels)} was found"
        if self._event_refused and job.event == BLOCKED_EVENT:
            return f"no policy allows {BLOCKED_EVENT}"
        return ""

    def _has_run(self, job: Job) -> bool:
        """Few accounts can list an organisation's runners, but a successful run proves that there is one."""
        workflow = job.file.rpartition("/")[2]
        runs = self.api.peek(f"{self.path}/actions/workflows/{workflow}/runs", status="success", per_page=1)
        return bool(runs and runs["workflow_runs"])

    def _has_runner(self, job: Job) -> bool:
        is_hosted = all(label.startswith(HOSTED_RUNNERS) for label in job.runner_labels)
        if is_hosted and not self.api.is_enterprise_server():
            return True
        wanted = {label.lower() for label in job.runner_labels}
        return any(wanted <= labels for labels in self._runner_labels())

    def _runner_labels(self) -> Iterator[set[str]]:
        for scope in (self.path, f"/orgs/{self.repo.owner}"):
            reply = self.api.peek(f"{scope}/actions/runners", per_page=100) or {}
            for runner in reply.get("runners", []):
                yield {label["name"].lower() for label in runner["labels"]}

    def protection(self, branch: str, wanted: Protection) -> Step:
        return github_rulesets.protection(self.api, self.path, branch, wanted)
