"""What the resident guard adds to a tool call, before and after it. Run: python benchmarks/guard.py"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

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


def _ask(guard: subprocess.Popen[str], event: str, **fields: Any) -> dict[str, Any]:
    request = {"event": event, "role": "backend", "session": "s", "pid": os.getpid(), **fields}
    print("ask 1", json.dumps(request), file=guard.stdin, flush=True)
    answer = json.loads(guard.stdout.readline().removeprefix("1 "))
    if answer.keys() & {"failure", "refuse"}:
        raise RuntimeError(f"the call was not allowed: {answer}")
    return answer


def _call_milliseconds(guard: subprocess.Popen[str], tool: str, **fields: Any) -> float:
    call = {"tool": tool, "args": CALLS[tool], "id": "call", **fields}
    started = time.perf_counter()
    decision = _ask(guard, "before", **call)
    _ask(guard, "after", **call, memo=decision["memo"], ok=True, texts=["output"])
    return (time.perf_counter() - started) * 1000


def _decisions(project: Path) -> dict[str, float]:
    """The median for each tool. The tool itself does not run."""
    command = [PYTHON, "-I", "-S", str(project / ".ocrew/guard/__main__.py"), "serve"]
    medians = {}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as guard:
        _ask(guard, "start")
        for tool in CALLS:
            times = [_call_milliseconds(guard, tool) for _ in range(ROUNDS)]
            medians[f"{tool}_ms"] = round(statistics.median(times), 1)
    return medians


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
