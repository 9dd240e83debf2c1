"""What a job sends to the model, with the crew and with plain OpenCode. Run: python -m benchmarks.cost

Each file in recorded/ holds what a model answered while it worked one job. Real OpenCode replays those
answers on a copy of recorded/project, so every prompt, tool text and result is today's.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tests.support.model import Call, Model, Request
from tests.support.opencode import OpenCode, provider_config
from tests.support.projects import git, ocrew

RECORDED = Path(__file__).parent / "recorded"
JOBS = ("typo", "feature")
# The person's own uncommitted work, which no run may commit or lose.
UNCOMMITTED = {"notes.txt": "Ask about months.\n", ".gitignore": "*.swp\n"}


class Cost(NamedTuple):
    requests: int
    characters: int
    largest_prefix: int
    refused: int


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def prefix(request: Request) -> str:
    """What a request repeats whatever has happened so far: the system prompt and the tools."""
    return request.system + _compact(request.body["tools"])


def characters(request: Request) -> int:
    history = [message for message in request.body["messages"] if message["role"] != "system"]
    return len(prefix(request)) + len(_compact(history))


def _prepare(project: Path, model: Model, with_crew: bool) -> None:
    shutil.copytree(RECORDED / "project", project)
    git(project, "init", "--quiet", "--initial-branch=main")
    git(project, "config", "user.name", "Benchmark")
    git(project, "config", "user.email", "benchmark@example.invalid")
    _commit_all(project, "Read spans")
    if with_crew:
        done = ocrew("adopt", project, f"-drouter_url={model.url}", "-dtest_command=python3 -m pytest")
        if done.returncode:
            raise RuntimeError(done.stderr)
    else:
        config = {"$schema": "https://opencode.ai/config.json", **provider_config(model)}
        (project / "opencode.json").write_text(json.dumps(config))
    _commit_all(project, "Set OpenCode up")
    for name, text in UNCOMMITTED.items():
        with (project / name).open("a") as file:
            file.write(text)


def _commit_all(project: Path, subject: str) -> None:
    git(project, "add", "--all")
    git(project, "commit", "--quiet", "--message", subject)


def _turn(recorded: str | list[dict[str, Any]]) -> str | list[Call]:
    """A reply, or the calls of one message."""
    if isinstance(recorded, str):
        return recorded
    return [Call(tool, arguments) for entry in recorded for tool, arguments in entry.items()]


def replay(opencode: OpenCode, project: Path, job: str, with_crew: bool) -> Cost:
    """Fails unless the run goes as it was recorded, and commits exactly the job's files."""
    recording = yaml.safe_load((RECORDED / f"{job}.yml").read_text())
    model = opencode.model
    model.reset()
    _prepare(project, model, with_crew)
    answers = recording["crew"] if with_crew else {"*": recording["plain"]}
    scripts = [model.script(role, *map(_turn, turns)) for role, turns in answers.items()]
    opencode.run(project, recording["request"])

    results = [result or "" for script in scripts for result in script.results]
    committed = git(project, "show", "--name-only", "--format=").split()
    left = git(project, "ls-files", "--modified", "--others", "--exclude-standard").split()
    as_recorded = len(model.requests) == sum(map(len, answers.values()))
    if not as_recorded or committed != recording["commits"] or set(left) != set(UNCOMMITTED):
        raise RuntimeError(f"{job} committed {committed} and left {left}:\n" + "\n".join(results))
    return Cost(
        requests=len(model.requests),
        characters=sum(map(characters, model.requests)),
        largest_prefix=max(len(prefix(request)) for request in model.requests),
        refused=sum(result.startswith("[ocrew]") for result in results),
    )


def main() -> None:
    print(f"{'':32}", *(f"{field:>15}" for field in Cost._fields))
    for major in (1, 2):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Model(major) as model,
            OpenCode(major, Path(scratch, "home"), model) as opencode,
        ):
            for job in JOBS:
                for worker in ("plain", "crew"):
                    cost = replay(opencode, Path(scratch, f"{job}-{worker}"), job, worker == "crew")
                    print(f"{f'OpenCode {major}, {job}, {worker}':32}", *(f"{count:15,}" for count in cost))


if __name__ == "__main__":
    main()
