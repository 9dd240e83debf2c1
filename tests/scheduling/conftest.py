"""The plugin's part in a run, played in this process. The scheduler and the runner are real."""

import contextlib
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from ocrew_guard.scheduling.link import News
from tests.guard import driver
from tests.support.projects import make_original
from tests.workflow.conftest import Agent, Crew

FINDING = {"file": "b.py", "severity": "blocking", "problem": "It divides by zero."}


@dataclass
class HandIn:
    value: object


@dataclass
class Later:
    """Reply only once a brief has opened with this line."""

    words: str


def approve(agent):
    agent.tool("crew_review", verdict="approve")


def commit(agent):
    agent.tool("crew_git", action="commit", message="Do the work")


def in_turn(*behaviours):
    waiting = list(behaviours)
    return lambda agent: waiting.pop(0)(agent)


def writes(path, text="written\n"):
    return lambda agent: agent.write(path, text)


def ask_for_changes(agent):
    agent.tool("crew_review", verdict="changes", findings=[FINDING])


def have_ended(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


class Plugin:
    """`does` maps a role, or words in a brief, to a function of the agent that may return its reply."""

    def __init__(self, crew):
        self.crew = crew
        self.lead = crew.conversation()
        self.does = {"reviewer": approve, "devops": commit}
        self.agents = {}
        self.briefs = []  # (role, text)
        self.rejections = []
        self.held = {}
        self.most_at_once = 0

    @property
    def roles(self):
        return [role for role, _ in self.briefs]

    def tool(self, name, /, rulebook=None, **args):
        return self.lead.ask("tool", tool=name, args=args, link=self, rulebook=rulebook)["text"]

    def run(self, script, **args):
        return self.tool("crew_run", script=script, **args)

    def listen(self, hear):
        self.hear = hear
        self.agents = {}

    def send(self, order):
        getattr(self, f"_{order.order}")(order)

    def _open(self, order):
        agent = self.agents[order.job] = Agent(self.crew.root, order.role, self.lead.session, order.session)
        agent.brief = agent.reply = ""
        self.most_at_once = max(self.most_at_once, len(self.agents))
        self.hear(News("opened", order.job, agent.session))

    def _prompt(self, order):
        agent = self.agents[order.job]
        if not agent.brief:
            try:
                agent.brief = agent.hear(order.text) and order.text
            except driver.Refused as refusal:
                self.hear(News("refused", order.job, str(refusal)))
                return
            self.briefs.append((agent.actor["role"], agent.brief))
        first_line = agent.brief.partition("\n")[0]
        keys = [key for key in self.does if key in first_line] or [agent.actor["role"]]
        reply = self.does.get(keys[-1], lambda agent: None)(agent)
        if isinstance(reply, HandIn):
            self.hear(News("handed_in", order.job, value=reply.value))
        elif isinstance(reply, Later):
            self.held[reply.words] = order.job
        elif isinstance(reply, Exception):
            self.hear(News("failed", order.job, str(reply)))
        else:
            self._reply(order.job, reply if isinstance(reply, str) else "DONE: Finished.")
        if first_line in self.held:
            self._reply(self.held.pop(first_line), "DONE: At last.")

    def _reply(self, job, text):
        self.agents[job].reply = text
        self.hear(News("replied", job, text))

    def _accept(self, order):
        self._reply(order.job, "Handed in.")

    def _reject(self, order):
        self.rejections.append(order.text)
        self._reply(order.job, "I give up.")

    def _close(self, order):
        agent = self.agents.pop(order.job)
        agent.end(reply=agent.reply)
        self.hear(News("closed", order.job))


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """Its tests fail while the file `result` has a line, which they print."""
    return make_original(tmp_path_factory.mktemp("runs") / "p", test_command="! grep -s . result")


@pytest.fixture
def crew(original, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return Crew(shutil.copytree(original, tmp_path / "p"))


@pytest.fixture
def plugin(crew):
    return Plugin(crew)
