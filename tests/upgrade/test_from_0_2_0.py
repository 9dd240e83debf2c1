"""A plain `ocrew sync` updates a project that the first build of 0.2.0 made, and loses nothing."""

import tarfile

import pytest

from tests.support.fleet import BACKEND, action, snapshot, sync
from tests.support.projects import git
from tests.upgrade.make_project_0_2_0 import ARCHIVE

AGENTS = ".opencode/agents"


@pytest.fixture
def project(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    return tmp_path / "shop"


def test_hand_edits_the_house_and_a_declined_deny_outlast_the_upgrade(project):
    status, report = sync(project, "--commit")

    assert (status, report["status"]) == (0, "updated")
    assert [declined["open_pattern"] for declined in report["proof"]["declined"]] == ["frob plan *"]
    assert [action(project / BACKEND, "bash", call) for call in ("frob x", "frob plan")] == ["deny", "allow"]
    assert action(project / AGENTS / "helper.md", "bash", "frob x") == "deny"
    assert "Write British English." in (project / AGENTS / "writer.md").read_text()
    assert '"infra/*"' in (project / ".ocrew/settings.json").read_text()
    qa = (project / AGENTS / "qa.md").read_bytes()
    assert qa.count(b"\n") == qa.count(b"\r\n")
    names = {path.stem for path in (project / AGENTS).iterdir()}
    assert names & {"dba", "posts", "blogger", "frontend"} == {"dba", "posts"}
    assert git(project, "status", "--short") == "M AGENTS.md"
    assert git(project, "diff").endswith("+In no commit.")
    assert sync(project, "--check")[0] == 0

    (project.parent / "house.yml").write_text("house_rules: []\n")
    assert sync(project)[0] == 0
    assert action(project / BACKEND, "webfetch", "x") == "deny"
    assert not (project / AGENTS / "dba.md").exists()


def test_its_last_sync_can_still_be_undone(project):
    assert sync(project, "--undo")[1]["status"] == "undone"
    assert b"frob *" not in snapshot(project)[BACKEND]
