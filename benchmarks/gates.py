"""What the gates cost beside the tests themselves, in a small project and in one of 50,000 files.

Run it as `python -m benchmarks.gates`. The test command is `true`, and each step is one request to the guard.
The status is the whole command, while a change waits.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import large
from benchmarks.timing import Cost, medians, report
from tests.guard.driver import Agent, work
from tests.support.projects import git, make_project

ROUNDS = 3


def processor_time() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def cost_of(step: Callable[[], object]) -> Cost:
    wall, cpu = time.perf_counter(), processor_time()
    step()
    return Cost(time.perf_counter() - wall, processor_time() - cpu)


class Delivery:
    """The steps of one change, which must be taken in this order."""

    def __init__(self, project: Path) -> None:
        self.project = project

    def test_gate(self) -> Cost:
        work(self.project, {"src/app.py": f"value = {time.time()}\n"})
        with Agent(self.project, "qa") as qa:
            return cost_of(lambda: qa.tool("crew_test"))

    def review_brief(self) -> Cost:
        with Agent(self.project, "reviewer") as reviewer:
            cost = cost_of(lambda: reviewer.tool("crew_review"))
            reviewer.tool("crew_review", verdict="approve")
        return cost

    def status(self) -> Cost:
        command = [sys.executable, "-m", "ocrew", "status"]
        return cost_of(lambda: subprocess.run(command, cwd=self.project, capture_output=True, check=True))

    def checkpoint(self) -> Cost:
        return cost_of(Agent(self.project, "research").end)

    def commit(self) -> Cost:
        with Agent(self.project, "devops") as devops:
            return cost_of(lambda: devops.tool("crew_git", action="commit", message="Change the value"))


def measure(project: Path, size: str) -> None:
    delivery = Delivery(project)
    steps = [delivery.test_gate, delivery.review_brief, delivery.status, delivery.checkpoint, delivery.commit]
    for step, cost in zip(steps, medians(steps, ROUNDS), strict=True):
        report(f"{step.__name__.replace('_', ' ')}, {size}", cost)


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        home = Path(folder) / "home"
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Owner\nemail = owner@example.test\n")
        os.environ["HOME"] = str(home)
        project = make_project(Path(folder) / "app", test_command="true")
        measure(project, "small")
        large.add_files(project)
        git(project, "add", "-A")
        git(project, "commit", "-qm", "Grow")
        measure(project, "50,000 files")


if __name__ == "__main__":
    main()
