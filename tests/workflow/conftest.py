"""Conversations and delegations played in this process, so that logic is tested without OpenCode."""

import os

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.workflow import overview
from tests.guard import driver
from tests.support.projects import copy_project, make_original


class Agent(driver.Agent):
    def __init__(self, project, role, parent="", session=None):
        self.project, self.session = project, session or f"s{next(driver.NUMBERS)}"
        self.actor = {"role": role, "session": self.session, "parent": parent, "pid": os.getpid()}

    def hear(self, text="Go on.", command=""):
        self.heard = self.ask("prompt", text=text, command=command)["add"]
        return self

    def write(self, path, text="written\n"):
        self.edit(path, text)
        return self

    def delegate(self, role, brief="A job.", resume=None):
        child = resume and resume.session
        self.ask("before", tool="subagent", args={"agent": role, "prompt": brief, "sessionID": child})
        return Agent(self.project, role, self.session, child).hear(brief)

    def end(self, status=None, **more):
        if status:
            more["reply"] = f"{status.upper()}: It is {status}."
        self.ask("idle", **more)
        return self


class Crew:
    def __init__(self, root):
        self.root = root
        self.view = root / "WORKFLOW_STATE.md"

    def conversation(self, text="Go.", command="", role="orchestrator"):
        return Agent(self.root, role).hear(text, command)

    def at(self, root):
        return Crew(root)

    @property
    def status(self):
        return overview.as_json(overview.build(Project(str(self.root)), driver.state(self.root)))

    @property
    def used(self):
        return self.status["budget"]["used"]

    @property
    def tasks(self):
        return {task["id"]: task["status"] for task in self.status["tasks"]}

    def events(self, kind):
        return driver.trail(self.root, kind)


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """Its tests fail while there is a file `result`, which they print."""
    return make_original(tmp_path_factory.mktemp("pristine") / "p", test_command="! cat result")


@pytest.fixture
def crew(pristine, tmp_path):
    return Crew(copy_project(pristine, tmp_path / "p"))


@pytest.fixture
def boss(crew):
    return crew.conversation()
