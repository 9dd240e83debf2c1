import json
import shutil

import pytest
import yaml

from tests.support.fleet import BACKEND, action, append, house, replace, rule, run, sync
from tests.support.projects import make_project

FRONTEND = ".opencode/agents/frontend.md"
LAST_RULE = '    "git rebase *": deny\n'


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "fleet/one", stack="node")


def edits(project):
    return json.loads(run("promote", project, "--json")[1])["edits"]


def test_a_fix_in_one_repo_reaches_another_in_two_commands(project, tmp_path):
    other = shutil.copytree(project, tmp_path / "fleet/two")
    assert edits(project) == []
    for agent in (BACKEND, FRONTEND):
        replace(project / agent, LAST_RULE, LAST_RULE + '    "npm owner *": deny\n')
    replace(project / BACKEND, "  lsp: allow\n", "")
    replace(project / BACKEND, "skill: allow", "skill: ask")
    replace(project / BACKEND, "omniroute/agent-backend", "acme/big")
    append(project / BACKEND, "\nMoney is in cents.\n")
    assert [(edit["agents"], edit["summary"]) for edit in edits(project)] == [
        (["backend"], "lsp `*` removed (allow → deny)"),
        (["backend"], "skill `*` allow → ask"),
        (["backend", "frontend"], "bash `npm owner *` allow → deny"),
        (["backend"], "prompt gains: Money is in cents."),
        (["backend"], "model: omniroute/agent-backend → acme/big"),
    ]

    file = tmp_path / "house.yml"
    ours = "# Ours\r\nhouse_rules:\r\n    # why\r\n    - {tool: bash, pattern: 'y *', action: deny}  # so\r\n"
    file.write_bytes(ours.encode())
    for _ in range(2):
        assert run("promote", project, "--to", file, "--pick", "1,3,4")[0] == 0
    assert file.read_bytes().startswith(ours.encode())
    assert len(yaml.safe_load(file.read_text())["house_rules"]) == 3

    assert run("sync", tmp_path / "fleet", "--data-file", file)[0] == 0
    assert action(other / FRONTEND, "bash", "npm owner add") == action(other / BACKEND, "lsp", "x") == "deny"
    assert action(other / BACKEND, "skill", "x") == "allow"
    assert [(repo / BACKEND).read_text().count("Money is in cents.") for repo in (project, other)] == [1, 1]
    assert [edit["summary"] for edit in edits(project) if edit["entry"]] == ["skill `*` allow → ask"]


def test_a_new_file_keeps_the_projects_own_house_rules(project, tmp_path):
    sync(project, house(rule("yarn *")))
    replace(project / BACKEND, LAST_RULE, LAST_RULE + '    "npm owner *": deny\n')
    assert run("promote", project, "--to", tmp_path / "house.yml", "--every-agent")[0] == 0
    assert yaml.safe_load((tmp_path / "house.yml").read_text()) == {
        "house_rules": [rule("yarn *"), rule("npm owner *")]
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"git push *": deny', '"git push *": allow', "protections outrank"),
        (
            "    # CI publishes",
            '    "npm pub*": allow\n    # CI publishes',
            "`npm publish` from deny to allow",
        ),
        (
            '    "*": allow\n    # CI pub',
            '    "l*": deny\n    "*": allow\n    # CI pub',
            "from allow to deny",
        ),
    ],
)
def test_an_edit_that_would_mean_something_else_is_not_lifted(project, tmp_path, old, new, cause):
    replace(project / BACKEND, old, new)
    status, output = run("promote", project, "--to", tmp_path / "house.yml")
    assert (status, (tmp_path / "house.yml").exists()) == (0, False)
    assert cause in output
