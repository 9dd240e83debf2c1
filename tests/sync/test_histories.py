"""Sync tells hand edits from the template's work, whatever happened between two runs."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from ocrew_sync.documents.formatting import shape_of
from ocrew_sync.merging.files import merge_file
from tests.support.fleet import (
    BACKEND,
    action,
    append,
    commit_all,
    header,
    house,
    replace,
    rule,
    run,
    snapshot,
    sync,
)
from tests.support.projects import git

PLUGIN = ".opencode/plugins/ocrew.js"
LAST_RULE = '    "git rebase *": deny\n'
BLOGGER, BASELINE = ".opencode/agents/blogger.md", ".ocrew/baseline.json"
NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


@pytest.mark.slow
def test_a_change_that_stock_copier_brought_is_reverted_with_the_template(project, fork):
    import copier

    sync(project, "--template", fork)
    append(project / BACKEND, "Ours.\n")
    commit_all(project)
    before = snapshot(project)
    replace(fork / "template/crew.yml", '"git reset *", ', "")
    append(fork / "template/prompts/qa.md", "For a while.\n")
    (fork / "template/project/passing.md").write_text("Soon gone.\n")
    commit_all(fork, "v1.1.0")
    copier.run_update(project, defaults=True, overwrite=True, quiet=True)
    assert action(project / BACKEND, "bash", "git reset") == "allow"
    git(fork, "revert", "--no-edit", "HEAD")
    git(fork, "tag", "v1.2.0")
    assert sync(project)[0] == 0
    assert {path for path, data in snapshot(project).items() if before.get(path) != data} == {
        ".copier-answers.yml",
        BASELINE,
    }


@pytest.mark.slow
@pytest.mark.parametrize("is_committed", [True, False])
def test_a_merge_that_mixes_two_syncs_is_a_conflict_and_ends_at_the_templates_rules(project, is_committed):
    git(project, *NO_HOOKS, "checkout", "-qb", "early")
    sync(project, house({"tool": "webfetch", "action": "allow", "agents": ["backend"]}), "--commit")
    git(project, *NO_HOOKS, "checkout", "-q", "main")
    sync(project, house(rule("frob *")), "--commit")
    git(project, *NO_HOOKS, "merge", "-q", "--no-commit", "-s", "ours", "early")
    git(project, *NO_HOOKS, "checkout", "early", "--", BACKEND)
    if is_committed:
        commit_all(project)
    status, report = sync(project)
    assert status == 1
    assert report["conflicts"][0]["template"].startswith("(withdrawn")
    assert sync(project, "--resolve", "template")[0] == 0
    assert [action(project / BACKEND, tool, "frob") for tool in ("webfetch", "bash")] == ["deny", "deny"]


def test_an_allow_that_the_owner_puts_back_is_asked_about_once(project):
    sync(project, house({"tool": "webfetch", "action": "allow", "agents": ["backend"]}), "--commit")
    sync(project, house(), "--commit")
    replace(project / BACKEND, "  glob:", "  webfetch: allow\n  glob:")
    assert [sync(project, *more)[0] for more in ([], ["--resolve", "mine"], [house(rule("x"))])] == [1, 0, 0]
    assert action(project / BACKEND, "webfetch", "x") == "allow"


WEBFETCH = {"tool": "webfetch", "action": "allow", "agents": ["backend"]}
# name: (a hand edit, the answer that agrees with it, the answer that takes that back)
AGREEMENTS = {
    "a deny": ((LAST_RULE, LAST_RULE + '    "frob *": deny\n'), house(rule("frob *")), house()),
    "a tool": (("  glob:", "  webfetch: allow\n  glob:"), house(WEBFETCH), house()),
    "a line of the prompt": (None, '-dhouse_prompts=[{"text": "Be brief."}]', "-dhouse_prompts=[]"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("edit", "agreeing", "back"), AGREEMENTS.values(), ids=AGREEMENTS)
def test_a_hand_edit_outlives_a_template_that_agreed_with_it(project, edit, agreeing, back):
    if edit:
        replace(project / BACKEND, *edit)
    else:
        append(project / BACKEND, "Be brief.\n")
    edited = header(project / BACKEND)
    for answers in ([agreeing], ["-dtest_command=make check", "-dbudget=lean"], [back], []):
        assert sync(project, *answers, "--commit")[0] == 0
    assert header(project / BACKEND) == edited
    assert edit or "Be brief." in (project / BACKEND).read_text()
    assert "frob" not in (project / ".opencode/agents/qa.md").read_text()


def test_a_hand_edit_outlives_a_rule_that_was_typed_into_the_answers(project):
    replace(project / BACKEND, LAST_RULE, LAST_RULE + '    "frob *": deny\n')
    typed = ("house_rules: []", f"house_rules: [{json.dumps(rule('frob *'))}]")
    for old, new in (typed, reversed(typed)):
        replace(project / ".copier-answers.yml", old, new)
        assert sync(project)[0] == 0
    qa = project / ".opencode/agents/qa.md"
    assert [action(path, "bash", "frob") for path in (project / BACKEND, qa)] == ["deny", "allow"]


def test_an_update_that_another_tool_brought_is_no_hand_edit(project):
    replace(project / BACKEND, "  glob:", "  websearch: allow\n  glob:")
    baseline = (project / BASELINE).read_bytes()
    sync(project, house(WEBFETCH))
    (project / BASELINE).write_bytes(baseline)
    assert sync(project)[0] == sync(project, house())[0] == 0
    assert [action(project / BACKEND, tool, "x") for tool in ("webfetch", "websearch")] == ["deny", "allow"]


def test_a_deleted_allow_stays_deleted_when_the_template_drops_it_and_brings_it_back(project):
    sync(project, house(WEBFETCH))
    replace(project / BACKEND, "  webfetch: allow\n", "")
    assert sync(project, house())[0] == sync(project, house(WEBFETCH))[0] == 0
    assert action(project / BACKEND, "webfetch", "x") == "deny"


def test_a_hand_edit_taken_back_during_the_agreement_does_not_return(project):
    replace(project / BACKEND, "  glob:", "  webfetch: allow\n  glob:")
    sync(project, house(WEBFETCH))
    replace(project / BACKEND, "  webfetch: allow\n", "")
    assert sync(project, house(WEBFETCH, rule("frob *")))[0] == 0
    assert action(project / BACKEND, "webfetch", "x") == "deny"


@pytest.mark.parametrize("is_deleted", [True, False])
def test_a_new_role_inherits_nothing_from_one_that_goes(project, fork, is_deleted):
    replace(project / BLOGGER, "  glob:", "  webfetch: allow\n  glob:")
    if is_deleted:
        (project / BLOGGER).unlink()
    crew = fork / "template/crew.yml"
    crew.write_text(crew.read_text().replace("blogger", "dba"))
    (fork / "template/prompts/blogger.md").rename(fork / "template/prompts/dba.md")
    report = sync(project, "--template", fork)[1]
    assert action(project / ".opencode/agents/dba.md", "webfetch", "x") == "deny"
    assert [conflict["file"] for conflict in report["conflicts"]] == ([] if is_deleted else [BLOGGER])


@pytest.mark.parametrize("side", ["mine", "template"])
def test_a_lookalike_of_a_deleted_agent_is_asked_about(project, side):
    translator = (project / BLOGGER).rename(project / ".opencode/agents/translator.md")
    replace(translator, "Writes blog posts", "Translates posts")
    before = translator.read_bytes()
    prompt = '-dhouse_prompts=[{"text": "Be brief."}]'
    assert sync(project, prompt)[1]["conflicts"][0]["subject"] == "renamed?"
    assert translator.read_bytes() == before
    assert sync(project, "--resolve", side)[0] == sync(project, "--check")[0] == 0
    assert ("Be brief." in translator.read_text()) == (side == "template")


def test_of_a_copy_and_a_rename_the_owner_says_which_is_which(project):
    agents = project / ".opencode/agents"
    shutil.copy(project / BACKEND, agents / "api.md")
    (project / BACKEND).rename(agents / "server.md")
    assert len(sync(project, '-dhouse_prompts=[{"text": "Be brief."}]')[1]["conflicts"]) == 2
    assert sync(project, "--resolve", "template")[0] == 1
    assert sync(project, "--resolve", "template", "--file", "server.md")[0] == 0
    assert ["Be brief." in (agents / name).read_text() for name in ("api.md", "server.md")] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("case", ["same place", "another place", "diverged"])
def test_a_clone_of_the_fork_that_lacks_the_recorded_commit_is_refused(project, fork, tmp_path, case):
    clone = shutil.copytree(fork, tmp_path / "clone")
    append(fork / "template/prompts/backend.md", "Second.\n")
    commit_all(fork)
    sync(project, "--template", fork)
    if case == "diverged":
        git(fork, "checkout", "-q", "v1.0.0")
        append(fork / "template/prompts/qa.md", "Other.\n")
        commit_all(fork)
    elif case == "same place":
        shutil.rmtree(fork)
        clone.rename(fork)
    options = ["--template", clone] if case == "another place" else []
    assert "--allow-downgrade" in sync(project, *options)[1]["error"]
    assert sync(project, *options, "--allow-downgrade")[0] == 0


def reformat(project):
    """Stands in for Prettier, Biome and Black, with the changes that they make to these files."""
    for path in project.glob(".opencode/agents/*.md"):
        _, data, body = path.read_text().split("---\n", 2)
        data = (
            re.sub(r'"([^"\'\n]*)"', r"'\1'", data).replace("\n    ", "\n        ").replace("\n  ", "\n    ")
        )
        path.write_text(f"---\n{data}---\n\n" + body.replace("\n- ", "\n* ").replace(". ", ".\n"))
    for path in (project / "opencode.json", project / BASELINE):
        path.write_text(json.dumps(json.loads(path.read_text()), indent="\t"))
    for path in project.glob(".opencode/plugins/*.js"):
        path.write_text(path.read_text().replace(";\n", "\n").replace("\n  ", "\n\t"))
    launchers = project.glob(".ocrew/*/__main__.py")
    subprocess.run(
        ["ruff", "format", "-q", "--isolated", "--no-cache", "--line-length=40", *launchers], check=True
    )


def test_a_formatter_leaves_sync_quiet_and_updates_still_arrive(project, fork):
    sync(project, "--template", fork)
    reformat(project)
    status, report = sync(project, "--check")
    assert (status, report["notes"]) == (0, [])
    replace(fork / "template/prompts/backend.md", ". ", ", as agreed. ")
    append(next(fork.glob("template/project/.ocrew/guard/__main__.py*")), "NEWER = True\n")
    status, report = sync(project, house(rule("frob *")))
    assert (status, report["conflicts"], report["notes"]) == (0, [], [])
    assert "as agreed" in (project / BACKEND).read_text()
    assert "NEWER" in (project / ".ocrew/guard/__main__.py").read_text()


def test_an_edit_among_a_formatters_changes_is_still_noticed(project):
    reformat(project)
    append(project / ".ocrew/guard/__main__.py", "OURS = True\n")
    assert "is kept as" in run("sync", project)[1]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (PLUGIN, '=== "deny"', '=== "de ny"'),
        (PLUGIN, '=== "deny"', "=== deny"),
        (PLUGIN, "agents.list()", "agents.list"),
        (PLUGIN, "return joined", "return\njoined"),
        (PLUGIN, '=== "deny")\n', '=== "deny");\n'),
        (".ocrew/guard/__main__.py", '"source.txt"', '"source .txt"'),
    ],
)
def test_a_change_to_the_code_never_passes_as_formatting(project, file, old, new):
    delivered = (project / file).read_bytes()
    replace(project / file, old, new)
    assert "is kept as" in run("sync", project)[1]
    assert (project / file).read_bytes() == delivered


def test_moving_a_statement_to_the_other_branch_changes_the_shape():
    code = b"if a:\n    b()\n    c()\nelse:\n    d()\n"
    moved = b"if a:\n    b()\nelse:\n    c()\n    d()\n"
    assert shape_of("x.py", code) != shape_of("x.py", moved)


def test_a_reindented_yaml_file_takes_an_update_with_its_meaning_intact():
    base, theirs = "jobs:\n  test:\n    a: 1\n", "jobs:\n  test:\n    a: 1\n    b: 2\n"
    merged = merge_file("ci.yml", base, base.replace("  ", "    "), theirs)
    assert (yaml.safe_load(merged.text), merged.conflicts) == (yaml.safe_load(theirs), ())
