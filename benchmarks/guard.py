"""What a guard decision costs, as a multiple of a bare Python start. Run: python benchmarks/guard.py"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

ROUNDS = 40
EVENTS = 100_000
FILES, FILES_PER_FOLDER = 50_000, 20
# What the plugin starts: the interpreter itself, with no virtual environment around it.
PYTHON = os.path.realpath(sys.executable)
CALLS = {
    "read": {"path": "README.md"},
    "write": {"path": "src/app.py", "content": "x"},
    "shell": {"command": "ls"},
}


def _seconds(command: list[str], request: object = None) -> float:
    """Processor time, children included, which a busy machine disturbs less than it does the clock."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if request and "memo" not in json.loads(done.stdout):
        raise RuntimeError(f"the call was not allowed: {done.stdout}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _decisions(project: Path) -> dict[str, float]:
    """Medians of runs that take turns with the bare start, so that both meet the same load."""
    guard = [PYTHON, "-I", "-S", str(project / ".ocrew/guard"), "event"]
    started = subprocess.run(guard, input='{"event": "start"}', capture_output=True, text=True, check=True)
    base = {"event": "before", "role": "backend", "session": "s", "pid": os.getpid()}
    bwrap = json.loads(started.stdout)["bwrap"]
    requests = {tool: base | {"tool": tool, "args": args, "bwrap": bwrap} for tool, args in CALLS.items()}
    requests["shell_without_sandbox"] = requests["shell"] | {"bwrap": ""}
    # An empty environment, since packages installed beside the interpreter would slow the yardstick.
    venv.create(project.parent / "empty", symlinks=True)
    nothing = [str(project.parent / "empty/bin/python"), "-I", "-c", "pass"]
    times: dict[str, list[float]] = {name: [] for name in ("bare", *requests)}
    for _ in range(ROUNDS):
        times["bare"].append(_seconds(nothing))
        for name, request in requests.items():
            times[name].append(_seconds(guard, request))
    bare = statistics.median(times.pop("bare"))
    ratios = {f"{name}_ratio": round(statistics.median(runs) / bare, 2) for name, runs in times.items()}
    return {"bare_python_ms": round(bare * 1000, 1), **ratios}


def add_history(project: Path) -> None:
    """Finished turns: each starts, claims a file, changes it, and lets go of it."""
    with (project / ".git/ocrew/ledger.jsonl").open("a") as ledger:
        for turn in range(EVENTS // 5):
            path = f"src/file{turn % 100}.py"
            who = {"v": 1, "at": 0, "tree": ".", "role": "backend", "session": f"old{turn}", "task": ""}
            claim = {"holder": "backend", "task_id": "", "scope": "turn", "process": None}
            events = (
                {"kind": "turn.start", "parent": "root", "process": None},
                {"kind": "claim", "paths": [path], **claim},
                {"kind": "change", "paths": {path: "f0"}, "shared": []},
                {"kind": "release", "paths": [path]},
                {"kind": "turn.end"},
            )
            ledger.writelines(json.dumps(who | event) + "\n" for event in events)


def add_files(project: Path) -> None:
    for number in range(FILES):
        folder = project / f"src/part{number // 1000}/module{number // FILES_PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").touch()


def measure() -> dict[str, dict[str, float]]:
    results = {}
    for name, grow in (
        ("new_project", None),
        (f"{EVENTS}_events", add_history),
        (f"{FILES}_files", add_files),
    ):
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder, "app")
            new = [sys.executable, "-m", "ocrew", "new", str(project), "--defaults"]
            subprocess.run(new, capture_output=True, check=True)
            (project / ".git/ocrew").mkdir(exist_ok=True)
            if grow:
                grow(project)
            time.sleep(2)  # the guard reads a folder again until it has been still for this long
            results[name] = _decisions(project)
    return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
