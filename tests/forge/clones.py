"""A project with a repository on Gitea, and its forge tools."""

import asyncio
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mcp import Client

from ocrew.forge.mirror import Mirror
from ocrew.forge.server import build_server
from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from tests.support.gitea import Gitea
from tests.support.projects import git

OUTAGE = (503, {"Retry-After": "3600"}, b"")


@dataclass
class Clone:
    root: Path
    gitea: Gitea
    name: str

    @classmethod
    def pushed(cls, root, gitea, proxy):
        clone = cls(root, gitea, f"{gitea.organisation()}/shop")
        gitea.api("POST", f"/orgs/{clone.name.split('/')[0]}/repos", name="shop", private=True)
        if proxy:
            git(root, "remote", "add", "origin", f"{proxy.url}/{clone.name}.git")
        clone.push()
        while clone.api("GET", "")["empty"]:
            time.sleep(0.05)
        return clone

    def api(self, method, path, **fields):
        return self.gitea.api(method, f"/repos/{self.name}{path}", **fields)

    def issues(self):
        return {issue["number"]: issue for issue in self.api("GET", "/issues?state=all&limit=50")}

    def comments(self, number):
        return [comment["body"] for comment in self.api("GET", f"/issues/{number}/comments")]

    def blockers(self, number):
        return [issue["number"] for issue in self.api("GET", f"/issues/{number}/dependencies")]

    def push(self):
        address = f"{self.gitea.url}/{self.name}.git"
        git(self.root, *self.gitea.git_options(), "push", "-q", "--no-verify", address, "HEAD")

    def commit(self, path, text, message="Change"):
        (self.root / path).write_text(text)
        git(self.root, "add", path)
        git(self.root, "commit", "-q", "--no-verify", "-m", message)
        return git(self.root, "rev-parse", "HEAD")

    def merge(self, number, style="merge", token=None):
        """The forge's answer, once it has checked the pull request."""
        path = f"/repos/{self.name}/pulls/{number}/merge"
        while "try again" in (answer := self.gitea.call("POST", path, token, Do=style)).text.lower():
            time.sleep(0.1)
        return answer

    def record(self, kind, **fields):
        with ledger.transaction(Project(str(self.root))) as tx:
            tx.append_entry({**fields, "kind": kind})

    def publish(self, topic, id, title, body="Text.", **fields):
        self.record("publish", topic=topic, id=id, title=title, body=body, **fields)

    @cached_property
    def server(self):
        return build_server(Mirror(self.root))

    def session(self, action):
        async def run():
            async with Client(self.server) as client:
                return await action(client)

        return asyncio.run(run())

    def tool(self, name, refused=False, **arguments):
        result = self.session(lambda client: client.call_tool(name, arguments))
        assert result.is_error == refused, result.content[0].text
        return result.content[0].text
