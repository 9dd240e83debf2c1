"""A deny is judged on what OpenCode resolves, on every run, wherever the rule that defeats it is."""

import json
import shutil

import pytest

from tests.check.repos import agent, put
from tests.support.fleet import BACKEND, commit_all, house, replace, rule, run, snapshot, sync
from tests.support.projects import git
from tests.sync.oracle import verdicts

LAST_RULE = '    "git rebase *": deny\n'
DENY = house(rule("frob push*"))
DENIED, ALLOWED = ["deny", "deny"], ["allow", "allow"]
OWN = ".opencode/agents/implementer.md"


def allow(project, pattern, file=BACKEND):
    replace(project / file, LAST_RULE, f'{LAST_RULE}    "{pattern}": allow\n')


def frob(project, name="backend", call="frob push x"):
    return verdicts([project], name, "bash", call)


def test_a_broader_allow_added_later_is_pending_and_then_gives_way(project):
    sync(project, DENY)
    allow(project, "frob *")
    assert sync(project, "--check")[0] == 1
    status, report = sync(project)
    assert (status, frob(project), frob(project, call="frob ls")) == (0, DENIED, ALLOWED)
    assert "`frob push*`" in report["notes"][0]["text"]
    assert sync(project, "--check")[0] == 0


def test_an_allow_after_the_protections_keeps_them_and_their_exceptions(project):
    exception = '    "*.env.template": allow\n'
    replace(project / BACKEND, exception, exception + '    "vault/*": deny\n    "docs/*": allow\n')
    assert sync(project)[0] == 0
    expected = {
        "docs/.env": DENIED,
        "docs/.env.example": ALLOWED,
        "vault/.env.example": DENIED,
        "docs/a": ALLOWED,
    }
    assert {path: verdicts([project], "backend", "read", path) for path in expected} == expected


def test_a_flipped_deny_is_a_conflict_and_again_when_the_house_asks_for_it(project):
    replace(project / BACKEND, '"git reset *": deny', '"git reset *": allow')
    assert sync(project)[0] == 1
    assert sync(project, "--resolve", "mine")[0] == 0
    status, output = run("sync", project, "--check")
    assert status == 0
    assert "declined: backend: the template deny of bash `git reset *`" in output
    assert sync(project, house(rule("git reset *")))[0] == 1
    assert sync(project, "--resolve", "template")[1]["proof"]["declined"] == []
    assert frob(project, call="git reset --hard") == DENIED


def test_declining_one_exception_declines_no_other(project):
    sync(project, DENY)
    allow(project, "frob push --dry-run")
    sync(project, "--resolve", "mine")
    allow(project, "frob push --force")
    status, report = sync(project)
    assert (status, [c["mine"] for c in report["conflicts"]]) == (1, ['"frob push --force": allow'])
    assert {breach["example"] for breach in report["proof"]["breaches"]} == {"frob push --force"}


def test_a_declined_deny_is_committed_with_the_sync(project):
    allow(project, "git push origin docs")
    commit_all(project)
    assert sync(project, "--resolve", "mine", "--commit")[1]["commit"]
    assert git(project, "status", "-s") == ""
    assert sync(project, "--branch", "crew")[1]["proof"]["declined"][0]["pattern"] == "git push *"


ALLOW = {"permission": {"bash": {"frob *": "allow"}}}
LAYERS = {
    "an agent file": {".opencode/agents/build.md": agent(json.dumps(ALLOW))},
    "a second configuration": {"opencode.jsonc": {"agent": {"build": ALLOW}}},
    "a configuration in .opencode": {".opencode/opencode.json": {"agent": {"build": ALLOW}}},
    "a list": {
        ".opencode/agents/build.md": agent(
            'permissions: [{action: shell, resource: "frob *", effect: allow}]'
        )
    },
    "the other name": {".opencode/agents/build.md": agent('permission: {shell: {"frob *": allow}}')},
    "a whole tool": {".opencode/agents/build.md": agent("permission: {bash: allow}")},
}


@pytest.mark.parametrize("files", LAYERS.values(), ids=LAYERS)
def test_a_deny_wins_over_another_layer_or_is_a_conflict(project, files):
    put(project, files)
    if sync(project, DENY)[0]:
        assert sync(project)[1]["conflicts"][0]["file"] in files
        assert sync(project, "--resolve", "template")[0] == 0
    assert (frob(project, "build"), frob(project, "build", "frob ls")) == (DENIED, ALLOWED)
    assert sync(project, "--check")[0] == 0


@pytest.mark.parametrize("rules", ['  bash:\n    "frob *": allow  # ours\n', '  "*": allow\n'])
def test_a_house_deny_binds_the_owners_agent_and_leaves_no_trace(project, rules):
    text = agent(f"mode: subagent\npermission:\n{rules}")
    put(project, {OWN: text})
    assert sync(project, DENY)[0] == 0
    assert (frob(project, "implementer"), frob(project, "implementer", "frob ls")) == (DENIED, ALLOWED)
    assert sync(project, house())[0] == 0
    assert (project / OWN).read_text() == text


def test_a_deny_taken_out_of_the_owners_agent_is_asked_about(project):
    put(project, {OWN: agent(json.dumps(ALLOW))})
    sync(project, DENY)
    put(project, {OWN: agent(json.dumps(ALLOW))})
    assert sync(project)[1]["conflicts"][0]["file"] == OWN
    assert frob(project, "implementer") == ALLOWED


def test_adoption_binds_the_agents_that_were_there(tmp_path):
    put(tmp_path, {OWN: agent("mode: subagent"), "opencode.json": {"theme": "dark"}})
    assert run("adopt", tmp_path, DENY)[0] == 0
    assert frob(tmp_path, "implementer") == frob(tmp_path, "build") == DENIED
    assert sync(tmp_path, "--check")[0] == 0


@pytest.mark.parametrize("mode", [[], ["--branch", "crew"]])
def test_an_inner_project_is_proved_with_the_outer_ones_rules(project, mode):
    inner = shutil.copytree(project, project / "apps/inner", ignore=shutil.ignore_patterns(".git", "apps"))
    allow(project, "frob *")
    commit_all(project)
    status, output = run("sync", inner, project, DENY, *mode)
    assert status == 1
    assert f"conflict {project}/{BACKEND}" in output
    assert run("sync", inner, project, DENY, *mode, "--resolve", "template")[0] == 0
    if mode:
        git(project, "-c", "core.hooksPath=/dev/null", "checkout", "-q", "crew")
    assert verdicts([project, inner], "backend", "bash", "frob push x") == DENIED


@pytest.mark.parametrize("header", [json.dumps(ALLOW), "mode: subagent"])
def test_a_persons_own_agent_gets_the_house_denies_from_the_plugin(project, tmp_path, monkeypatch, header):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    put(tmp_path, {"config/opencode/agents/helper.md": agent(header)})
    before = snapshot(tmp_path / "config")
    status, report = sync(project, house(rule("frob push*"), rule("~/vault/*", tool="external_directory")))
    assert (status, report["proof"]["holds"], report["proof"]["declined"]) == (0, True, [])
    assert snapshot(tmp_path / "config") == before
    monkeypatch.chdir(project)
    explanation = run("explain", "helper", "bash", "frob push x")[1]
    assert explanation.startswith("deny on OpenCode 1 and 2") and ".ocrew/settings.json:" in explanation


@pytest.mark.parametrize("header", [json.dumps(ALLOW), "mode: subagent"])
def test_the_persons_own_configuration_counts_and_is_declined_in_private(
    project, tmp_path, monkeypatch, header
):
    sync(project, DENY)
    replace(project / ".ocrew/settings.json", '"frob push*"', "")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    put(tmp_path, {"config/opencode/agents/helper.md": agent(header)})
    before = snapshot(tmp_path)
    assert sync(project, "--check")[1]["conflicts"][0]["file"].endswith("config/opencode/agents/helper.md")
    assert sync(project, "--resolve", "mine")[0] == 0
    assert sync(project, "--check")[1]["proof"]["declined"][0]["agent"] == "helper"
    assert snapshot(tmp_path) == before


def test_a_configuration_that_cannot_be_read_proves_nothing(project):
    (project / "opencode.jsonc").write_text("{")
    status, report = sync(project, "--check")
    assert (status, report["proof"]["holds"], report["conflicts"][0]["subject"]) == (1, False, "unreadable")


def test_a_deny_waits_for_a_broken_file_whatever_side_is_chosen(project):
    replace(project / BACKEND, "mode:", "model: twice\nmode:")
    status, report = sync(project, DENY, "--resolve", "mine")
    assert status == 1
    assert "ocrew check finds an error" in report["notes"][0]["text"]
    replace(project / BACKEND, "model: twice\n", "")
    assert (sync(project)[0], frob(project)) == (0, DENIED)


def test_a_deny_that_0_1_0_recorded_as_declined_stays_so(project):
    stale = (project / BACKEND).read_bytes()
    sync(project, DENY)
    (project / BACKEND).write_bytes(stale)
    declined = '"declined": [["permission", "bash", "frob push*"]], '
    replace(project / ".ocrew/baseline.json", f'"{BACKEND}": {{', f'"{BACKEND}": {{{declined}')
    status, report = sync(project, "--check")
    assert (status, report["proof"]["declined"][0]["pattern"]) == (0, "frob push*")


def test_a_renamed_role_keeps_its_denies_and_those_of_the_house_for_it(project):
    renamed = ".opencode/agents/api.md"
    (project / BACKEND).rename(project / renamed)
    put(project, {"opencode.jsonc": {"agent": {"api": {"description": "Ours"}}}})
    assert sync(project, house(rule("frob push*", agents=["backend"])))[0] == 0
    allow(project, "frob *", renamed)
    allow(project, "git *", renamed)
    assert sync(project)[0] == sync(project, "--check")[0] == 0
    assert frob(project, "api") == frob(project, "api", "git push") == DENIED


def test_a_crew_agent_that_does_not_parse_is_a_conflict_with_no_update_pending(project):
    replace(project / BACKEND, "mode:", "model: twice\nmode:")
    assert sync(project, "--check")[1]["proof"]["unreadable"] == [BACKEND]
    assert sync(project, "--resolve", "template")[0] == 0
    assert frob(project, call="git push") == DENIED
