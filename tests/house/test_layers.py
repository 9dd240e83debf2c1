"""A house file adds and withdraws its own entries, and never a project's."""

import json
import shutil

import pytest

from tests.house.samples import DBA, answers_of, typed, write_house
from tests.support.fleet import BACKEND, action, commit_all, replace, rule, run, snapshot, sync
from tests.support.projects import git

OWN = {
    "house_rules": [rule("terraform *")],
    "house_prompts": [{"text": "Money is in cents."}],
    "models": {"review": ["own/careful"]},
    "roles": [{"name": "blogger", "remove": True}],
    "mcp": [{"name": "own", "command": ["own"], "agents": ["qa"]}],
    "house_files": [{"path": "docs/own.md", "text": "Own\n"}],
    "settings": {"protected": ["own/*"], "test_timeout": 5},
}
THEIRS = {
    "house_rules": [rule("kubectl *")],
    "house_prompts": [{"text": "Dates are in UTC."}],
    "models": {"fast": ["house/quick"]},
    "roles": [DBA],
    "mcp": [{"name": "docs", "command": ["docs"], "agents": ["dba"]}],
    "house_files": [{"path": "docs/house.md", "text": "House\n"}],
    "settings": {"protected": ["house/*"], "sandbox": {"mode": "required"}},
}


@pytest.fixture
def roll_out(project, tmp_path):
    def roll_out(*flags, **answers):
        return sync(project, "--data-file", write_house(tmp_path / "house.yml", **answers), *flags)

    return roll_out


def forget_origins(project):
    """The baseline as ocrew 0.1.0 wrote it."""
    path = project / ".ocrew/baseline.json"
    baseline = json.loads(path.read_text())
    del baseline["house"]
    path.write_text(json.dumps(baseline))


def without_baseline(project):
    return {path: data for path, data in snapshot(project).items() if path != ".ocrew/baseline.json"}


@pytest.mark.slow
def test_a_house_comes_and_goes_and_the_projects_own_entries_stay(project, roll_out):
    assert sync(project, *typed(**OWN))[0] == 0
    before = without_baseline(project)

    assert roll_out(**THEIRS)[0] == 0
    answers = answers_of(project)
    for name in ("house_rules", "house_prompts", "roles", "mcp", "house_files"):
        assert answers[name] == THEIRS[name] + OWN[name]
    assert answers["models"] == THEIRS["models"] | OWN["models"]
    assert json.loads((project / ".ocrew/settings.json").read_text())["protected"][-2:] == [
        "house/*",
        "own/*",
    ]
    assert roll_out(**THEIRS)[1]["status"] == sync(project)[1]["status"] == "current"

    assert roll_out(**dict.fromkeys(THEIRS))[0] == 0
    assert {name: answers_of(project)[name] for name in OWN} == OWN
    after = without_baseline(project)
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    assert all(path.startswith((".copier-answers.yml", ".ocrew/allows/")) for path in changed)


def test_an_entry_typed_into_the_answers_stays_and_d_leaves_the_houses_alone(project, roll_out):
    roll_out(house_rules=[rule("kubectl *")])
    replace(
        project / ".copier-answers.yml",
        "house_rules:\n",
        "house_rules:\n  - {tool: bash, pattern: helm *, action: deny}\n",
    )
    roll_out(house_rules=[rule("ssh *")])
    assert answers_of(project)["house_rules"] == [rule("ssh *"), rule("helm *")]
    sync(project, *typed(house_rules=[]))
    assert answers_of(project)["house_rules"] == [rule("ssh *")]


def test_an_own_entry_outlives_the_houses_copy_of_it(project, roll_out):
    sync(project, *typed(house_rules=[rule("helm *")]))
    roll_out(house_rules=[rule("helm *")])
    assert answers_of(project)["house_rules"] == [rule("helm *")]
    sync(project)
    roll_out(house_rules=[])
    assert action(project / BACKEND, "bash", "helm up") == "deny"


def test_neither_layers_allow_lifts_the_others_deny(project, roll_out):
    own = [rule("oc delete *"), rule("aws *"), rule("aws s3 ls *", "allow"), rule("helm *", "allow")]
    house = [
        rule("helm rm *"),
        rule("oc *", "allow"),
        rule("aws *", "allow"),
        rule("az *"),
        rule("az ls", "allow"),
    ]
    sync(project, *typed(house_rules=own))
    assert roll_out(house_rules=house)[0] == 0
    calls = ["oc delete x", "helm rm x", "aws iam x", "az rm", "oc get", "helm ls", "aws s3 ls", "az ls"]
    assert [action(project / BACKEND, "bash", call) for call in calls] == ["deny"] * 4 + ["allow"] * 4
    assert sync(project)[1]["status"] == roll_out(house_rules=house)[1]["status"] == "current"


def test_the_projects_own_choice_outranks_the_houses_but_a_default_does_not(project, roll_out):
    sync(project, *typed(models={"fast": ["own/quick"]}), "-dbudget=standard")
    replace(project / ".copier-answers.yml", "fallback_model: auto", "fallback_model: openai/typed")
    house = {"budget": "lean", "fallback_model": "openai/house", "models": {"fast": ["house/quick"]}}
    status, report = roll_out(**house, test_command="make check")
    answers = answers_of(project)
    assert (status, answers["test_command"]) == (0, "make check")
    assert [answers[name] for name in house] == ["standard", "openai/typed", {"fast": ["own/quick"]}]
    assert json.dumps(report["notes"]).count("keeps its own") == 3

    replace(project / ".copier-answers.yml", "budget: standard\n", "")
    roll_out(budget="lean", test_command="make all")
    assert [answers_of(project)[name] for name in ("budget", "test_command")] == ["lean", "make all"]


@pytest.mark.slow
@pytest.mark.parametrize(("side", "kept"), [("mine", [rule("helm *")]), ("template", [])])
def test_an_entry_of_unknown_origin_is_kept_until_a_person_says(project, roll_out, side, kept):
    sync(project, *typed(house_rules=[rule("kubectl *"), rule("helm *")], models={"fast": ["old/quick"]}))
    forget_origins(project)
    assert sync(project)[0] == 0
    house = {"house_rules": [rule("kubectl *"), rule("ssh *")], "budget": "lean"}
    for _ in range(2):
        status, report = roll_out(**house)
        [conflict] = report["conflicts"]
        line = (project / conflict["file"]).read_text().splitlines()[conflict["line"] - 1]
        assert (status, "helm" in conflict["mine"]) == (1, True)
        assert [action(project / BACKEND, "bash", call) for call in ("helm x", "ssh x")] == ["deny", "deny"]
    assert "helm" in line

    assert roll_out("--resolve", side, **house)[0] == 0
    assert roll_out(house_rules=[])[0] == 0
    assert (answers_of(project)["house_rules"], answers_of(project)["models"]) == (
        kept,
        {"fast": ["old/quick"]},
    )


def test_a_fault_is_reported_in_the_layer_that_has_it(project, roll_out, tmp_path):
    other = shutil.copytree(project, tmp_path / "fleet/other", symlinks=True)
    sync(project, *typed(house_rules=[rule("helm *", agents=["qa"])]))
    file = write_house(tmp_path / "house.yml", house_rules=[rule("a *"), rule("b *", "never")])
    assert f"{file}:5: house_rules: entry 2: action" in run("sync", project, "--data-file", file)[1]

    replace(project / ".copier-answers.yml", "[qa]", "[qua]")
    output = run("sync", project.parent, "--data-file", write_house(file, house_rules=[rule("ssh *")]))[1]
    assert "house_rules: entry 1: unknown agent qua" in output and ".copier-answers.yml:" in output
    assert action(other / BACKEND, "bash", "ssh x") == "deny"


def test_a_commit_carries_the_origins_with_the_answers(project, roll_out):
    assert roll_out("--commit", house_rules=[rule("ssh *")])[0] == 0
    assert git(project, "status", "--porcelain") == ""
    roll_out(house_rules=[])
    commit_all(project)
    assert answers_of(project)["house_rules"] == []


@pytest.mark.parametrize("behind", [".copier-answers.yml", ".ocrew/baseline.json"])
def test_an_allow_that_a_merge_mixed_up_does_not_outlive_the_houses_in_silence(project, roll_out, behind):
    allow = [rule("*", "allow", "webfetch", agents=["backend"])]
    older, newer = (allow, []) if behind == ".copier-answers.yml" else ([], allow)
    roll_out(house_rules=older)
    other_side = (project / behind).read_bytes()
    roll_out(house_rules=newer)
    (project / behind).write_bytes(other_side)
    roll_out(house_rules=newer)
    assert "webfetch" in roll_out(house_rules=[])[1]["conflicts"][0]["mine"]
    assert roll_out("--resolve", "template", house_rules=[])[0] == 0
    assert action(project / BACKEND, "webfetch", "*") == "deny"
