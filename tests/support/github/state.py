"""What the stand-in remembers. Issues, pull requests and the like are kept as the fields of their replies."""

import itertools
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ACTIONS_APP = 15368
# Far above any issue's number, so that one cannot pass for the other.
ids = itertools.count(100_000)
HANDLERS = {}


def handles(*operations):
    def register(function):
        HANDLERS.update(dict.fromkeys(operations, function))
        return function

    return register


class Refused(Exception):
    def __init__(self, status, message, errors=None):
        self.status = status
        self.fields = {"message": message} | ({"errors": errors} if errors else {})


def found(value):
    if value is None:
        raise Refused(404, "Not Found")
    return value


@dataclass
class Account:
    login: str
    type: str = "User"
    is_paying: bool = True
    administrators: set = field(default_factory=set)
    id: int = field(default_factory=ids.__next__)

    def fields(self):
        return {"login": self.login, "id": self.id, "type": self.type}


@dataclass
class Login:
    account: Account
    scopes: tuple | None
    """None for a fine-grained token."""


@dataclass
class Repository:
    owner: Account
    name: str
    private: bool
    folder: Path
    url: str
    id: int = field(default_factory=ids.__next__)
    settings: dict = field(
        default_factory=lambda: {"default_branch": "main", "archived": False, "topics": []}
    )
    actions: dict = field(default_factory=lambda: {"enabled": True})
    writers: set = field(default_factory=set)
    invitations: list = field(default_factory=list)
    labels: dict = field(default_factory=dict)
    issues: dict = field(default_factory=dict)
    pulls: dict = field(default_factory=dict)
    comments: list = field(default_factory=list)
    dependencies: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    statuses: dict = field(default_factory=dict)
    jobs: list = field(default_factory=list)
    runners: list = field(default_factory=list)
    rulesets: dict = field(default_factory=dict)
    policies: dict = field(default_factory=dict)
    releases: list = field(default_factory=list)

    @property
    def full_name(self):
        return f"{self.owner.login}/{self.name}"

    @property
    def default_branch(self):
        return self.settings["default_branch"]

    def access_of(self, login):
        if login == self.owner.login or login in self.owner.administrators:
            return "admin"
        if login in self.writers:
            return "write"
        return "none" if self.private else "read"

    def git(self, *arguments):
        """Its output, or None if it fails."""
        identity = ["-c", "user.name=GitHub", "-c", "user.email=github@example.com"]
        done = subprocess.run(
            ["git", "-C", self.folder, *identity, *arguments], capture_output=True, text=True
        )
        return None if done.returncode else done.stdout.removesuffix("\n")

    def branches(self):
        lines = self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in lines.splitlines())

    def rulesets_on(self, branch):
        names = {f"refs/heads/{branch}", "~ALL"} | (
            {"~DEFAULT_BRANCH"} if branch == self.default_branch else set()
        )
        return [
            ruleset
            for ruleset in self.rulesets.values()
            if ruleset["enforcement"] == "active"
            and names & set(ruleset["conditions"]["ref_name"]["include"])
        ]

    def after_push(self):
        branches = self.branches()
        if branches and self.default_branch not in branches:
            self.settings["default_branch"] = next(iter(branches))
        self.git("symbolic-ref", "HEAD", f"refs/heads/{self.default_branch}")
        for number, pull in self.pulls.items():
            if self.issues[number]["state"] == "open" and pull["head"] in branches:
                pull["sha"] = branches[pull["head"]]
                self.git("update-ref", f"refs/pull/{number}/head", pull["sha"])

    def fields(self, viewer):
        access = self.access_of(viewer.login)
        return self.settings | {
            "id": self.id,
            "name": self.name,
            "full_name": self.full_name,
            "owner": self.owner.fields(),
            "private": self.private,
            "permissions": {"admin": access == "admin", "push": access in ("admin", "write"), "pull": True},
        }


@dataclass
class Call:
    """One request, as its handler sees it."""

    hub: object
    login: Login
    repo: Repository | None
    arguments: dict
    query: dict
    body: dict
    accept: str
    headers: dict = field(default_factory=dict)
    """Those of the reply."""

    @property
    def user(self):
        return self.login.account

    def page(self, items):
        size = min(int(self.query.get("per_page", 30)), 100)
        number = int(self.query.get("page", 1))
        items = list(items)
        if number * size < len(items):
            self.headers["Link"] = f'<{self.hub.url}/api/v3/next?page={number + 1}>; rel="next"'
        return items[(number - 1) * size : number * size]

    def wrapped(self, name, items):
        items = list(items)
        return {"total_count": len(items), name: self.page(items)}

    def require_admin(self):
        if self.repo.access_of(self.user.login) != "admin":
            raise Refused(403, "Must have admin rights to Repository.")
