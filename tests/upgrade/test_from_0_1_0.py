"""A plain `ocrew sync` takes a project of 0.1.0 to today's form, and loses nothing."""

import json

import pytest

from tests.guard.driver import person
from tests.support.fleet import BACKEND, action, sync
from tests.support.projects import git
from tests.support.released import project_from_0_1_0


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
