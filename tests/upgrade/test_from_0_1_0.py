"""A plain `ocrew sync` takes a project of 0.1.0 to today's form, and loses nothing."""

import json
import re
import shutil
import subprocess
import sys

import copier
import pytest

from tests.guard.driver import configure, person, put, try_git
from tests.support.fleet import BACKEND, action, commit_all, run, snapshot, sync
from tests.support.model import delegate, write
from tests.support.projects import copy_template, git
from tests.support.released import project_from_0_1_0, template_of_0_1_0


def status(project):
    return json.loads(person(project, "status", "--json").stdout)


@pytest.fixture
def project(tmp_path):
    return project_from_0_1_0(tmp_path)


def test_edits_and_open_work_are_whole_after_the_upgrade(project):
    before, ledger = status(project), (project / ".git/ocrew/ledger.jsonl").read_bytes()
    refs = git(project, "for-each-ref", "refs/ocrew")

    assert sync(project)[1]["status"] == "updated"

    for command in ("make deploy", "pip config list", "terraform apply"):
        assert action(project / BACKEND, "bash", command) == "deny"
    for path, edit in {
        BACKEND: "# ours",
        ".opencode/agents/writer.md": "Write British English.",
        "AGENTS.md": "Prices are whole cents.",
        ".ocrew/settings.json": '"infra/*"',
        ".forgejo/workflows/ci.yml": "SHOP: one",
    }.items():
        assert edit in (project / path).read_text()
    assert (project / ".git/ocrew/ledger.jsonl").read_bytes().startswith(ledger)
    assert git(project, "for-each-ref", "refs/ocrew") == refs
    after = status(project)
    for part in ("goal", "tasks", "claims", "escalations", "checkpoint", "roles"):
        assert before[part] and is_within(before[part], after[part]), part
    assert sync(project)[1]["status"] == "current"


def is_within(old, new):
    """Whether all of the old JSON value is in the new one, which may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def entries(project):
    """Every file and folder of the crew, apart from the records of its syncs."""
    found = {str(path.relative_to(project)) for path in project.glob(".o*/**/*")}
    return {path for path in found if not path.startswith((".ocrew/local", ".ocrew/allows"))}


def test_no_old_file_or_folder_is_left(project, tmp_path):
    subprocess.run(
        [sys.executable, "-I", "-m", "compileall", "-q", ".ocrew", ".git/ocrew"], cwd=project, check=True
    )
    sync(project)
    assert run("new", tmp_path / "new", "--defaults")[0] == 0
    assert entries(project) == entries(tmp_path / "new")
    spare = snapshot(project / ".git/ocrew/spare/guard")
    spare.pop("copied-from")
    assert spare == snapshot(project / ".ocrew/guard")
    assert [hook.name for hook in (project / ".git/hooks").iterdir() if not hook.suffix] == ["pre-commit"]


@pytest.mark.slow
def test_the_hooks_hold_the_claims_with_the_new_guard_with_the_spare_and_on_an_old_branch(project):
    sync(project, "--commit")
    git(project, "switch", "-qc", "no-crew")
    git(project, "rm", "-rq", ".ocrew/guard")
    git(project, "commit", "-qm", "Leave the guard out")
    for branch in ("main", "no-crew", "still-on-0.1.0"):
        git(project, "switch", "-q", branch)
        put(project, {"src/app.py": f"value = {branch!r}\n"})
        refused = try_git(project, "-c", "user.name=Colleague", "commit", "-m", "Change it", "src/app.py")
        assert refused.returncode and "src/app.py" in refused.stderr, (branch, refused.stderr)
        git(project, "commit", "-qm", "Change it", "src/app.py")


@pytest.mark.slow
def test_each_step_that_the_workflows_name_is_there(project):
    sync(project)
    workflows = "".join(path.read_text() for path in project.glob(".forgejo/workflows/*"))
    steps = set(re.findall(r"python3 -I \.ocrew/ci ([\w-]+)", workflows))
    assert steps
    for step in steps:
        done = subprocess.run(
            [sys.executable, "-I", ".ocrew/ci", step, "--help"], cwd=project, capture_output=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_preview_changes_nothing_and_undo_brings_0_1_0_back(project):
    before, spare = snapshot(project), snapshot(project / ".git/ocrew/spare")
    assert sync(project, "--dry-run")[1]["status"] == "pending"
    assert (snapshot(project), snapshot(project / ".git/ocrew/spare")) == (before, spare)
    sync(project)
    assert sync(project, "--undo")[1]["status"] == "undone"
    assert snapshot(project) == before
    assert status(project)["goal"] == "Round trips"


@pytest.mark.slow
def test_stock_copier_updates_a_project_of_0_1_0(tmp_path):
    template, updated, fresh = template_of_0_1_0(tmp_path), tmp_path / "updated/p", tmp_path / "fresh/p"
    git(template, "init", "-q")
    commit_all(template, "v0.1.0")
    copier.run_copy(str(template), updated, defaults=True, quiet=True)
    git(updated, "init", "-q")
    commit_all(updated)
    shutil.rmtree(template / "template")
    commit_all(copy_template(template), "v0.2.0")

    copier.run_update(updated, defaults=True, overwrite=True, quiet=True)

    copier.run_copy(str(template), fresh, defaults=True, quiet=True)
    assert entries(updated) == entries(fresh)
    assert snapshot(updated / ".opencode/plugins") == snapshot(fresh / ".opencode/plugins")
    assert person(updated, "status").returncode == 0


def test_the_open_plan_goes_on_in_opencode(opencode, project):
    sync(project)
    configure(project, router_url=opencode.model.url)
    opencode.model.script("writer", write("docs/guide/index.md"))
    backend = opencode.model.script("backend", write("src/app.py"), write("src/printer/show.py"))
    opencode.model.script("orchestrator", delegate("writer", "Task: C"), delegate("backend", "Tidy up."))
    opencode.prompt(project)

    assert (project / "docs/guide/index.md").exists()
    claimed, frozen = backend.results
    assert "Owner" in claimed and "E1" in frozen
