"""The calls and fields that Forgejo's API has in common with GitHub's, on which it was modelled."""

import base64
from abc import abstractmethod
from collections.abc import Collection, Iterator
from urllib.parse import quote

from ocrew.forge.backends.http import Api, Json
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Forge, Repository
from ocrew.forge.records import (
    LABELS,
    Account,
    Branch,
    Comment,
    Details,
    Issue,
    Listed,
    PullRequest,
    as_title,
)
from ocrew_sync.core.text import decode


def author_of(item: Json) -> str:
    return str((item.get("user") or {}).get("login", "a deleted user"))


def _labels_of(item: Json) -> tuple[str, ...]:
    return tuple(label["name"] for label in item.get("labels") or [])


def details_from(item: Json) -> Details:
    rights = item.get("permissions") or {}
    return Details(
        id=item["id"],
        name=item["full_name"],
        default_branch=item["default_branch"],
        private=item["private"],
        archived=item["archived"],
        is_mirror=bool(item.get("mirror") or item.get("mirror_url")),
        takes_pulls=item.get("has_pull_requests", True),
        may_push=rights.get("push", False),
        may_administer=rights.get("admin", False),
        hashing=item.get("object_format_name") or "sha1",
    )


def issue_from(item: Json, repository: str) -> Issue:
    return Issue(
        repository=repository,
        number=item["number"],
        title=item["title"],
        body=item.get("body") or "",
        state=item["state"],
        labels=_labels_of(item),
        author=author_of(item),
        url=item["html_url"],
        is_pull=bool(item.get("pull_request")),
    )


def pull_from(item: Json) -> PullRequest:
    head, base = item["head"], item["base"]
    state = item["state"]
    if item["merged_at"]:
        state = "merged"
    return PullRequest(
        number=item["number"],
        title=item["title"],
        body=item["body"] or "",
        state=state,
        labels=_labels_of(item),
        author=author_of(item),
        url=item["html_url"],
        branch=head["ref"],
        base=base["ref"],
        commit=head["sha"],
        # A fork that was deleted leaves no repository.
        from_fork=(head["repo"] or {}).get("id") != base["repo"]["id"],
    )


def comment_from(item: Json) -> Comment:
    return Comment(author_of(item), item["created_at"], item["body"], item["html_url"])


class PagedApi(Api):
    @abstractmethod
    def each(self, path: str, within: str = "", /, **query: str | int) -> Iterator[Json]:
        """Every item of a list. `within` names the list's field, if the reply wraps it in an object."""

    def each_if_any(self, path: str) -> list[Json]:
        """For a list that does not exist where its feature is turned off."""
        try:
            return list(self.each(path))
        except ForgeError as error:
            if error.status != 404:
                raise
            return []


class SharedRepository(Repository):
    def __init__(self, forge: Forge, api: PagedApi, name: str):
        self.forge = forge
        self.api = api
        self.name = name
        self.owner, _, self.short_name = name.partition("/")
        self.path = f"/repos/{name}"

    def create(self, owner: Account, **fields: object) -> None:
        path = "/user/repos"
        if owner.is_organisation:
            path = f"/orgs/{owner.login}/repos"
        self.api.send("POST", path, name=self.short_name, **fields)

    def find_details(self) -> Details | None:
        item = self.api.find(self.path)
        if item is None:
            return None
        return details_from(item)

    def find_branch(self, name: str) -> Branch | None:
        item = self.api.find(f"{self.path}/branches/{quote(name)}")
        if item is None:
            return None
        return Branch(item["commit"].get("sha") or item["commit"]["id"], item["protected"])

    def find_text(self, branch: str, path: str) -> str | None:
        item = self.api.find(f"{self.path}/contents/{quote(path)}", ref=branch)
        if not isinstance(item, dict):
            return None
        return decode(base64.b64decode(item.get("content") or ""))

    def labels(self) -> list[str]:
        return [label["name"] for label in self.api.each(f"{self.path}/labels")]

    def provide_labels(self, names: Collection[str]) -> None:
        self.provided_labels(names)

    def provided_labels(self, names: Collection[str]) -> list[Json]:
        """An unknown name is refused here, because Forgejo would ignore it and GitHub would create it."""
        if not names:
            return []
        known = {label["name"].lower(): label for label in self.api.each(f"{self.path}/labels")}
        for name in names:
            if name.lower() in known:
                continue
            if name not in LABELS:
                raise ForgeError(f"There is no label {name!r}. Labels: {', '.join(known) or 'none'}.")
            known[name] = self.api.send("POST", f"{self.path}/labels", name=name, **LABELS[name]._asdict())
        return [known[name.lower()] for name in names]

    @abstractmethod
    def label_references(self, names: Collection[str]) -> list[str | int]:
        """How a request names these labels, which are created if need be."""

    def find_issue(self, number: int) -> Issue | None:
        item = self.api.find(f"{self.path}/issues/{number}")
        if item is None:
            return None
        return issue_from(item, self.name)

    def create_issue(self, title: str, body: str, labels: Collection[str]) -> Issue:
        fields = {"title": as_title(title), "body": body, "labels": self.label_references(labels)}
        return issue_from(self.api.send("POST", f"{self.path}/issues", **fields), self.name)

    def edit_issue(
        self, number: int, title: str | None = None, body: str | None = None, state: str | None = None
    ) -> None:
        given = {"title": title, "body": body, "state": state}
        fields = {name: value for name, value in given.items() if value is not None}
        if fields:
            self.api.send("PATCH", f"{self.path}/issues/{number}", **fields)

    def add_labels(self, number: int, names: Collection[str]) -> None:
        self.api.send("POST", f"{self.path}/issues/{number}/labels", labels=self.label_references(names))

    def remove_label(self, number: int, name: str) -> None:
        (reference,) = self.label_references([name])
        self.api.send("DELETE", f"{self.path}/issues/{number}/labels/{quote(str(reference), safe='')}")

    def comment(self, number: int, body: str) -> Comment:
        return comment_from(self.api.send("POST", f"{self.path}/issues/{number}/comments", body=body))

    def find_pull(self, number: int) -> PullRequest | None:
        item = self.api.find(f"{self.path}/pulls/{number}")
        if item is None:
            return None
        return pull_from(item)

    def pulls(self, state: Listed) -> Iterator[PullRequest]:
        return map(pull_from, self.api.each(f"{self.path}/pulls", state=state))

    def post_pull(self, branch: str, base: str, title: str, body: str, **fields: object) -> PullRequest:
        path = f"{self.path}/pulls"
        try:
            item = self.api.send(
                "POST", path, head=branch, base=base, title=as_title(title), body=body, **fields
            )
        except ForgeError:
            # Another run may have been quicker, or only the answer was lost.
            if pull := self.open_pull_from(branch):
                return pull
            raise
        return pull_from(item)
