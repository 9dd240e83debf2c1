"""The other tests trust the harness to reach real OpenCode, so its own paths are held here."""

import json
import subprocess

import pytest

from tests.support.model import Fail, delegate, edit, read, shell, write
from tests.support.opencode import provider_config

PLUGIN = "export default { id: 'empty', server: async () => ({}), setup: async () => {} }\n"


@pytest.fixture
def project(tmp_path, opencode):
    root = tmp_path / "project"
    subprocess.run(["git", "init", "-q", root], check=True)
    config = provider_config(opencode.model) | {
        "permission": {"bash": {"rm *": "ask"}},
        "command": {"greet": {"template": "Greet $ARGUMENTS"}},
    }
    (root / "opencode.json").write_text(json.dumps(config))
    (root / ".opencode/plugins").mkdir(parents=True)
    (root / ".opencode/plugins/empty.js").write_text(PLUGIN)
    return root


def test_one_script_drives_both_lines(opencode, project):
    child = opencode.model.script("#child", shell("echo two > b"), "Child is done.")
    parent = opencode.model.script(
        "*",
        write("a", "old"),
        edit("a", "old", "new"),
        [read("a"), delegate("general", "#child")],
        shell("rm a"),
    )
    session = opencode.prompt(project)
    assert [(project / name).read_text() for name in "ab"] == ["new", "two\n"]
    assert {"shell", "subagent"} <= parent.tools
    assert "new" in parent.results[2] and "Child is done." in parent.results[3]
    assert len(child.requests) == 2 and len(session.asked) == 1

    session.shell("touch typed").command("greet", "Ada")
    assert (project / "typed").exists()
    assert "Greet Ada" in parent.requests[-1].prompt

    opencode.kill()
    assert len(session.prompt("Again.").messages()) > 4
    assert "Greet Ada" in parent.requests[-1].prompt and "Again." in parent.requests[-1].prompt


def test_a_single_run_reports_a_failing_model(opencode, project):
    opencode.model.script("*", shell("touch ran"), Fail(401))
    result = opencode.run(project)
    assert (project / "ran").exists()
    assert "scripted failure" in result.stdout + result.stderr
