"""How the saves are stored, and that the quick ways to a file's status agree with git."""

import json
import shutil
from pathlib import Path

import pytest

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.tracking import git_status, recovery, saves
from tests.guard.driver import Agent, put
from tests.support.projects import git
from tests.tracking.sorting import lost, owners

FIELDS_IN_FORMAT_1 = 18


def test_saves_of_the_first_format_open_and_those_of_a_later_one_are_left_alone(project, delegate):
    put(project, {"a.md": "Mine\n", "b.md": "Mine too\n"})
    with delegate("backend") as backend:
        backend.edit("a.md", "The crew's\n")
        backend.edit("b.md", "Mine too\nThe crew's\n")
    crew = Project(str(project))
    folder = Path(saves.folder(crew))
    (folder / saves.FORMAT_FILE).unlink()
    (folder / "memory.json").write_text(json.dumps(saves.read_json(crew, saves.MEMORY)))
    for part in (folder / saves.RECORDS).rename(folder / "files").iterdir():
        rows = saves.read_json(crew, f"files/{part.name}")
        part.write_text(json.dumps({path: row[:FIELDS_IN_FORMAT_1] for path, row in rows.items()}))

    delegate("backend").edit("b.md", "The crew's\n")
    assert recovery.recover(crew, [], "", "a person").paths == ["a.md", "b.md"]

    (folder / saves.FORMAT_FILE).write_text(json.dumps({"format": saves.FORMAT + 1}))
    with pytest.raises(GuardError, match="newer guard"):
        Agent(project, "orchestrator", parent="")


def test_a_line_that_was_cut_short_is_passed_over_and_the_file_stays_small(project):
    crew = Project(str(project))
    file = Path(saves.place(crew, "some.json"))
    for number in range(100):
        saves.write_json(crew, "some.json", [number] * 200)
        with file.open("ab") as stream:
            stream.write(b"\n[1, 2\0\0")
        assert saves.read_json(crew, "some.json") == [number] * 200
    assert file.stat().st_size < saves.LARGEST_APPENDED_TO + 1000


def test_a_predicted_status_is_the_one_that_git_gives(project):
    committed = dict.fromkeys(["same", "edited", "gone", "program", "overlooked", "was/folder"], "a\n")
    put(project, committed | {".git/info/exclude": "*.db\nlocal/\n"})
    git(project, "add", "-A")
    git(project, "commit", "-qm", "More")
    git(project, "update-index", "--skip-worktree", "overlooked")
    (project / "gone").unlink()
    (project / "program").chmod(0o755)
    shutil.rmtree(project / "was")
    written = ["edited", "overlooked", "was", "new/[1]*.py", ":(top)x", "new.db", "local/a.py"]
    put(project, dict.fromkeys(written, "b\n"))

    crew, predicted = Project(str(project)), []
    for path in [*written, "same", "gone", "program", "never"]:
        statuses = git_status.predict(crew, path, None, is_edited=True)
        if statuses is not None:
            assert statuses == git_status.ask(crew, [path]), path
            predicted.append(path)
    assert predicted == ["edited", "new/[1]*.py", ":(top)x", "same", "never"]


def test_a_file_that_differs_only_by_a_filter_of_git_is_not_the_persons(project, delegate):
    git(project, "config", "filter.lower.clean", "tr A-Z a-z")
    put(project, {".git/info/attributes": "a.txt filter=lower\n", "a.txt": "WORD\n"})
    git(project, "add", "a.txt")
    git(project, "commit", "-qm", "More")
    backend = delegate("backend")
    put(project, {"a.txt": "WORD\n"})
    assert backend.edit("a.txt", "OTHER\n") == ""
    assert (owners(project), lost(project)) == ({"a.txt": "crew"}, [])


def test_a_call_asks_git_only_about_what_it_cannot_know(project, delegate, monkeypatch):
    put(project, {f"notes/{number}.md": "note" for number in range(50)})
    backend, scopes, ask = delegate("backend"), [], git_status.ask
    backend.shell("sh -c ./missing")  # the sandbox starts, and the guard looks at what that left
    monkeypatch.setattr(git_status, "ask", lambda *args: scopes.append(args[1]) or ask(*args))
    monkeypatch.setattr("ocrew_guard.policy.scan._walk", None)
    backend.shell("sh -c ./missing")
    for path in ("src/app.py", "src/app.py", "src/new.py"):
        backend.edit(path, f"value = {len(owners(project)) + 2}\n")
    assert scopes == []
    backend.shell("echo x > src/b.py")
    assert scopes == [{"src/b.py"}]
