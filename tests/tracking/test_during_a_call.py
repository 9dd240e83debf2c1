"""What the person saves while a call is under way is neither committed by the crew nor lost."""

import subprocess

import pytest

from ocrew_guard.core import tree_events
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.tracking import inventory, losses, midcall, recovery, tracker
from tests.guard.driver import Agent, Refused, person, put
from tests.tracking.sorting import begin, by_tool, lost, owners

EDIT = {"path": "src/app.py", "oldString": "value = 1", "newString": "value = f('a')"}
WRITE = {"path": "src/app.py", "content": "value = f('a')\n"}
PATCH = {"patchText": "*** Update File: src/app.py\n@@\n-value = 1\n+value = f('a')\n"}


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("edit", EDIT),
        ("write", WRITE),
        ("apply_patch", PATCH),
        ("shell", {"command": "sed -i \"s/1/f('a')/\" src/app.py"}),
        ("shell", {"command": "cat > src/app.py <<'END'\nvalue = f('a')\nEND"}),
    ],
)
def test_a_save_during_the_call_that_names_the_file_is_told_from_a_formatters_work(
    project, delegate, tool, args
):
    backend = delegate("backend")
    end = begin(backend, tool, **args)
    put(project, {"src/app.py": 'value = f(\n    "a",\n)\n'})
    assert (end(), owners(project)) == ("", {"src/app.py": "crew"})

    by_tool(backend, "crew_claim", paths=["src"], undo=True)
    end = begin(backend, tool, **args)
    put(project, {"src/app.py": "value = f('a')\nmine = 2\n"})
    end()
    assert owners(project) == {"src/app.py": "unclear"}


def test_a_file_that_is_written_twice_during_a_command_that_names_it_is_held(project, delegate):
    watcher = midcall.Watcher(Project(str(project)))
    end = begin(delegate("backend"), "shell", command="./generate -o src/a.py -o src/b.py && pytest")
    watcher.step()
    put(project, {"src/a.py": "made=1\n", "src/b.py": "made=1\n"})
    watcher.step()
    put(project, {"src/a.py": "made = 1\n", "src/b.py": "made=1\nmine = 2\n"})
    end()
    assert owners(project) == {"src/a.py": "crew", "src/b.py": "unclear"}


def test_a_line_that_the_person_deletes_while_a_formatter_runs_is_not_the_crews(project, delegate):
    backend = delegate("backend")
    backend.edit("src/app.py", "import os\none=1\ntwo=2\n")
    backend.edit("src/b.py", "import os\none=1\ntwo=2\n")
    end = begin(backend, "shell", command="ruff format")
    put(project, {"src/app.py": "import os\none = 1\n", "src/b.py": "one = 1\ntwo = 2\n"})
    end()
    assert owners(project) == {"src/app.py": "unclear", "src/b.py": "crew"}


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_version_that_is_saved_and_destroyed_during_one_command_comes_back(
    project, delegate, monkeypatch, is_watched
):
    monkeypatch.setattr(midcall, "SECONDS_BETWEEN_GIT_RUNS", 0)
    monkeypatch.setattr(midcall, "PAUSE_FOR_EACH_SECOND_OF_GIT", 0)
    if not is_watched:
        tree_events.disable(str(project))
    crew = Project(str(project))
    end = begin(delegate("backend"), "shell", command="make all")
    watcher = midcall.Watcher(crew)
    watcher.step()
    put(project, {"idea.md": "Mine\n", "src/app.py": "mine = 1\n", "report.txt": "one\n"})
    assert watcher.step()
    (project / "idea.md").unlink()
    put(project, {"src/app.py": "value = 1\n", "report.txt": "one\ntwo\n"})
    end()
    assert watcher.step() is None

    assert "A version of idea.md, src/app.py was written" in person(project, "work", "recover").stdout
    for loss in losses.load(crew):
        recovery.recover(crew, [], loss.id, "a person")
    assert [(project / name).read_text() for name in ("idea.md", "src/app.py")] == ["Mine\n", "mine = 1\n"]


def test_large_data_that_appears_during_a_command_is_read_only_until_an_agent_takes_it(
    project, delegate, monkeypatch
):
    monkeypatch.setattr(changes, "LARGEST_READ", 1000)
    monkeypatch.setattr(inventory, "MOST_FILES_IN_A_FOLDER", 3)
    put(project, {".git/info/exclude": "data/\n*.db\n"})
    backend = delegate("backend")
    end = begin(backend, "shell", command="make all")
    put(project, {"dump.db": "x" * 2000} | {f"data/{number}": "row" for number in range(5)})
    assert "data, dump.db appeared during this call" in end()

    backend.shell("rm -r data dump.db")
    by_tool(backend, "crew_claim", paths=["data"], take=True)
    assert (project / "data/1").exists()
    assert backend.shell("rm -r data") == "" and not (project / "data").exists()
    with pytest.raises(Refused, match="has no saved copy"):
        backend.edit("dump.db", "")


def test_what_a_background_process_writes_until_opencode_closes_is_not_the_persons(project):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as opencode:
        with Agent(project, "backend", pid=opencode.pid) as backend:
            begin(backend, "shell", command="./serve &")()
        put(project, {"late.py": "generated = 1\n"})
    tracker.rest(Project(str(project)))
    put(project, {"mine.py": "mine = 1\n"})
    Agent(project, "orchestrator", parent="")
    assert (owners(project), lost(project)) == ({"late.py": "unclear", "mine.py": "person"}, [])
