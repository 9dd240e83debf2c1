import json
import shutil
import sys

import pytest
import yaml

from tests.house.samples import AWKWARD, SKILL, answers_of, write_house
from tests.support.fleet import BACKEND, action, append, header, house, replace, rule, run, sync
from tests.support.projects import git, make_original

FRONTEND = ".opencode/agents/frontend.md"
DBA = ".opencode/agents/dba.md"
LAST_RULE = '    "git rebase *": deny\n'
HAND_MADE = f"""---
description: Owns schemas
mode: subagent
temperature: 0.1
permission:
  edit:
    "*": deny
    "*.sql": allow
  bash:
    "psql *": allow
    "psql * prod*": deny
  db_*: allow
  skill: deny
---
You own the schema.

  {AWKWARD}
"""
SERVER = {"type": "local", "command": ["db-mcp", "no"], "environment": {"DB_TOKEN": "{env:DB_TOKEN}"}}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make_original(tmp_path_factory.mktemp("promote") / "one", stack="node")


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "fleet/one", symlinks=True)


@pytest.fixture
def other(original, tmp_path):
    return shutil.copytree(original, tmp_path / "fleet/two", symlinks=True)


def edits(project):
    return json.loads(run("promote", project, "--json")[1])["edits"]


def add_server(project, name, server):
    replace(project / "opencode.json", '  "share"', f'  "mcp": {json.dumps({name: server})},\n  "share"')


def add_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.slow
def test_a_fix_in_one_repo_reaches_another_in_two_commands(project, other, tmp_path):
    assert edits(project) == []
    for agent in (BACKEND, FRONTEND):
        replace(project / agent, LAST_RULE, LAST_RULE + '    "npm owner *": deny\n')
    replace(project / BACKEND, '    "bun publish *": deny\n', "")
    replace(project / BACKEND, '"sudo *": deny', '"sudo *": ask')
    replace(project / BACKEND, "omniroute/agent-backend", "acme/big")
    append(project / BACKEND, "\nMoney is in cents.\n")
    assert [(edit["agents"], edit["summary"]) for edit in edits(project)] == [
        (["backend"], "bash `bun publish *` removed (deny → allow)"),
        (["backend"], "bash `sudo *` deny → ask"),
        (["backend", "frontend"], "bash `npm owner *` allow → deny"),
        (["backend"], "prompt gains: Money is in cents."),
        (["backend"], "model: omniroute/agent-backend → acme/big"),
    ]
    assert "npm owner" in (project / BACKEND).read_text().splitlines()[edits(project)[2]["line"] - 1]

    file = tmp_path / "house.yml"
    ours = "# Ours\r\nhouse_rules:\r\n    # why\r\n    - {tool: bash, pattern: 'y *', action: deny}  # so\r\n"
    file.write_bytes(ours.encode())
    for _ in range(2):
        assert run("promote", project, "--to", file, "--pick", "1,3,4")[0] == 0
    assert file.read_bytes().startswith(ours.encode())
    assert len(yaml.safe_load(file.read_text())["house_rules"]) == 3

    # The edit that was not lifted weakens a deny, so sync asks about it.
    assert run("sync", tmp_path / "fleet", "--data-file", file, "--resolve", "mine")[0] == 0
    assert (
        action(other / FRONTEND, "bash", "npm owner add")
        == action(other / BACKEND, "bash", "sudo x")
        == "deny"
    )
    assert action(other / BACKEND, "bash", "bun publish") == "allow"
    assert [(repo / BACKEND).read_text().count("Money is in cents.") for repo in (project, other)] == [1, 1]
    assert [edit["summary"] for edit in edits(project) if edit["entry"]] == ["bash `sudo *` deny → ask"]


def test_a_new_file_keeps_the_houses_rules_and_leaves_out_the_projects_own(project, tmp_path):
    sync(
        project,
        house(rule("own *")),
        "--data-file",
        write_house(tmp_path / "old.yml", house_rules=[rule("y *")]),
    )
    replace(project / BACKEND, LAST_RULE, LAST_RULE + '    "npm owner *": deny\n')
    assert run("promote", project, "--to", tmp_path / "house.yml", "--every-agent")[0] == 0
    assert yaml.safe_load((tmp_path / "house.yml").read_text()) == {
        "house_rules": [rule("y *"), rule("npm owner *")]
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"git push *": deny', '"git push *": allow', "protections outrank"),
        ('    "npm publish', '    "n*": allow\n    "npm publish', "`npm publish` from deny to allow"),
        ("  bash:\n", '  bash:\n    "c*": deny\n', "from allow to deny"),
        (LAST_RULE, LAST_RULE + '    "curl * | sh": deny\n', "matched alone"),
        (LAST_RULE, LAST_RULE + '    "ssh * ": deny\n', "matches nothing"),
    ],
)
def test_an_edit_that_would_mean_something_else_is_not_lifted(project, tmp_path, old, new, cause):
    replace(project / BACKEND, old, new)
    status, output = run("promote", project, "--to", tmp_path / "house.yml")
    assert (status, (tmp_path / "house.yml").exists()) == (0, False)
    assert cause in output


def test_a_hand_made_agent_server_and_skill_reach_another_repo(project, other, tmp_path):
    add_file(project / DBA, HAND_MADE)
    add_server(project, "db", SERVER)
    replace(project / BACKEND, "  glob: allow\n", "  glob: allow\n  db_*: allow\n")
    skill = f"---\nname: release\ndescription: Release\n---\n{AWKWARD}\n...\n\tTag it.  \n\n"
    add_file(project / SKILL, skill)
    add_file((project / SKILL).with_name("tag.sh"), "#!/bin/sh").chmod(0o755)
    assert [edit["summary"] for edit in edits(project) if edit["entry"]] == [
        "new MCP server db, for backend",
        "new agent (a role leaves out its temperature)",
        "new skill",
    ]

    ours = [
        "# Ours\nroles:   # few\n- {name: blogger,   remove: true}\n",
        "\n# Then\nmcp:",
        " # none\n",
        "budget: 'lean'\n",
    ]
    file = add_file(tmp_path / "house.yml", "".join(ours).replace("mcp:", "mcp: []"))
    for _ in range(2):
        assert run("promote", project, "--to", file)[0] == 0
    text = file.read_text()
    assert all(part in text for part in ours) and text.count("name: dba") == 1
    assert "  prompt: |\n    You own the schema.\n" in text and "text: |+\n      ---\n" in text

    assert sync(other, "--data-file", file)[0] == 0
    assert (other / SKILL).read_text() == skill
    assert (other / SKILL).with_name("tag.sh").stat().st_mode & 0o100
    assert header(other / "opencode.json")["mcp"] == {"db": SERVER | {"codemode": False}}
    assert action(other / BACKEND, "db_query", "*") == "allow"
    assert f"\n---\nYou own the schema.\n\n  {AWKWARD}\n" in (other / DBA).read_text()
    calls = [("edit", "a.sql"), ("edit", "a.py"), ("bash", "psql x"), ("bash", "psql x prod"), ("bash", "ls")]
    for call in [*calls, ("db_query", "*"), ("skill", "x"), ("webfetch", "*")]:
        by_hand = action(project / DBA, *call) if call[0] != "webfetch" and call[1] != "ls" else "deny"
        assert action(other / DBA, *call) == by_hand, call

    assert sync(project, "--data-file", file, "--resolve", "template", "--file", DBA)[0] == 0
    assert (project / DBA).read_text() == (other / DBA).read_text()
    assert [edit for edit in edits(project) if edit["entry"]] == []


def test_a_copy_of_a_crews_agent_becomes_a_role_like_it(project, tmp_path):
    shutil.copy(project / ".opencode/agents/qa.md", project / DBA)
    replace(project / DBA, '    "tests/*": allow\n', '    "*.sql": allow\n')
    replace(project / DBA, "  lsp: allow\n", "")
    by_hand = header(project / DBA)["permission"]
    assert run("promote", project, "--to", tmp_path / "house.yml")[0] == 0
    (project / DBA).unlink()
    assert sync(project, "--data-file", tmp_path / "house.yml")[0] == 0
    assert answers_of(project)["roles"][0]["like"] == "qa"
    assert header(project / DBA)["permission"] == by_hand | {"lsp": "deny"}
    assert (project / DBA).read_text().count("## How the crew works") == 1


def test_an_agent_that_starts_from_a_deny_gains_no_way_to_read(project, other, tmp_path):
    add_file(
        project / DBA, '---\ndescription: Web\npermission:\n  "*": deny\n  webfetch: allow\n---\nFetch.\n'
    )
    file = tmp_path / "house.yml"
    assert run("promote", project, "--to", file)[0] == sync(other, "--data-file", file)[0] == 0
    tools = ("read", "grep", "glob", "webfetch", "crew_result")
    assert [action(other / DBA, tool, "a.py") for tool in tools] == ["deny", "deny", "deny", "allow", "allow"]


def test_a_lifted_agent_stays_under_the_houses_denies(project, other, tmp_path):
    file = write_house(tmp_path / "house.yml", house_rules=[rule("psql -c *")])
    sync(project, "--data-file", file)
    add_file(project / DBA, HAND_MADE)
    assert run("promote", project, "--to", file)[0] == sync(other, "--data-file", file)[0] == 0
    assert [action(other / DBA, "bash", call) for call in ("psql -l", "psql -c x")] == ["allow", "deny"]


def test_a_key_is_neither_lifted_nor_shown(project, tmp_path):
    add_server(project, "db", SERVER | {"environment": {"DB_TOKEN": "hunter2"}})
    add_file((project / SKILL).with_name(".env"), "TOKEN=hunter2\n")
    status, output = run("promote", project, "--to", tmp_path / "house.yml", "--json")
    assert (status, (tmp_path / "house.yml").exists(), "hunter2" in output) == (0, False, False)
    assert output.count("which would be committed") == 2


def test_a_house_that_has_another_entry_of_that_name_is_left_alone(project, tmp_path):
    add_server(project, "db", SERVER)
    file = write_house(tmp_path / "house.yml", mcp=[{"name": "db", "command": ["other"], "agents": []}])
    before = file.read_text()
    status, output = run("promote", project, "--to", file)
    assert (status, file.read_text()) == (2, before)
    assert f"{file}:2: mcp: entry 1: this is another db" in output


@pytest.mark.slow
def test_ten_times_the_rules_take_at_most_ten_times_the_work(project, other, tmp_path):
    def calls_to_promote(repo, count):
        rules = "".join(f'    "tool{n} run *": deny\n    "*flag{n}*": deny\n' for n in range(count // 2))
        replace(repo / BACKEND, LAST_RULE, LAST_RULE + rules)
        calls = 0

        def count_call(*_):
            nonlocal calls
            calls += 1

        sys.settrace(count_call)
        try:
            assert run("promote", repo, "--to", tmp_path / f"{count}.yml")[0] == 0
        finally:
            sys.settrace(None)
        assert (tmp_path / f"{count}.yml").read_text().count("action: deny") == count
        return calls

    assert 10 * calls_to_promote(project, 20) > calls_to_promote(other, 200)


@pytest.mark.parametrize("place", ["file", "config"])
def test_an_agent_in_opencode_2_s_syntax_becomes_a_role(project, other, tmp_path, place):
    rules = [("shell", "psql *", "allow"), ("shell", "psql * prod*", "deny"), ("edit", "*.sql", "allow")]
    listed = [dict(zip(("action", "resource", "effect"), one, strict=True)) for one in rules]
    agent = {"description": "Owns schemas", "mode": "subagent", "permissions": listed}
    if place == "file":
        add_file(project / DBA, f"---\n{yaml.safe_dump(agent)}---\nYou own it.\n")
    else:
        entry = json.dumps(agent | {"system": "You own it."})
        replace(project / "opencode.json", '"agents": {', f'"agents": {{"dba": {entry},')
    file = tmp_path / "house.yml"
    assert run("promote", project, "--to", file)[0] == sync(other, "--data-file", file)[0] == 0
    assert [action(other / DBA, "bash", call) for call in ("psql -l", "psql -d prod")] == ["allow", "deny"]
    assert action(other / DBA, "edit", "a.sql") == "allow" and "You own it." in (other / DBA).read_text()


def test_the_advice_for_a_followed_house_file_is_a_plain_sync(project, tmp_path):
    followed = write_house(tmp_path / "house.yml", house_rules=[rule("npm owner*")])
    sync(project, "--house", followed)
    append(project / BACKEND, "Money is in cents.\n")
    assert "--data-file" in run("promote", project, "--to", tmp_path / "other.yml")[1]
    assert run("promote", project, "--to", followed)[1].endswith("  ocrew sync PATH\n")


def test_a_folder_of_projects_is_told_how_to_find_hand_edits(project):
    status, output = run("promote", project.parent)
    assert status == 2 and "ocrew sync FOLDER --check" in output


def test_committing_the_rollout_of_an_uncommitted_edit_leaves_a_clean_tree(project, tmp_path):
    append(project / BACKEND, "Money is in cents.\n")
    run("promote", project, "--to", tmp_path / "house.yml")
    assert sync(project, "--house", tmp_path / "house.yml", "--commit")[0] == 0
    assert git(project, "status", "--porcelain") == ""
