"""What makes a project large: many files, and a long ledger."""

import json
from pathlib import Path

EVENTS = 100_000
FILES, FILES_PER_FOLDER = 50_000, 20


def add_history(project: Path) -> None:
    """Finished turns: each starts, claims a file, changes it, and lets go of it."""
    (project / ".git/ocrew").mkdir(exist_ok=True)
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
