"""The plugin's side of the conversation, played in this process, so that logic is tested without OpenCode."""

import itertools
import shutil
from dataclasses import dataclass

import pytest
from guard import events, ledger
from guard.errors import Refusal
from guard.project import Project
from guard.workflow import overview

from tests.support.projects import make_project

SESSIONS = (f"session{number}" for number in itertools.count())


@dataclass
class Agent:
    """Each step returns the guard's text, or raises its refusal."""

    crew: "Crew"
    role: str
    session: str
    parent: str = ""

    def ask(self, event, **fields):
        who = {"role": self.role, "session": self.session, "parent": self.parent}
        answer = events.handle(Project(str(self.crew.root)), {"event": event, **who, **fields})
        if "refuse" in answer:
            raise Refusal(answer["refuse"])
        return answer

    def hear(self, text="Go on.", command=""):
        self.heard = self.ask("prompt", text=text, command=command)["add"]
        return self

    def tool(self, name, /, **args):
        return self.ask("tool", tool=name, args=args)["text"]

    def write(self, path, text="written\n"):
        call = {"tool": "write", "args": {"path": path}}
        memo = self.ask("before", **call)["memo"]
        (self.crew.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.crew.root / path).write_text(text)
        self.ask("after", **call, memo=memo)
        return self

    def delegate(self, role, brief="A job.", resume=None):
        child = resume.session if resume else ""
        self.ask("before", tool="subagent", args={"agent": role, "prompt": brief, "sessionID": child})
        return Agent(self.crew, role, child or next(SESSIONS), self.session).hear(brief)

    def end(self, status=None, **more):
        if status:
            self.tool("crew_report", status=status, summary=f"It is {status}.")
        self.ask("idle", **more)
        return self


class Crew:
    def __init__(self, root):
        self.root = root
        self.view = root / "WORKFLOW_STATE.md"

    def conversation(self, text="Go.", command="", role="orchestrator"):
        return Agent(self, role, next(SESSIONS)).hear(text, command)

    def configure(self, text):
        (self.root / ".ocrew/local").mkdir(exist_ok=True)
        (self.root / ".ocrew/local/settings.json").write_text(text)

    def at(self, root):
        return Crew(root)

    @property
    def status(self):
        project = Project(str(self.root))
        return overview.build(project, ledger.read(project))

    @property
    def used(self):
        return self.status["budget"]["used"]

    @property
    def tasks(self):
        return {task["id"]: task["status"] for task in self.status["tasks"]}

    def events(self, kind):
        return [event for event in ledger.events(Project(str(self.root))) if event["kind"] == kind]


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """Its tests fail while there is a file `result`, which they print."""
    return make_project(tmp_path_factory.mktemp("pristine") / "p", test_command="! cat result")


@pytest.fixture
def crew(pristine, tmp_path):
    return Crew(shutil.copytree(pristine, tmp_path / "p"))


@pytest.fixture
def boss(crew):
    return crew.conversation()
