"""GitHub, and GitHub Enterprise Server."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

from ocrew.forge.backends import github_checks
from ocrew.forge.backends.github_admin import GitHubAdministration
from ocrew.forge.backends.github_api import GitHubApi
from ocrew.forge.backends.http import Json, Patience
from ocrew.forge.backends.shared import (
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


class GitHub(Forge):
    kind = "github"

    def __init__(self, url: str, token: Token, patience: Patience, sharers: int):
        self.url = url
        self.token = token
        self.api = GitHubApi(url, token, patience, sharers)

    def login(self) -> str:
        return str(self.api.get("/user")["login"])

    def find_account(self, name: str) -> Account | None:
        user = self.api.find(f"/users/{quote(name, safe='')}")
        return Account(user["login"], user["type"] == "Organization") if user else None

    def repositories(self, owners: Sequence[str], topic: str) -> list[Details]:
        """From lists, because the search lags behind and stops at 1,000 results."""
        items: list[Json] = []
        for owner in owners:
            items += self._owned(owner)
        if not owners:
            items = [item for item in self._listed("/user/repos") if item["permissions"]["push"]]
        if topic:
            items = [item for item in items if topic in item.get("topics", [])]
        return list(map(details_from, items))

    def _owned(self, owner: str) -> list[Json]:
        account = self.find_account(owner)
        if account is None:
            raise ForgeError(f"{owner}: not found, or hidden from {self.token.source}.", 404)
        if account.is_organisation:
            return self._listed(f"/orgs/{account.login}/repos")
        owned = self._listed(f"/users/{account.login}/repos")
        # That list has only the public ones. The private ones are among all that the token can reach.
        for item in self._listed("/user/repos"):
            if item["private"] and item["owner"]["login"] == account.login:
                owned.append(item)
        return owned

    def _listed(self, path: str) -> list[Json]:
        # Oldest first, so that repositories that are created meanwhile do not shift the pages.
        return list(self.api.each(path, sort="created", direction="asc"))

    def repository(self, name: str) -> Repository:
        return GitHubRepository(self, name)

    def administration(self, name: str) -> Administration:
        return GitHubAdministration(GitHubRepository(self, name), self.api)

    def require_push_scope(self, paths: Collection[str]) -> None:
        scopes = self.api.scopes()
        if scopes is None:
            return
        missing = []
        if not scopes & {"repo", "public_repo"}:
            missing.append("repo")
        if "workflow" not in scopes and any(path.startswith(".github/workflows/") for path in paths):
            missing.append("workflow")
        if missing:
            raise ForgeError(
                f"GitHub would refuse the push: {self.token.source} lacks the scope {' and '.join(missing)}. "
                f"Add that at {self.url}/settings/tokens, or for gh's login with: "
                f"gh auth refresh -h {urlsplit(self.url).netloc} -s {','.join(missing)}"
            )


def _located_issue(item: Json) -> Issue:
    """For lists that can hold the issues of several repositories."""
    owner, name = item["repository_url"].split("/")[-2:]
    return issue_from(item, f"{owner}/{name}")


class GitHubRepository(SharedRepository):
    longest_text = 65_536
    api: GitHubApi

    def __init__(self, forge: GitHub, name: str):
        super().__init__(forge, forge.api, name)

    def is_empty(self) -> bool:
        return not self.api.get(f"{self.path}/branches", per_page=1)

    def commits_between(self, base: str, head: str) -> list[Commit]:
        items = self.api.each(f"{self.path}/compare/{quote(base)}...{quote(head)}", "commits")
        return [Commit(item["sha"], item["commit"]["message"]) for item in items]

    def label_references(self, names: Collection[str]) -> list[str | int]:
        return [label["name"] for label in self.provided_labels(names)]

    def issues(
        self, state: Listed, label: str = "", search: str = "", since: datetime | None = None
    ) -> Iterator[Issue]:
        query: dict[str, str] = {"state": state}
        if label:
            query["labels"] = label
        if since:
            query["since"] = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        items = self._search(search, query) if search else self.api.each(f"{self.path}/issues", **query)
        for item in items:
            if not item.get("pull_request"):
                yield issue_from(item, self.name)

    def _search(self, text: str, query: dict[str, str]) -> Iterator[Json]:
        terms = [f"repo:{self.name}", "is:issue"]
        if query["state"] != "all":
            terms.append(f"state:{query['state']}")
        if "labels" in query:
            terms.append(f'label:"{query["labels"]}"')
        if "since" in query:
            terms.append(f"updated:>={query['since']}")
        # In quotes, a word such as repo:other/name is text, and cannot widen the search.
        for word in text.replace('"', " ").replace("\\", " ").split():
            terms.append(f'"{word}"')
        return self.api.each("/search/issues", "items", q=" ".join(terms), sort="created", order="desc")

    def comments(self, number: int) -> list[Comment]:
        return [comment_from(item) for item in self.api.each(f"{self.path}/issues/{number}/comments")]

    def has_dependencies(self) -> bool:
        return True

    def blockers(self, number: int) -> list[Issue]:
        return self._related(number, "blocked_by")

    def blocked(self, number: int) -> list[Issue]:
        return self._related(number, "blocking")

    def _related(self, number: int, relation: str) -> list[Issue]:
        items = self.api.each_if_any(f"{self.path}/issues/{number}/dependencies/{relation}")
        return [_located_issue(item) for item in items]

    def add_blocker(self, number: int, blocker: int) -> None:
        path = f"{self.path}/issues/{number}/dependencies/blocked_by"
        self.api.send("POST", path, issue_id=self._id_of(blocker))

    def remove_blocker(self, number: int, blocker: int) -> None:
        self.api.send("DELETE", f"{self.path}/issues/{number}/dependencies/blocked_by/{self._id_of(blocker)}")

    def _id_of(self, number: int) -> int:
        """An issue's id counts across the whole server, and is not its number."""
        return int(self.api.get(f"{self.path}/issues/{number}")["id"])

    def open_pull_from(self, branch: str) -> PullRequest | None:
        return next(self._pulls_from(branch, "open"), None)

    def closed_pulls_from(self, branch: str, label: str) -> list[PullRequest]:
        return list(self._pulls_from(branch, "closed"))

    def _pulls_from(self, branch: str, state: Listed) -> Iterator[PullRequest]:
        for item in self.api.each(f"{self.path}/pulls", state=state, head=f"{self.owner}:{branch}"):
            pull = pull_from(item)
            if pull.branch == branch and not pull.from_fork:
                yield pull

    def create_pull(
        self, branch: str, base: str, title: str, body: str, labels: Collection[str] = ()
    ) -> PullRequest:
        pull = self.post_pull(branch, base, title, body)
        if labels:
            # GitHub creates a missing label by itself here. That saves a write, and writes are rate-limited.
            self.api.send("POST", f"{self.path}/issues/{pull.number}/labels", labels=list(labels))
        return pull

    def diff(self, number: int) -> str:
        response = self.api.request(
            "GET", f"{self.path}/pulls/{number}", accept="application/vnd.github.diff"
        )
        return response.text

    def reviews(self, pull: PullRequest) -> list[Review]:
        notes = defaultdict(list)
        for item in self.api.each(f"{self.path}/pulls/{pull.number}/comments"):
            line = item.get("line") or item.get("original_line") or 0
            notes[item["pull_request_review_id"]].append(LineNote(item["path"], line, item["body"]))
        reviews = []
        for item in self.api.each(f"{self.path}/pulls/{pull.number}/reviews"):
            if item["state"] == "PENDING":
                continue
            is_stale = item["commit_id"] != pull.commit
            reviews.append(Review(author_of(item), item["state"], item["body"], is_stale, notes[item["id"]]))
        return reviews

    def review(self, pull: PullRequest, body: str, notes: Sequence[LineNote]) -> None:
        path = f"{self.path}/pulls/{pull.number}/reviews"
        comments = []
        for note in notes:
            comments.append({"path": note.path, "line": note.line, "side": "RIGHT", "body": note.text})
        try:
            self.api.send("POST", path, event="COMMENT", body=body, comments=comments, commit_id=pull.commit)
        except ForgeError as error:
            if error.status != 422 or not notes:
                raise
            # One note on a line outside the diff makes GitHub refuse the whole review.
            listed = "".join(f"\n- {note.path}:{note.line}: {note.text}" for note in notes)
            self.review(pull, f"{body}\n{listed}", [])

    def checks(self, commit: str) -> list[Check]:
        return github_checks.checks(self.api, self.path, commit)

    def failed_job_logs(self, commit: str) -> Iterator[JobLog]:
        return github_checks.failed_job_logs(self.api, self.path, commit)
