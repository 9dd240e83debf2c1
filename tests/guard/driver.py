"""Plays the plugin's part, so that the guard's logic can be tested without OpenCode."""

import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile

import pytest

from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from ocrew_guard.opencode import events
from ocrew_guard.sandbox import proof

NUMBERS = itertools.count()
ORDINARY_FILES = {"src/app.py": "value = 1\n", "README.md": "# App\n"}


class Refused(Exception):
    pass


def person(project, *args, env=None, input=""):
    """Run the project's guard as a person does."""
    done = subprocess.run(
        [sys.executable, "-I", "-S", str(project / ".ocrew/guard"), *map(str, args)],
        cwd=project,
        env={**os.environ, **(env or {})},
        input=input,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def put(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


@functools.cache
def need_sandbox():
    try:
        proof.prove("/usr", tempfile.gettempdir())
    except proof.NoSandbox as cause:
        pytest.skip(str(cause))


def configure(project, **settings):
    """Add to the per-person settings."""
    if settings.get("sandbox") == {"mode": "required"}:
        need_sandbox()
    path = project / ".ocrew/local/settings.json"
    earlier = json.loads(path.read_text()) if path.exists() else {}
    put(project, {path: json.dumps(earlier | settings)})


def state(project):
    return ledger.read(Project(str(project)))


def trail(project, kind):
    return [event for event in ledger.entries(Project(str(project))) if event["kind"] == kind]


class Agent:
    """A subagent in the middle of its turn, or with `parent=""` the agent that a person talks to."""

    def __init__(self, project, role, brief="Do the task.", parent="root", pid=None):
        self.project = project
        self.actor = {
            "role": role,
            "session": f"s{next(NUMBERS)}",
            "parent": parent,
            "pid": pid or os.getpid(),
        }
        if parent == "root":  # a person's prompt, and a fresh budget
            self.actor["parent"] = Agent(project, "orchestrator", parent="").actor["session"]
        self.told = self.ask("prompt", text=brief)["add"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()

    def ask(self, event, **fields):
        answer = events.handle(Project(str(self.project)), {"event": event, **self.actor, **fields})
        if "refuse" in answer:
            raise Refused(answer["refuse"])
        return answer

    def end(self):
        self.ask("idle")

    def tool(self, tool, /, **args):
        return self.ask("tool", tool=tool, args=args)["text"]

    def call(self, tool, act=lambda decision: "", /, **args):
        decision = self.ask("before", tool=tool, args=args)
        decision.setdefault("args", args)
        output = act(decision)
        answer = self.ask("after", tool=tool, args=decision["args"], memo=decision["memo"], texts=[output])
        return answer["texts"][0] + answer["note"]

    def edit(self, path, content):
        return self.call("write", lambda d: put(self.project, {d["args"]["path"]: content}) or "", path=path)

    def shell(self, command):
        def act(decision):
            return subprocess.run(
                ["/bin/sh", "-c", decision["launch"], "sh", "-c", command],
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            ).stdout

        return self.call("shell", act, command=command)


def work(project, files, role="backend"):
    with Agent(project, role) as agent:
        for path, content in files.items():
            agent.edit(path, content)


def approve(project):
    """Returns what the reviewer was told."""
    with Agent(project, "reviewer") as reviewer:
        reviewer.tool("crew_review", verdict="approve")
    return reviewer.told


def commit(project, **args):
    with Agent(project, "devops") as devops:
        return devops.tool("crew_git", **{"action": "commit", "message": "Change it"} | args)


def try_git(project, *args, **env):
    return subprocess.run(["git", *args], cwd=project, env=os.environ | env, capture_output=True, text=True)
