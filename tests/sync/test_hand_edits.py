"""Ordinary hand edits, each aimed at the lines that the template's next version changes."""

import json
import re
import shutil

import pytest

from ocrew_sync.core.text import read_text
from ocrew_sync.documents.jsonc import parse_jsonc
from tests.support.fleet import BACKEND, action, append, commit_all, header, replace, run, snapshot, sync
from tests.support.projects import git

AGENT = """\
---
description: Builds {{ name }}
mode: subagent
model: omniroute/agent-{{ name }}
temperature: 0.2
permission:
  "*": deny
  read: allow
  bash:
    "npm *": allow
    "git push *": allow
    "curl *": ask
    "sudo *": deny
---
You are the {{ name }} engineer.

Read before you write.
Keep changes small.
Run the tests.
"""
CONFIG = """\
{
  "permission": {
    "*": "deny"
  },
  "mcp": {
    "docs": {"type": "local", "command": ["docs"]}
  }
}
"""
NEW_DENY = '    "git push --force*": deny\n'


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    root = tmp_path_factory.mktemp("versions")
    for version in ("old", "new"):
        files = root / version / "files"
        (files / ".opencode/agents").mkdir(parents=True)
        (root / version / "copier.yml").write_text("_subdirectory: files\nname: backend\n")
        (files / "{{ _copier_conf.answers_file }}.jinja").write_text("{{ _copier_answers | to_nice_yaml }}")
        (files / f"{BACKEND}.jinja").write_text(AGENT)
        (files / "opencode.json").write_text(CONFIG)
        (files / "AGENTS.md").write_text("# Project\n\nBe kind.\n")
    agent = files / f"{BACKEND}.jinja"
    replace(agent, "0.2", "0.1")
    replace(agent, '    "curl *": ask\n', NEW_DENY + '    "curl *": deny\n')
    append(agent, "Report what you ran.\n")
    replace(files / "opencode.json", '"*": "deny"', '"*": "deny",\n    "skill": "allow"')
    replace(
        files / "opencode.json", '["docs"]}', '["docs"]},\n    "forge": {"type": "local", "command": ["f"]}'
    )
    append(files / "AGENTS.md", "Be brief.\n")
    assert run("new", root / "project", "--template", root / "old")[0] == 0
    return root


@pytest.fixture
def project(versions, tmp_path):
    return shutil.copytree(versions / "project", tmp_path / "project")


@pytest.fixture
def update(versions):
    return lambda project, *more: sync(project, "--template", versions / "new", *more)


def assert_updated(project, agent=BACKEND, temperature=0.1, curl="deny"):
    path = project / agent
    assert header(path)["temperature"] == temperature
    assert action(path, "bash", "git push --force origin") == "deny"
    assert action(path, "bash", "git push origin") == "allow"
    assert action(path, "bash", "curl x") == curl
    assert "Report what you ran." in read_text(path)
    config = parse_jsonc(read_text(next(project.glob("opencode.json*"))), "config").value
    assert list(config["permission"].items()) == [("*", "deny"), ("skill", "allow")]
    assert "forge" in config["mcp"]


def swap(old, new):
    def edit(text):
        assert old in text
        return text.replace(old, new, 1)

    return edit


def reindent(text):
    return re.sub(r"(?m)^ +", lambda found: found[0] * 2, text)


PUSH = '    "git push *": allow\n'
SUDO = '    "sudo *": deny\n'
FLOW = '  bash: { "npm *": allow, "git push *": allow, "curl *": ask, "sudo *": deny }\n'
# name: (file, edit, text that must be there afterwards)
CLEAN = {
    "none": (BACKEND, str, NEW_DENY),
    "same change": (BACKEND, swap("0.2", "0.1"), "temperature: 0.1\n"),
    "rule far away": (BACKEND, swap("  read:", "  webfetch: allow\n  read:"), "  webfetch: allow\n"),
    "own-line comment": (BACKEND, swap(PUSH, "    # ours\n" + PUSH), "    # ours\n" + PUSH),
    "BOM": (BACKEND, lambda text: "\ufeff" + text, "\ufeff---\n"),
    "mid-prompt edit": (BACKEND, swap("changes small", "changes tiny"), "changes tiny"),
    "AGENTS.md append": ("AGENTS.md", lambda text: text + "Ours.\n", "Be kind.\nBe brief.\nOurs.\n"),
    "rule next to the new one": (BACKEND, swap(PUSH, PUSH + '    "ls *": allow\n'), '"ls *": allow\n'),
    "model next to a change": (BACKEND, swap("omniroute/agent-backend", "x/y"), "model: x/y\n"),
    "comment on a changed line": (BACKEND, swap(": ask", ": ask  # why"), '"curl *": deny  # why\n'),
    "4-space indent": (BACKEND, reindent, "    " + NEW_DENY),
    "requote": (BACKEND, lambda text: text.replace('"', "'"), "'git push --force*': deny\n"),
    "reorder keys": (
        BACKEND,
        lambda text: text.replace("temperature: 0.2\n", "").replace("desc", "temperature: 0.2\ndesc"),
        "---\ntemperature: 0.1\n",
    ),
    "reorder rules": (
        BACKEND,
        lambda text: text.replace(PUSH, "").replace(SUDO, SUDO + PUSH),
        PUSH + NEW_DENY,
    ),
    "CRLF": (BACKEND, lambda text: text.replace("\n", "\r\n"), NEW_DENY.replace("\n", "\r\n")),
    "mixed line endings": (BACKEND, swap("subagent\n", "subagent\r\n"), "subagent\r\nmodel"),
    "append to the prompt": (BACKEND, lambda text: text + "Ours.\n", "Report what you ran.\nOurs.\n"),
    "no final newline": (BACKEND, str.rstrip, "Run the tests.\nReport"),
    "broader allow appended": (
        BACKEND,
        swap(SUDO, SUDO + '    "git *": allow\n'),
        '"git *": allow\n' + NEW_DENY,
    ),
    "new key already elsewhere": (BACKEND, swap("  bash:\n", "  bash:\n" + NEW_DENY), PUSH + NEW_DENY),
    "flow map": (BACKEND, lambda text: re.sub(r"  bash:\n(    .*\n)+", FLOW, text), '"sudo *": deny }\n'),
    "unquoted colon": (BACKEND, swap("Builds", "Use when: building"), "description: Use when: building"),
    "extra MCP server": ("opencode.json", swap('["docs"]}', '["docs"]},\n    "ours": {}'), '"ours": {}'),
    "JSONC comment": ("opencode.json", swap('"deny"', '"deny", // floor'), '"deny", // floor\n'),
    "JSON re-indented": (
        "opencode.json",
        lambda text: json.dumps(json.loads(text), indent="\t"),
        '\t\t"skill"',
    ),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_hand_edit_survives_and_the_update_arrives(project, update, name):
    file, edit, expected = CLEAN[name]
    (project / file).write_bytes(edit((project / file).read_text()).encode())
    status, report = update(project)
    assert (status, report["status"], report["conflicts"]) == (0, "updated", [])
    assert expected in (project / file).read_bytes().decode()
    assert_updated(project)
    after = snapshot(project)
    assert sync(project)[1]["status"] == "current"
    assert snapshot(project) == after


def in_monorepo(project):
    shutil.rmtree(project / ".git")
    (project.parent / "mono/apps").mkdir(parents=True)
    project = project.rename(project.parent / "mono/apps/one")
    git(project.parents[1], "init", "-q")
    commit_all(project.parents[1])
    return project


def shallow_clone(project):
    commit_all(project)
    git(project.parent, "clone", "-q", "--depth=1", project.as_uri(), "shallow")
    return project.parent / "shallow"


def ignored_by_git(project):
    (project / ".gitignore").write_text(".opencode/\n")
    git(project, "rm", "-rq", "--cached", ".opencode")
    commit_all(project)
    return project


def without_git(project):
    shutil.rmtree(project / ".git")
    return project


def untracked_file(project):
    (project / "notes.txt").write_text("mine")
    return project


def as_jsonc(project):
    (project / "opencode.json").rename(project / "opencode.jsonc")
    return project


@pytest.mark.parametrize(
    "arrange", [in_monorepo, shallow_clone, ignored_by_git, without_git, untracked_file, as_jsonc]
)
def test_the_state_of_the_repository_does_not_matter(project, update, arrange):
    replace(project / BACKEND, PUSH, PUSH + '    "ls *": allow\n')
    project = arrange(project)
    before = snapshot(project)
    assert update(project)[0] == 0
    assert_updated(project)
    assert action(project / BACKEND, "bash", "ls") == "allow"
    added = snapshot(project).keys() - before.keys()
    assert [path.rpartition("/")[0] for path in added] == [".ocrew/allows"]


def test_a_deleted_agent_stays_deleted_and_the_owners_own_is_untouched(project, update):
    (project / BACKEND).unlink()
    own = project / ".opencode/agents/dba.md"
    own.write_text('---\nmode: subagent\npermission:\n  "*": deny\n---\nYou tune queries.\n')
    before = own.read_bytes()
    status, report = update(project)
    assert status == 0
    assert "stays deleted" in report["notes"][0]["text"]
    assert not (project / BACKEND).exists()
    assert own.read_bytes() == before


@pytest.mark.parametrize("name", [".opencode/agents/api.md", ".opencode/agent/team/server.md"])
def test_a_renamed_agent_keeps_getting_updates(project, update, versions, name):
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    (project / BACKEND).rename(project / name)
    assert update(project)[0] == 0
    assert_updated(project, agent=name)
    # The new name is remembered, however much the file changes from now on.
    (project / name).write_text("---\ntemperature: 0.1\n---\n")
    sync(project, "--template", versions / "old")
    assert header(project / name)["temperature"] == 0.2
    assert not (project / BACKEND).exists()


# name: (edit, line, mine, template)
DISAGREEMENTS = {
    "both change a value": (("0.2", "0.7"), 5, "0.7", "0.1"),
    "loosened what was tightened": ((": ask", ": allow"), 13, "allow", "deny"),
    "allowed what is now denied": (
        (SUDO, SUDO + '    "git push --force-with-lease *": allow\n'),
        15,
        '"git push --force-with-lease *": allow',
        '"git push --force*": deny',
    ),
}


@pytest.mark.parametrize("side", ["mine", "template"])
@pytest.mark.parametrize("name", DISAGREEMENTS)
def test_a_disagreement_is_a_conflict_until_it_is_settled(project, update, name, side):
    edit, line, mine, template = DISAGREEMENTS[name]
    replace(project / BACKEND, *edit)
    status, report = update(project)
    [conflict] = report["conflicts"]
    assert status == 1
    assert [conflict[key] for key in ("file", "line", "mine", "template")] == [BACKEND, line, mine, template]
    assert mine in read_text(project / BACKEND).split("\n")[line - 1]
    assert_updated(
        project, temperature=0.7 if mine == "0.7" else 0.1, curl="allow" if mine == "allow" else "deny"
    )

    open_conflict = snapshot(project)
    for again in ([], ["--check"], ["--resolve", side, "--file", "opencode.json"]):
        status, report = sync(project, *again)
        assert (status, report["conflicts"]) == (1, [conflict])
    assert snapshot(project) == open_conflict

    assert sync(project, "--resolve", side)[0] == 0
    assert sync(project, "--check")[0] == 0
    if side == "mine":
        assert (project / BACKEND).read_bytes() == open_conflict[BACKEND]
    else:
        assert_updated(project)
        assert action(project / BACKEND, "bash", "git push --force-with-lease") == "deny"
        assert open_conflict[BACKEND] in snapshot(project / ".ocrew/local/hand-edits").values()


def test_a_conflict_mended_by_hand_is_gone(project, update):
    replace(project / BACKEND, "0.2", "0.7")
    assert update(project)[0] == 1
    replace(project / BACKEND, "0.7", "0.1")
    assert sync(project)[0] == 0


def test_a_broken_file_is_left_alone_and_updated_once_mended(project, update):
    replace(project / BACKEND, '"sudo *"', '"npm *"')
    broken = (project / BACKEND).read_bytes()
    status, report = update(project)
    assert (status, report["conflicts"][0]["line"]) == (1, 13)
    assert (project / BACKEND).read_bytes() == broken
    replace(project / BACKEND, '"npm *": deny', '"sudo *": deny')
    assert sync(project)[0] == 0
    assert_updated(project)


@pytest.mark.parametrize("block", ["  bash: allow\n", ""])
def test_a_new_deny_wins_in_a_block_that_was_replaced_or_opened(project, update, block):
    text = re.sub(r"  bash:\n(    .*\n)+", block, read_text(project / BACKEND))
    (project / BACKEND).write_text(text if block else text.replace('"*": deny', '"*": allow'))
    status, report = update(project)
    assert_updated(project)
    # The older deny went with the block, which takes a person's word.
    assert status == 1
    assert any('"sudo *": deny' in conflict["template"] for conflict in report["conflicts"])
    assert sync(project, "--resolve", "mine")[0] == 0
    assert_updated(project)


def test_a_later_catch_all_that_defeats_the_deny_is_reported(project, update):
    replace(project / BACKEND, SUDO, SUDO + '  "b*": allow\n')
    status, report = update(project)
    assert (status, report["conflicts"][0]["mine"]) == (1, '"b*": "*": allow')
    assert sync(project, "--resolve", "template")[0] == 0
    assert_updated(project)


def test_a_json_twin_that_moves_the_deny_is_reported(project, update):
    twin = (
        '"agent": {"backend": {"permission": {"*": "deny", "bash": {"git push --force*": "deny"}}}},\n  "mcp"'
    )
    replace(project / "opencode.json", '"mcp"', twin)
    for status, report in (update(project), sync(project)):
        assert (status, report["conflicts"][0]["file"]) == (1, "opencode.json")
    assert sync(project, "--resolve", "template")[0] == 0
    assert "--force" not in read_text(project / "opencode.json")
