"""One repository on the forge. The quirks of its API end here."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from urllib.parse import quote

from ocrew.forge import sections
from ocrew.forge.client import Forge, ForgeError, Json

LABELS = {
    "epic": ("7057ff", "A goal to plan before any code is written"),
    "implementation": ("0e8a16", "A plan that is ready to implement"),
    "escalation": ("d93f0b", "A decision that only a person can make"),
    "crew-sync": ("1d76db", "An update of the crew's rules"),
}
ESCALATION_PREFIX = "[ESCALATION]"
LONGEST_TITLE = 200


def one_line(title: str) -> str:
    return " ".join(title.split())[:LONGEST_TITLE]


def label_names(issue: Json) -> list[str]:
    return [label["name"] for label in issue.get("labels") or []]


def is_escalation(issue: Json) -> bool:
    return "escalation" in label_names(issue) or str(issue["title"]).upper().startswith(ESCALATION_PREFIX)


class Repository:
    def __init__(self, forge: Forge, name: str):
        self.forge = forge
        self.name = name
        self.path = f"/repos/{name}"
        self.url = f"{forge.url}/{name}"

    @cached_property
    def details(self) -> Json:
        return dict(self.forge.get(self.path))

    def branch(self, name: str) -> Json | None:
        found: Json | None = self.forge.find(f"{self.path}/branches/{quote(name)}")
        return found

    def commits_between(self, base: str, head: str) -> list[Json]:
        return list(self.forge.get(f"{self.path}/compare/{quote(base)}...{quote(head)}")["commits"] or [])

    def labels(self) -> dict[str, int]:
        return {label["name"]: label["id"] for label in self.forge.each(f"{self.path}/labels")}

    def create_label(self, name: str) -> int:
        color, description = LABELS[name]
        label = self.forge.send(
            "POST", f"{self.path}/labels", name=name, color=f"#{color}", description=description
        )
        return int(label["id"])

    def label_ids(self, names: Iterable[str], create: bool = True) -> list[int]:
        """The crew's labels are made on first use. The forge would ignore other unknown names in silence."""
        if not (names := list(names)):
            return []
        known = self.labels()
        for name in names:
            if name in known:
                continue
            if name not in LABELS or not create:
                raise ForgeError(f"There is no label {name!r}. Labels: {', '.join(known) or 'none'}.")
            known[name] = self.create_label(name)
        return [known[name] for name in names]

    def issue(self, number: int) -> Json:
        if (issue := self.forge.find(f"{self.path}/issues/{number}")) is None:
            raise ForgeError(f"{self.name} has no issue #{number} that FORGEJO_TOKEN can see.", 404)
        return dict(issue)

    def issues(self, **query: str | int) -> Iterator[Json]:
        return self.forge.each(f"{self.path}/issues", type="issues", **query)

    def create_issue(self, title: str, body: str, labels: Iterable[str]) -> Json:
        ids = self.label_ids(labels)
        return dict(
            self.forge.send("POST", f"{self.path}/issues", title=one_line(title), body=body, labels=ids)
        )

    def edit_issue(self, number: int, **fields: str) -> None:
        self.forge.send("PATCH", f"{self.path}/issues/{number}", **fields)

    def add_labels(self, number: int, names: Iterable[str]) -> None:
        self.forge.send("POST", f"{self.path}/issues/{number}/labels", labels=self.label_ids(names))

    def remove_labels(self, issue: Json, names: Iterable[str]) -> None:
        for label in issue["labels"]:
            if label["name"] in names:
                self.forge.send("DELETE", f"{self.path}/issues/{issue['number']}/labels/{label['id']}")

    def comments(self, number: int) -> list[Json]:
        return list(self.forge.get(f"{self.path}/issues/{number}/comments"))

    def comment(self, number: int, body: str) -> Json:
        return dict(self.forge.send("POST", f"{self.path}/issues/{number}/comments", body=body))

    def comment_once(self, number: int, key: str, text: str) -> None:
        """Comment, unless the latest comment with this key already says the same."""
        earlier = [comment["body"] for comment in self.comments(number) if sections.has(comment["body"], key)]
        if not earlier or not sections.has(earlier[-1], key, text):
            self.comment(number, sections.marked(key, text))

    def write_section(self, issue: Json, key: str, text: str) -> bool:
        """Put text into an issue or pull request; as a comment if a person has edited the earlier text."""
        before = issue["body"] or ""
        body = sections.rewritten(before, key, text)
        if body is None:
            self.comment_once(issue["number"], key, f"This replaces the description's version.\n\n{text}")
        elif body != before:
            self.edit_issue(issue["number"], body=body)
        return body != before

    def related(self, number: int, relation: str) -> list[Json]:
        """The issue's `dependencies`, or those that it `blocks`. A repository can turn both off."""
        try:
            return list(self.forge.each(f"{self.path}/issues/{number}/{relation}"))
        except ForgeError as error:
            if error.status != 404:
                raise
            return []

    def has_dependencies(self) -> bool:
        return bool((self.details.get("internal_tracker") or {}).get("enable_issue_dependencies"))

    def set_dependency(self, number: int, blocker: int, wanted: bool = True) -> None:
        """The forge answers a duplicate or a cycle with a bare 500, so both are settled first."""
        if (blocker in self._blockers(number)) == wanted:
            return
        if wanted and self._waits_for(blocker, number):
            raise ForgeError(f"#{blocker} already waits for #{number}; that would be a cycle.")
        owner, name = self.name.split("/")
        path = f"{self.path}/issues/{number}/dependencies"
        self.forge.send("POST" if wanted else "DELETE", path, owner=owner, repo=name, index=blocker)

    def _blockers(self, number: int) -> set[int]:
        return {issue["number"] for issue in self.related(number, "dependencies") if self.owns(issue)}

    def _waits_for(self, start: int, goal: int) -> bool:
        reached, frontier = {start}, [start]
        while frontier and goal not in reached:
            further = self._blockers(frontier.pop()) - reached
            reached |= further
            frontier += further
        return goal in reached

    def owns(self, issue: Json) -> bool:
        return bool(issue["repository"]["full_name"].lower() == self.name.lower())

    def pull(self, number: int) -> Json:
        if (pull := self.forge.find(f"{self.path}/pulls/{number}")) is None:
            raise ForgeError(f"{self.name} has no pull request #{number} that FORGEJO_TOKEN can see.", 404)
        return dict(pull)

    def open_pull_from(self, branch: str) -> Json | None:
        """Lookups by branch name can return a closed pull request, and a fork can use the same name."""
        for pull in self.forge.each(f"{self.path}/pulls", state="open"):
            if pull["head"]["ref"] == branch and pull["head"]["repo_id"] == pull["base"]["repo_id"]:
                return pull
        return None

    def create_pull(self, branch: str, base: str, title: str, body: str, labels: Iterable[str] = ()) -> Json:
        fields = {"head": branch, "base": base, "title": one_line(title), "body": body}
        try:
            return dict(
                self.forge.send("POST", f"{self.path}/pulls", labels=self.label_ids(labels), **fields)
            )
        except ForgeError:
            # Another run may have been quicker, or only the answer was lost.
            if pull := self.open_pull_from(branch):
                return pull
            raise
