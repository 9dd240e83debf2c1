"""Tool calls in real OpenCode, with the guard and with no ocrew.

    python -m benchmarks.guard [SECONDS [small | large]]

A call lasts from the scripted model's answer until OpenCode's next request, which carries the result.
The guard's other steps are timed without OpenCode, from the plugin's request to the answer.
"""

import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.large import add_files, add_history
from tests.faults.resident import Resident
from tests.support.model import Call, Model, Request, read, shell, write
from tests.support.opencode import OpenCode, provider_config
from tests.support.projects import git, ocrew

SECONDS_TO_COMPARE = 10  # for each OpenCode major version and size of project
ROUNDS_IN_A_TURN = 3
ROUNDS_OF_STEPS = 5
UNCOMMITTED_FILES = 20
TURNS_END = "a turn's end"
WORDS = "Words to read back"
# The tests turn parts of OpenCode's runtime off to start sooner. A person has them on.
AS_INSTALLED = {"BUN_JSC_useFTLJIT": None, "BUN_JSC_numberOfGCMarkers": None}


@dataclass
class Timings:
    """In seconds."""

    reads: list[float] = field(default_factory=list)
    writes: list[float] = field(default_factory=list)
    commands: list[float] = field(default_factory=list)
    prompts: list[float] = field(default_factory=list)  # until the first model request

    def medians(self) -> dict[str, float]:
        calls = {"read": self.reads, "write": self.writes, "shell": self.commands}
        rows = {name: statistics.median(times) for name, times in calls.items()}
        rows["the three together"] = sum(rows.values())
        rows["a turn's start, with the save"] = statistics.median(self.prompts)
        return rows


def make_project(project: Path, model: Model, is_guarded: bool, is_large: bool) -> None:
    if is_guarded:
        home = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"]}
        done = ocrew("new", project, "--defaults", f"-drouter_url={model.url}", env=home)
        if done.returncode:
            raise RuntimeError(done.stderr)
    else:
        project.mkdir()
        git(project, "init", "--quiet")
        (project / "opencode.json").write_text(json.dumps(provider_config(model)))
    (project / "words.txt").write_text(f"{WORDS}\n" * 50)
    if is_large:
        add_files(project)
    for key, value in (("user.name", "Timing"), ("user.email", "timing@example.test"), ("gc.auto", "0")):
        git(project, "config", key, value)
    git(project, "add", "--all")
    git(project, "commit", "--quiet", "--message", "Add files")
    if is_guarded and is_large:
        add_history(project)


def edit_as_the_person(project: Path) -> None:
    """Uncommitted work, which the guard saves before the turn."""
    for number in range(UNCOMMITTED_FILES):
        (project / f"draft{number}.txt").write_text(f"{number} at {time.time()}\n" * 200)


def time_steps(project: Path) -> dict[str, float]:
    """The median seconds of each step. Every round has another OpenCode, and so starts another sandbox."""
    times: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def step(name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        times[name].append(time.perf_counter() - started)

    with Resident(project) as guard:
        with step("the guard's start and its first look"):
            guard.conversation()
        for _ in range(ROUNDS_OF_STEPS):
            guard.restart_opencode()
            with step("a turn's start, nothing to save"):
                guard.conversation()
            edit_as_the_person(project)
            with step(f"a turn's start, saving {UNCOMMITTED_FILES} files"):
                lead = guard.conversation()
            backend = guard.subagent()
            with step("the sandbox's start and a command"):
                if WORDS not in guard.shell(backend, "cat words.txt"):
                    raise RuntimeError("the command failed")
            guard.ask("idle", backend)
            with step(TURNS_END):
                guard.ask("idle", lead)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def time_turn(opencode: OpenCode, project: Path, rounds: int) -> Timings:
    """One prompt in a new session, answered with rounds of a read, a write and a shell call."""
    moments = []
    answers: list[Call | str] = []
    content = f"x = {time.time_ns()}\n"
    written = [f"src/app{number}.py" for number in range(rounds)]
    for path in written:
        answers += [read("words.txt"), write(path, content), shell("ls src")]
    answers.append("Done.")

    def answer(_request: Request) -> Call | str:
        moments.append(time.perf_counter())
        return answers[len(moments) - 1]

    opencode.model.reset()
    script = opencode.model.script("*", *[answer] * len(answers))
    session = opencode.session(project, "backend" if (project / ".ocrew").exists() else "build")
    edit_as_the_person(project)
    started = time.perf_counter()
    session.prompt()

    results = [result or "" for result in script.results]
    was_read = len(results) == rounds * 3 and all(WORDS in result for result in results[0::3])
    was_written = all((project / path).read_text() == content for path in written)
    if not (was_read and was_written and all("app0.py" in result for result in results[2::3])):
        raise RuntimeError("a call failed:\n" + "\n".join(results))
    prompt, *calls = (end - start for start, end in itertools.pairwise([started, *moments]))
    return Timings(calls[0::3], calls[1::3], calls[2::3], [prompt])


def compare(opencode: OpenCode, plain: Path, guarded: Path, seconds: float, pause: float) -> None:
    """The guard records a turn's end after OpenCode has answered. `pause` keeps that out of the next turn."""
    # The first turn loads a project and starts the sandbox, so it counts for that alone.
    first = {project: time_turn(opencode, project, rounds=1) for project in (plain, guarded)}
    later = {plain: Timings(), guarded: Timings()}
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(pause)
        for project, timings in later.items():
            turn = time_turn(opencode, project, ROUNDS_IN_A_TURN)
            timings.reads += turn.reads
            timings.writes += turn.writes
            timings.commands += turn.commands
            timings.prompts += turn.prompts
    without, with_guard = later[plain].medians(), later[guarded].medians()
    for work in without:
        report(work, without[work], with_guard[work])
    report("the first command", first[plain].commands[0], first[guarded].commands[0])
    print(f"  {len(later[plain].reads)} calls of each kind on each side")
    opencode.reset()


def report(work: str, plain: float, guarded: float) -> None:
    print(f"  {work:38}{plain * 1000:8.0f}{guarded * 1000:12.0f}{guarded / plain:8.2f}x", flush=True)


def main(seconds: float, sizes: list[str]) -> None:
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as scratch, Model() as model:
        home = Path(scratch, "home")
        home.mkdir()
        os.environ["HOME"] = str(home)  # for the guard that runs without OpenCode
        for size in sizes:
            plain, guarded = Path(scratch, f"{size}-plain"), Path(scratch, f"{size}-guarded")
            make_project(plain, model, is_guarded=False, is_large=size == "large")
            make_project(guarded, model, is_guarded=True, is_large=size == "large")
            os.sync()
            steps = time_steps(guarded)
            print(f"{f'The guard alone, {size}':40}{'ms':>20}")
            for name, duration in steps.items():
                print(f"  {name:38}{duration * 1000:20.0f}")
            for major in (1, 2):
                model.major = major
                with OpenCode(major, Path(scratch, f"home{major}"), model, AS_INSTALLED) as opencode:
                    time_turn(opencode, plain, rounds=1)  # OpenCode loads some of its parts at first use
                    print(f"{f'OpenCode {major}, {size}':40}{'plain ms':>8}{'guarded ms':>12}")
                    compare(opencode, plain, guarded, seconds, pause=2 * steps[TURNS_END])


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else SECONDS_TO_COMPARE, sys.argv[2:] or ["small", "large"])
