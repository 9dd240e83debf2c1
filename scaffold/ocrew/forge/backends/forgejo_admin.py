"""Setting up a repository on Forgejo."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from urllib.parse import quote

from ocrew.forge.backends import forgejo_protection
from ocrew.forge.backends.http import Json
from ocrew.forge.backends.shared import SharedRepository
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Administration
from ocrew.forge.records import Access, Account, Job, Protection, Step

SECONDS_FOR_FIRST_PUSH = 30
ACCESS: dict[str, Access] = {"write": "write", "admin": "admin", "owner": "admin"}


class ForgejoAdministration(Administration):
    def __init__(self, repo: SharedRepository):
        self.repo = repo
        self.api = repo.api
        self.path = repo.path

    def creation(self, owner: Account, private: bool, branch: str, hashing: str) -> Callable[[], object]:
        return partial(
            self.repo.create, owner, private=private, default_branch=branch, object_format_name=hashing
        )

    def finish_first_push(self, branch: str) -> None:
        # Forgejo processes a first push in the background. Until it is done, calls about branches fail.
        deadline = time.monotonic() + SECONDS_FOR_FIRST_PUSH
        while self.repo.is_empty() and time.monotonic() < deadline:
            time.sleep(0.1)

    def access_of(self, user: str) -> Access:
        reply = self.api.find(f"{self.path}/collaborators/{user}/permission") or {}
        return ACCESS.get(reply.get("permission", ""), "none")

    def grant_write(self, user: str) -> None:
        self.api.send("PUT", f"{self.path}/collaborators/{user}", permission="write")

    def event_permission(self, jobs: Sequence[Job], private: bool) -> Step | None:
        return None

    def why_not_run(self, job: Job) -> str:
        settings = self.api.find(self.path)
        if settings and not settings.get("has_actions"):
            return "Actions is turned off"
        if any(set(job.runner_labels) <= labels for labels in self._runner_labels()):
            return ""
        # Only the server's administrators see all its runners, but a task shows that one took the job.
        tasks = self.api.peek(f"{self.path}/actions/tasks", limit=50) or {}
        for task in tasks.get("workflow_runs") or []:
            if task["name"] == forgejo_protection.job_name(job):
                return ""
        return f"no runner with the label {', '.join(job.runner_labels)} was found"

    def _runner_labels(self) -> Iterator[set[str]]:
        owner = self.repo.owner
        scopes = [self.path, f"/orgs/{owner}", "/admin"]
        if owner.lower() == self.repo.forge.login().lower():
            scopes.append("/user")
        for scope in scopes:
            reply = self.api.peek(f"{scope}/actions/runners", visible="true") or []
            # Forgejo gives a list whose labels are texts. Gitea wraps the list, and each label.
            if isinstance(reply, list):
                for runner in reply:
                    yield set(runner["labels"] or [])
            else:
                for runner in reply["runners"] or []:
                    yield {label["name"] for label in runner["labels"] or []}

    def protection(self, branch: str, wanted: Protection) -> Step:
        path = f"{self.path}/branch_protections"
        rules = {rule["rule_name"]: rule for rule in self.api.find(path) or []}
        own_path = f"{path}/{quote(branch, safe='')}"
        in_force = branch
        if rules:
            in_force = self._rule_in_force(branch)
        # A wildcard rule covers other branches too, so it stays, and this branch gets a stricter copy.
        rule = forgejo_protection.settings(rules.get(in_force, {}))
        changes = forgejo_protection.tightened(rule, wanted)
        result: Json = rule | changes

        def protect() -> None:
            if branch not in rules:
                self.api.send("POST", path, rule_name=branch, **result)
            elif in_force == branch:
                self.api.send("PATCH", own_path, **result)
            if in_force != branch and (first := self._rule_in_force(branch)) != branch:
                raise ForgeError(
                    f"The rule {first!r} goes before {branch!r}. Reorder: {self.repo.url}/settings/branches"
                )
            if missing := forgejo_protection.tightened(self.api.get(own_path), wanted):
                raise ForgeError(f"The forge did not take {', '.join(missing)}. A merger needs write access.")

        detail = f"{branch}: {forgejo_protection.summary(result)}"
        if not changes:
            return Step("protection", detail)
        return Step("protection", detail, protect)

    def _rule_in_force(self, branch: str) -> str:
        item = self.api.find(f"{self.path}/branches/{quote(branch)}") or {}
        return str(item.get("effective_branch_protection_name") or branch)
