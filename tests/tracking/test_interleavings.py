"""Random orders of parallel calls and a person's saves. Each write adds a line that names its writer."""

import itertools
import random

import pytest

from ocrew_guard.core import tree_events
from ocrew_guard.core.project import Project
from ocrew_guard.tracking import losses, saves
from tests.guard.driver import Agent, Refused, put
from tests.tracking.sorting import begin, owners

STEPS = 70
FILES = ["src/app.py", *(f"src/part{number}/file.py" for number in range(9))]


class Run:
    def __init__(self, project, agents, seed):
        self.project, self.agents, self.random = project, agents, random.Random(seed)
        self.numbers = itertools.count()
        self.open = []  # each call's agent, kind, file and the function that ends it
        self.writers = {path: set() for path in FILES}
        self.persons_lines = set()

    def write(self, path, writer, replace=False):
        file, line = self.project / path, f"{writer} {next(self.numbers)}\n"
        put(self.project, {path: line if replace or not file.exists() else file.read_text() + line})
        self.writers[path].add(writer)
        return line

    def begin(self):
        agent, path = self.random.choice(self.agents), self.random.choice(FILES)
        kind = self.random.choice(["edit", "edit", "named", "named", "script", "sleep"])
        commands = {"named": f"cp /tmp/draft {path}", "script": "python3 tool.py", "sleep": "sleep 1"}
        # Two writers of one file at one instant cannot be told apart, and claims keep agents from that.
        if any(other == path and who is not agent for who, _, other, _ in self.open):
            return
        try:
            end = (
                begin(agent, "edit", path=path)
                if kind == "edit"
                else begin(agent, "shell", command=commands[kind])
            )
        except Refused:
            return
        self.open.append((agent, kind, path, end))

    def act(self):
        agent, kind, path, _ = self.random.choice(self.open)
        if kind != "sleep":
            role = agent.actor["role"]
            self.write(path, "script" if kind == "script" else role, replace=self.random.random() < 0.4)

    def end(self):
        agent, _, _, end = self.open.pop(self.random.randrange(len(self.open)))
        end()
        if not any(who is agent for who, *_ in self.open):
            agent.end()

    def save(self):
        path = self.random.choice(FILES[:6])
        if not any(other == path for _, _, other, _ in self.open):
            self.persons_lines.add(self.write(path, "person"))

    def play(self):
        for _ in range(STEPS):
            steps = [self.begin, self.begin, self.save]
            if self.open:
                steps += [self.act, self.act, self.act, self.end, self.end]
            self.random.choice(steps)()
        while self.open:
            self.end()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_order_commits_or_loses_a_persons_line_or_holds_back_plain_work(project, delegate, seed):
    if seed % 2:
        tree_events.disable(str(project))
    run = Run(project, [delegate(role) for role in ("backend", "frontend", "qa")], seed)
    run.play()
    Agent(project, "orchestrator", parent="")

    found = owners(project)
    for path, writers in run.writers.items():
        if writers & {"person", "script"}:
            assert found[path] != "crew", path
        elif writers == {"qa"}:
            assert found[path] in ("outside", "unclear"), path
        elif writers and "qa" not in writers:
            assert found[path] == "crew", path
    crew = Project(str(project))
    kept = [saves.read(crew, loss.digest).decode() for loss in losses.still_open(crew)]
    kept += [(project / path).read_text() for path in FILES if (project / path).exists()]
    assert run.persons_lines <= set("".join(kept).splitlines(keepends=True))
