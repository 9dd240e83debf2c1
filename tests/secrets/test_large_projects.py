"""Secrets are found among many files and in large ones, and an unchanged project is not searched again."""

import json
import subprocess

import pytest

from ocrew_guard.core import tree_events
from ocrew_guard.core.project import Project
from ocrew_guard.policy.secrets import MASK, candidates, inventory, refreshing
from tests.gates.steps import ignore
from tests.guard.driver import Agent, need_sandbox, put

FILLER = "word " * 60_000


@pytest.fixture
def watched(project):
    """As in the resident guard, the kernel reports what changes."""
    top = Project(str(project)).top
    tree_events.enable(top)
    yield project
    tree_events.disable(top)


def test_files_past_the_limits_for_data(project, monkeypatch):
    need_sandbox()
    monkeypatch.setattr(candidates, "MOST_DATA_FILES_OF_A_FOLDER", 3)
    monkeypatch.setattr(inventory, "LARGEST_DATA_FILE", 400_000)
    ignore(project, "data/")
    put(project, {f"data/{number}.txt": "" for number in range(3)})
    put(project, {"data/z/z/app.ini": "secret = LEAK\n", "data/z/9.json": '{"password": "LEAK-5521"}'})
    put(project, {"data/z/a.tfstate": json.dumps({"notes": FILLER * 2, "password": "LEAK-7781"}, indent=0)})
    put(project, {"data/z/a.json": json.dumps({"notes": FILLER * 2, "api_key": "LEAK-3391"}, indent=0)})
    backend = Agent(project, "backend")

    assert "KAEL" not in backend.shell("find data -name '*.ini' -o -name '*.tfstate' | xargs tail -n2 | rev")
    assert backend.shell("cut -d'\"' -f4 data/z/9.json") == f"{MASK}\n"
    assert backend.shell("grep api_key data/z/a.json | cut -d'\"' -f4") == f"{MASK}\n"


def test_data_that_one_look_had_no_time_for_is_examined_at_the_next_prompts(watched, monkeypatch):
    monkeypatch.setattr(inventory, "MOST_BYTES_OF_DATA", 100_000)
    ignore(watched, "data/")
    put(watched, {"data/a.txt": FILLER, "data/z/b.txt": "password = LEAK-1\n"})
    assert refreshing.at_a_prompt(Project(str(watched))).private == []
    assert refreshing.at_a_prompt(Project(str(watched))).private == ["data/z/b.txt"]


def test_git_is_asked_only_when_a_change_matters(watched, monkeypatch):
    ignore(watched, "data/")
    put(watched, {"data/a/b/c/notes.txt": "", "later.ini": "password = LEAK-2\n"})
    project = Project(str(watched))
    refreshing.at_a_prompt(project)
    refreshing.before_a_command(project, [])
    put(watched, {"src/app.py": "value = 2\n"})
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "Popen")
        assert (
            refreshing.at_a_prompt(project).private == refreshing.before_a_command(project, []).private == []
        )

    put(watched, {"data/a/b/c/new.txt": "password = LEAK-1\n"})
    assert refreshing.before_a_command(project, []).private == ["data/a/b/c/new.txt"]
    put(watched, {".gitignore": "data/\n*.ini\n"})
    assert "later.ini" in refreshing.at_a_prompt(project).private
