import json
import re
import shutil

import pytest

from tests.support.fleet import BACKEND, action, append, commit_all, house, replace, rule, run, snapshot, sync
from tests.support.projects import git

WRITER = ".opencode/agents/writer.md"
LAST_RULE = '    "git rebase *": deny\n'


def test_a_house_rule_rolls_out_and_is_withdrawn(project, tmp_path):
    replace(project / BACKEND, LAST_RULE, LAST_RULE + '    "np*": allow  # ours\n')
    assert sync(project)[0] == 0
    before = snapshot(project)
    data = tmp_path / "house.yml"
    data.write_text(
        'house_rules:\n  - {agents: [backend], tool: bash, pattern: "npm owner*", action: deny}\n'
    )

    status, output = run("sync", project, "--data-file", data, "--diff")
    assert status == 0
    assert "backend: `npm owner*` allow → deny" in output
    assert '+    "npm owner*": deny' in output
    assert sync(project, "--data-file", data, "--check")[0] == 1
    assert snapshot(project) == before

    assert sync(project, "--data-file", data)[0] == 0
    assert action(project / BACKEND, "bash", "npm owner add x") == "deny"
    assert sync(project, "--check")[0] == 0

    data.write_text("house_rules: []\n")
    preview = run("sync", project, "--data-file", data, "--dry-run")[1]
    assert "`npm owner*` deny → allow (bash, WIDENS, rule withdrawn)" in preview
    sync(project, "--data-file", data)
    assert snapshot(project)[BACKEND] == before[BACKEND]


def test_a_house_deny_reaches_a_tool_that_the_owner_granted_by_hand(project):
    replace(project / WRITER, "  read:\n", '  bash:\n    "npm *": allow\n  read:\n')
    for rules in ([rule("npm owner*")], [rule("npm owner*"), rule("npm token*")]):
        assert sync(project, house(*rules))[0] == 0
        assert action(project / WRITER, "bash", rules[-1]["pattern"][:-1]) == "deny"
        assert action(project / WRITER, "bash", "npm test") == "allow"


def test_a_new_allow_never_lifts_the_owners_deny(project):
    replace(project / BACKEND, "    # CI publishes", '    "docker *": deny\n    # CI publishes')
    status, report = sync(project, house(rule("docker ps *", "allow", agents=["backend"])))
    assert status == 0
    assert action(project / BACKEND, "bash", "docker ps") == "deny"
    assert "outranks" in report["notes"][0]["text"]


def test_answers_edited_by_hand_apply_and_keep_their_comments(project):
    replace(project / ".copier-answers.yml", "stack: node", "stack: [node, go]  # since the rewrite")
    assert sync(project, "-d", "budget=lean")[0] == 0
    assert action(project / BACKEND, "bash", "go vet") == "allow"
    answers = (project / ".copier-answers.yml").read_text()
    assert "stack: [node, go]  # since the rewrite" in answers
    assert "budget: lean" in answers


def test_additions_removals_and_moves_all_carry(project, fork):
    files = fork / "template/project"
    (files / "old.md").write_text("one\ntwo\nthree\nfour\n")
    (files / "gone.md").write_text("bye\n")
    sync(project, "--template", fork)
    append(project / "old.md", "ours\n")
    replace(project / BACKEND, '    "sudo *": deny\n', '    "sudo *": deny\n    "du *": deny\n')

    (files / "old.md").rename(files / "moved.md")
    (files / "gone.md").unlink()
    (files / "added.md").write_text("hello\n")
    replace(fork / "template/crew.yml", '"helm upgrade *", ', "")
    replace(fork / "template/crew.yml", "not_publish, not_deploy", "not_deploy, not_publish")
    replace(fork / "template/crew.yml", "note: A person or CI deploys", "note: Not deployed from here")
    assert sync(project)[0] == 0

    assert (project / "moved.md").read_text().endswith("four\nours\n")
    assert {"old.md", "gone.md", "added.md"} & snapshot(project).keys() == {"added.md"}
    backend, frontend = (
        (project / f".opencode/agents/{name}.md").read_text().split("\n---")[0].partition("permission:")[2]
        for name in ("backend", "frontend")
    )
    assert backend.replace('    "du *": deny\n', "") == frontend != backend


def test_an_owners_deny_outlives_the_allow_that_it_replaced(project, fork):
    devops = project / ".opencode/agents/devops.md"
    replace(devops, '"*Dockerfile*": allow', '"*Dockerfile*": deny')
    replace(fork / "template/crew.yml", '"*Dockerfile*"', '"*Dockerfile"')
    assert sync(project, "--template", fork)[0] == 0
    assert action(devops, "edit", "Dockerfile") == "deny"


def test_a_withdrawn_file_with_hand_edits_is_a_conflict(project, fork):
    append(project / ".ocrew/README.md", "ours\n")
    (fork / "template/project/.ocrew/README.md.jinja").unlink()
    assert sync(project, "--template", fork)[0] == 1
    assert sync(project, "--resolve", "mine")[0] == 0
    assert (project / ".ocrew/README.md").read_text().endswith("ours\n")


def test_a_new_file_never_replaces_the_owners(project, fork):
    (project / "NOTES.md").write_text("mine\n")
    (fork / "template/project/NOTES.md").write_text("theirs\n")
    assert sync(project, "--template", fork)[1]["conflicts"][0]["subject"] == "name clash"
    assert sync(project, "--resolve", "mine")[0] == 0
    append(fork / "template/project/NOTES.md", "more\n")
    assert sync(project)[0] == 0
    assert (project / "NOTES.md").read_text() == "mine\n"


def test_managed_files_are_restored_and_seeded_ones_left(project):
    guard = project / ".ocrew/guard/__main__.py"
    original = guard.read_bytes()
    guard.write_text("# mine\n")
    (project / "README.md").unlink()
    status, report = sync(project, "-d", "project_name=Other")
    assert (status, guard.read_bytes()) == (0, original)
    assert (project / report["notes"][0]["text"].split()[-1]).read_text() == "# mine\n"
    assert not (project / "README.md").exists()


def test_a_git_template_follows_its_newest_tag_unless_pinned(project, fork):
    append(fork / "template/prompts/backend.md", "Second.\n")
    commit_all(fork, "v1.10.0")
    append(fork / "template/prompts/backend.md", "Unreleased.\n")
    commit_all(fork)
    sync(project, "--template", fork.as_uri(), "--ref", "v1.0.0")
    assert sync(project)[1]["status"] == "current"
    sync(project, "--template", fork.as_uri())
    assert "Second." in (project / BACKEND).read_text()
    assert "Unreleased." not in (project / BACKEND).read_text()


def test_an_older_ocrew_does_not_roll_rules_back(project):
    replace(project / ".copier-answers.yml", "_commit: v", "_commit: v9")
    before = snapshot(project)
    status, report = sync(project, house(rule("x")))
    assert (status, snapshot(project)) == (1, before)
    assert "--allow-downgrade" in report["error"]
    assert sync(project, house(rule("x")), "--allow-downgrade")[0] == 0


def test_a_fork_checked_out_at_an_older_commit_is_refused(project, fork):
    append(fork / "template/prompts/backend.md", "Second.\n")
    commit_all(fork, "v2.0.0")
    sync(project, "--template", fork)
    git(fork, "checkout", "-q", "v1.0.0")
    assert "newer" in sync(project)[1]["error"]


def test_a_fork_that_renders_a_broken_agent_changes_nothing(project, fork):
    replace(next((fork / "template/project/.opencode/agents").iterdir()), "mode:", "model: x\nmode:")
    before = snapshot(project)
    assert "appears twice" in sync(project, "--template", fork)[1]["error"]
    git(fork, "checkout", ".")
    replace(fork / "template/crew.yml", "action: deny", "action: Deny")
    assert "Deny is not allow" in sync(project, "--template", fork)[1]["error"]
    assert snapshot(project) == before


@pytest.mark.slow
@pytest.mark.parametrize("recorded_commit", [True, False])
def test_a_project_made_by_stock_copier_syncs(tmp_path, fork, recorded_commit):
    import copier

    project = tmp_path / "stock"
    copier.run_copy(str(fork), project, defaults=True, quiet=True)
    if not recorded_commit:
        replace(project / ".copier-answers.yml", "_commit: v1.0.0\n", "")
    replace(project / BACKEND, LAST_RULE, LAST_RULE + '    "pip*": allow\n')
    replace(fork / "template/stacks.yml", '"uv publish *"', '"uv publish *", "pip config *"')
    commit_all(fork, "v2.0.0")
    assert sync(project)[0] == 0
    assert action(project / BACKEND, "bash", "pip config set x") == "deny"
    assert action(project / BACKEND, "bash", "pipx run x") == "allow"


def test_the_last_sync_can_be_undone_around_later_edits(project):
    before = snapshot(project)
    sync(project, house(rule("npm owner*")))
    append(project / BACKEND, "Ours.\n")
    assert sync(project, "--undo")[1]["status"] == "undone"
    assert snapshot(project) == {**before, BACKEND: before[BACKEND] + b"Ours.\n"}
    assert sync(project, "--undo")[1]["status"] == "skipped"


def test_a_baseline_of_format_1_opens(project):
    stored = {"format": 1, "ref": None, "files": {"AGENTS.md": {"lines": ["# Old", ""]}, "README.md": {}}}
    baseline = json.loads((project / ".ocrew/baseline.json").read_text())
    (project / ".ocrew/baseline.json").write_text(
        json.dumps(stored | {"files": baseline["files"] | stored["files"]})
    )
    (project / "AGENTS.md").write_text("# Old\n")
    assert sync(project)[0] == 0
    assert (project / "AGENTS.md").read_text().startswith("# shop\n")


def test_a_new_question_goes_after_a_broader_allow(project):
    replace(project / BACKEND, LAST_RULE, LAST_RULE + '    "docker *": allow\n')
    assert sync(project, house(rule("docker push*", "ask", agents=["backend"])))[0] == 0
    assert action(project / BACKEND, "bash", "docker push x") == "ask"


@pytest.mark.parametrize(("own", "denied", "status"), [("hub_drop", "hub_*", 1), ("hub_*", "hub_drop", 0)])
def test_denies_of_tools_by_wildcard_win_or_are_reported(project, own, denied, status):
    replace(project / BACKEND, LAST_RULE, LAST_RULE + f'  "{own}": allow\n')
    assert sync(project, house({"tool": denied, "action": "deny"}))[0] == status
    assert sync(project, "--resolve", "template")[0] == 0
    assert action(project / BACKEND, "hub_drop", "*") == "deny"


def test_a_widening_shows_without_being_asked_for(project):
    assert "→" not in run("sync", project, house(rule("npm owner*")))[1]
    output = run("sync", project, house(rule("npm token*")))[1]
    assert re.search(r"backend.*:\n +`npm owner\*` deny → allow \(bash, WIDENS", output)


@pytest.mark.parametrize("side", ["mine", "template"])
def test_a_file_that_lacks_a_house_deny_is_a_conflict(project, side):
    stale = (project / BACKEND).read_bytes()
    sync(project, house(rule("npm owner*")))
    (project / BACKEND).write_bytes(stale)
    assert sync(project)[1]["conflicts"][0]["template"] == '"npm owner*": deny'
    assert sync(project, "--resolve", side)[0] == sync(project, "--check")[0] == 0
    assert action(project / BACKEND, "bash", "npm owner") == ("allow" if side == "mine" else "deny")


def test_a_clone_without_the_ignored_folder_gets_its_agents(project):
    before = snapshot(project)
    shutil.rmtree(project / ".opencode")
    assert sync(project)[0] == 0
    assert snapshot(project) == before


def test_answers_edited_before_the_first_sync_of_a_stock_project_apply(project):
    (project / ".ocrew/baseline.json").unlink()
    replace(
        project / ".copier-answers.yml", "house_rules: []", f"house_rules: [{json.dumps(rule('npm owner*'))}]"
    )
    replace(project / ".copier-answers.yml", "budget: standard", "budget: lean")
    assert sync(project)[0] == 0
    assert action(project / BACKEND, "bash", "npm owner") == "deny"
    assert '"budget": "lean"' in (project / ".ocrew/settings.json").read_text()


@pytest.mark.parametrize(
    ("old", "new", "arrives"),
    [("budget: standard", "budget: lean", '"budget": "lean"'), ("[python]", "[go]", '"stack": ["go"')],
)
def test_an_edited_answer_is_asked_about_without_git_or_a_baseline(project, fork, old, new, arrives):
    assert sync(project, "--template", fork, "-d", "stack=[python]")[0] == 0
    (project / ".ocrew/baseline.json").unlink()
    shutil.rmtree(project / ".git")
    replace(project / ".copier-answers.yml", old, new)
    assert sync(project)[1]["status"] == "conflict"
    assert sync(project, "--resolve", "template")[0] == 0
    assert arrives in (project / ".ocrew/settings.json").read_text()


@pytest.mark.parametrize(
    ("answer", "entries", "file"),
    [
        ("house_prompts", [{"text": "Count in cents."}], BACKEND),
        ("house_files", [{"path": "docs/money.md", "text": "Count in cents."}], "docs/money.md"),
    ],
)
def test_an_entry_typed_in_without_git_or_a_baseline_is_not_lost(project, answer, entries, file):
    (project / ".ocrew/baseline.json").unlink()
    shutil.rmtree(project / ".git")
    replace(project / ".copier-answers.yml", f"{answer}: []", f"{answer}: {json.dumps(entries)}")
    assert sync(project, "--resolve", "template")[0] == 0
    assert "Count in cents." in (project / file).read_text()

    # Now the files fit the answers, so a hand edit is no conflict.
    (project / ".ocrew/baseline.json").unlink()
    replace(project / BACKEND, "mode: subagent", "mode: all")
    status, report = sync(project)
    assert (status, report["notes"]) == (0, [])
