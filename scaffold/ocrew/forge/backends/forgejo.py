"""Forgejo, and Gitea, from which it was forked."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from urllib.parse import quote

from ocrew.forge.backends.forgejo_admin import ForgejoAdministration
from ocrew.forge.backends.http import Json, Patience
from ocrew.forge.backends.shared import (
    PagedApi,
    SharedRepository,
    author_of,
    comment_from,
    details_from,
    issue_from,
    pull_from,
)
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Administration, Forge, Repository
from ocrew.forge.keys import Token
from ocrew.forge.records import (
    Account,
    Check,
    Comment,
    Commit,
    Details,
    Issue,
    JobLog,
    LineNote,
    Listed,
    PullRequest,
    Review,
)

PAGE_SIZE = 50
# Who can pull an account's packages, by the account's visibility. The repository's plays no part.
REGISTRY_READERS = {"public": "anyone", "limited": "every signed-in user"}


class ForgejoApi(PagedApi):
    product = "Forgejo"

    def each(self, path: str, within: str = "", /, **query: str | int) -> Iterator[Json]:
        """Servers cap the page size silently, so a short page is not the end."""
        seen: set[int] = set()
        page = 1
        while True:
            response = self.request("GET", path, {**query, "page": page, "limit": PAGE_SIZE})
            reply = self.decoded(response)
            if within:
                reply = reply[within]
            fresh = [item for item in reply or [] if item["id"] not in seen]
            seen.update(item["id"] for item in fresh)
            yield from fresh
            if not fresh or response.headers.get("X-Total-Count") == str(len(seen)):
                return
            page += 1


class Forgejo(Forge):
    kind = "forgejo"

    def __init__(self, url: str, token: Token, patience: Patience):
        self.url = url
        self.token = token
        self.api = ForgejoApi(f"{url}/api/v1", token, patience)

    def login(self) -> str:
        return str(self.api.get("/user")["login"])

    def find_account(self, name: str) -> Account | None:
        user = self.api.find(f"/users/{quote(name, safe='')}")
        if user is None:
            return None
        is_organisation = bool(self.api.peek(f"/orgs/{user['login']}"))
        return Account(user["login"], is_organisation, REGISTRY_READERS.get(user["visibility"], ""))

    def repositories(self, owners: Sequence[str], topic: str) -> list[Details]:
        owned: list[Details] = []
        for owner in owners:
            owned += map(details_from, self._owned(owner))
        if not topic:
            return owned
        # In the order of their ids, repositories that are created meanwhile do not shift the pages.
        found = self.api.each("/repos/search", "data", q=topic, topic="true", sort="id", order="asc")
        tagged = {item["id"]: details_from(item) for item in found}
        if owners:
            return [details for details in owned if details.id in tagged]
        return [details for details in tagged.values() if details.may_push]

    def _owned(self, owner: str) -> list[Json]:
        """A token's scopes may cover the list of an organisation, that of a user, or both."""
        name = quote(owner, safe="")
        try:
            return list(self.api.each(f"/orgs/{name}/repos"))
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
        return list(self.api.each(f"/users/{name}/repos"))

    def repository(self, name: str) -> Repository:
        return ForgejoRepository(self, self.api, name)

    def administration(self, name: str) -> Administration:
        return ForgejoAdministration(ForgejoRepository(self, self.api, name))

    def require_push_scope(self, paths: Collection[str]) -> None:
        """One scope covers every path, and Forgejo does not tell which scopes a token has."""


class ForgejoRepository(SharedRepository):
    longest_text = 1_000_000

    def is_empty(self) -> bool:
        return bool(self.api.get(self.path)["empty"])

    def commits_between(self, base: str, head: str) -> list[Commit]:
        items = self.api.get(f"{self.path}/compare/{quote(base)}...{quote(head)}")["commits"] or []
        return [Commit(item["sha"], item["commit"]["message"]) for item in reversed(items)]

    def label_references(self, names: Collection[str]) -> list[str | int]:
        return [label["id"] for label in self.provided_labels(names)]

    def issues(
        self, state: Listed, label: str = "", search: str = "", since: datetime | None = None
    ) -> Iterator[Issue]:
        query = {"state": state, "labels": label, "q": search}
        if since:
            query["since"] = since.isoformat(timespec="seconds")
        for item in self.api.each(f"{self.path}/issues", type="issues", **query):
            issue = issue_from(item, self.name)
            # A filter on a label that does not exist lets everything through.
            if not label or issue.has_label(label):
                yield issue

    def comments(self, number: int) -> list[Comment]:
        return [comment_from(item) for item in self.api.get(f"{self.path}/issues/{number}/comments")]

    @cached_property
    def _issue_settings(self) -> Json:
        return self.api.get(self.path).get("internal_tracker") or {}

    def has_dependencies(self) -> bool:
        return bool(self._issue_settings.get("enable_issue_dependencies"))

    def blockers(self, number: int) -> list[Issue]:
        return self._related(f"{self.path}/issues/{number}/dependencies")

    def blocked(self, number: int) -> list[Issue]:
        return self._related(f"{self.path}/issues/{number}/blocks")

    def _related(self, path: str) -> list[Issue]:
        return [issue_from(item, item["repository"]["full_name"]) for item in self.api.each_if_any(path)]

    def add_blocker(self, number: int, blocker: int) -> None:
        self._send_dependency("POST", number, blocker)

    def remove_blocker(self, number: int, blocker: int) -> None:
        self._send_dependency("DELETE", number, blocker)

    def _send_dependency(self, method: str, number: int, blocker: int) -> None:
        path = f"{self.path}/issues/{number}/dependencies"
        self.api.send(method, path, owner=self.owner, repo=self.short_name, index=blocker)

    def open_pull_from(self, branch: str) -> PullRequest | None:
        """The lookup by branch name can return a closed pull request, so the open ones are searched."""
        for pull in self.pulls("open"):
            if pull.branch == branch and not pull.from_fork:
                return pull
        return None

    def closed_pulls_from(self, branch: str, label: str) -> list[PullRequest]:
        """Once the branch is deleted, a pull request no longer names it, so the label has to find it."""
        for known in self.api.each(f"{self.path}/labels"):
            if known["name"].lower() == label:
                items = self.api.each(f"{self.path}/pulls", state="closed", labels=known["id"])
                return [pull_from(item) for item in items]
        return []

    def create_pull(
        self, branch: str, base: str, title: str, body: str, labels: Collection[str] = ()
    ) -> PullRequest:
        return self.post_pull(branch, base, title, body, labels=self.label_references(labels))

    def diff(self, number: int) -> str:
        return self.api.request("GET", f"{self.path}/pulls/{number}.diff").text

    def reviews(self, pull: PullRequest) -> list[Review]:
        path = f"{self.path}/pulls/{pull.number}/reviews"
        reviews = []
        for item in self.api.each(path):
            if item["state"] in ("PENDING", "REQUEST_REVIEW"):
                continue
            notes = []
            if item["comments_count"]:
                for note in self.api.get(f"{path}/{item['id']}/comments"):
                    line = note["position"] or note["original_position"]
                    notes.append(LineNote(note["path"], line, note["body"]))
            reviews.append(Review(author_of(item), item["state"], item["body"], item["stale"], notes))
        return reviews

    def review(self, pull: PullRequest, body: str, notes: Sequence[LineNote]) -> None:
        comments = [{"path": note.path, "new_position": note.line, "body": note.text} for note in notes]
        path = f"{self.path}/pulls/{pull.number}/reviews"
        self.api.send("POST", path, event="COMMENT", body=body, comments=comments, commit_id=pull.commit)

    def checks(self, commit: str) -> list[Check]:
        statuses = self.api.each_if_any(f"{self.path}/commits/{commit}/statuses")
        latest = {}
        for item in sorted(statuses, key=itemgetter("id")):
            check = Check(item["context"], item["status"], item["description"], item["target_url"])
            latest[check.name] = check
        return list(latest.values())

    def failed_job_logs(self, commit: str) -> Iterator[JobLog]:
        """Before Forgejo 16 there are no such calls, and so no logs."""
        runs = self.api.peek(f"{self.path}/actions/runs", head_sha=commit) or {}
        for run in runs.get("workflow_runs") or []:
            jobs = self.api.peek(f"{self.path}/actions/runs/{run['id']}/jobs") or []
            # Gitea wraps the list in an object, and reports a failure as `conclusion`, not as `status`.
            if isinstance(jobs, dict):
                jobs = jobs["jobs"]
            for job in jobs:
                if "failure" in (job.get("conclusion"), job["status"]):
                    log = self.api.request("GET", f"{self.path}/actions/jobs/{job['id']}/logs")
                    yield JobLog(job["name"], log.text)
