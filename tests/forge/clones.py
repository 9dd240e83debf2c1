"""A project with a repository on a forge, and its forge tools."""

import asyncio
import contextlib
import io
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import pytest
from mcp import Client

from ocrew.cli import main
from ocrew.forge.courier import Courier
from ocrew.forge.location import remember
from ocrew.forge.server import build_server
from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from tests.support.projects import git

OUTAGE = (503, {"Retry-After": "3600"}, b"")


def only_on(*hosts):
    return pytest.mark.parametrize("host", hosts, indirect=True)


def ocrew(*arguments, cwd="."):
    """The command line in this process, which is quicker, and lets a test shorten the pauses."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        patch.dict(os.environ),
    ):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


@dataclass
class Clone:
    root: Path
    host: object
    name: str

    @classmethod
    def pushed(cls, root, host, proxy, name=None, private=True):
        clone = cls(root, host, name or f"{host.organisation()}/shop")
        owner, repository = clone.name.split("/")
        host.api("POST", f"/orgs/{owner}/repos", name=repository, private=private)
        if proxy:
            git(root, "remote", "add", "origin", f"{proxy.url}/{clone.name}.git")
            remember(root, host.kind, proxy.url)
        with host.first_push(clone.name):
            clone.push()
        return clone

    @property
    def owner(self):
        return self.name.split("/")[0]

    def api(self, method, path, **fields):
        return self.host.api(method, f"/repos/{self.name}{path}", **fields)

    def issues(self):
        return {issue["number"]: issue for issue in self.host.issues(self.name)}

    def comments(self, number):
        return [comment["body"] for comment in self.api("GET", f"/issues/{number}/comments")]

    def blockers(self, number):
        return [issue["number"] for issue in self.host.blockers(self.name, number)]

    def push(self):
        address = f"{self.host.url}/{self.name}.git"
        git(self.root, *self.host.git_options(), "push", "-q", "--no-verify", address, "HEAD")

    def commit(self, path, text, message="Change"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        git(self.root, "add", path)
        git(self.root, "commit", "-q", "--no-verify", "-m", message)
        return git(self.root, "rev-parse", "HEAD")

    def merge(self, number, style="merge", token=None):
        return self.host.merge(self.name, number, style, token)

    def record(self, kind, **fields):
        with ledger.transaction(Project(str(self.root))) as tx:
            tx.append_entry({**fields, "kind": kind})

    def publish(self, topic, id, title, body="Text.", **fields):
        self.record("publish", topic=topic, id=id, title=title, body=body, **fields)

    @cached_property
    def server(self):
        return build_server(Courier(self.root))

    def session(self, action):
        async def run():
            async with Client(self.server) as client:
                return await action(client)

        return asyncio.run(run())

    def tool(self, name, refused=False, **arguments):
        result = self.session(lambda client: client.call_tool(name, arguments))
        assert result.is_error == refused, result.content[0].text
        return result.content[0].text


def show_workflows_to_gitea(clone):
    """Forgejo reads .forgejo, but Gitea only its own folder, so that gets a copy."""
    if clone.host.kind == "forgejo":
        for file in (clone.root / ".forgejo/workflows").iterdir():
            clone.commit(f".gitea/workflows/{file.name}", file.read_text())
