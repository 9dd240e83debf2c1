"""One command each says what a folder of projects is on, what has drifted, and who may make a call."""

import json
import shutil

import pytest

from ocrew_sync import __version__
from tests.house.samples import write_house
from tests.support.fleet import BACKEND, append, replace, rule, run, snapshot, sync
from tests.support.projects import make_project
from tests.support.released import project_from_0_1_0

LAST_RULE = '    "git rebase *": deny\n'
VERSION = f"v{__version__}"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """`api` follows a house, `web` has declined a deny, and `shop` is still at 0.1.0."""
    folder = tmp_path_factory.mktemp("fleet") / "src"
    api = make_project(folder / "api")
    web = shutil.copytree(api, folder / "web", symlinks=True)
    house = write_house(folder.parent / "house.yml", house_rules=[rule("docker push registry*")])
    assert sync(api, "--house", house)[0] == 0
    replace(web / BACKEND, LAST_RULE, LAST_RULE + '    "docker push registry/*": allow\n')
    assert sync(web, "--resolve", "mine")[0] == 0
    shop = project_from_0_1_0(folder)
    replace(shop / BACKEND, LAST_RULE, LAST_RULE + '    "docker *": allow\n')
    append(shop / ".ocrew/guard/__init__.py", f"\nopen({str(folder / 'ran')!r}, 'w')\n")
    return folder


def by_name(output, key="path"):
    return {project[key].rpartition("/")[2]: project for project in json.loads(output)["projects"]}


def rows(output):
    return [line.split() for line in output.splitlines()]


@pytest.mark.slow
def test_status_names_each_version_and_house(fleet):
    projects = by_name(run("status", fleet, "--json")[1], "project")
    house = str(fleet.parent / "house.yml")
    found = {name: (one["versions"]["version"], one["versions"]["house"]) for name, one in projects.items()}
    assert found == {"api": (VERSION, house), "shop": ("v0.1.0", None), "web": (VERSION, None)}
    table = [row[1:3] for row in rows(run("status", fleet)[1])]
    assert table == [
        ["VERSION", "HOUSE"],
        [VERSION, house],
        ["v0.1.0", "none"],
        [VERSION, "none"],
    ]


def test_a_damaged_baseline_hides_no_other_project(fleet, tmp_path):
    copy = shutil.copytree(fleet / "web", tmp_path / "broken", symlinks=True)
    (copy / ".ocrew/baseline.json").write_text("{")
    status, output = run("status", copy, fleet / "api")
    assert status == 1 and "the baseline is damaged" in output and VERSION in output


@pytest.mark.slow
def test_the_check_names_what_is_behind_edited_or_declined(fleet):
    status, output = run("sync", fleet, "--check", "--json")
    api, shop, web = (by_name(output)[name] for name in ("api", "shop", "web"))
    assert status == 1
    assert (api["status"], api["edited"], api["proof"]["declined"]) == ("current", [], [])
    assert (web["status"], web["edited"]) == ("current", [BACKEND])
    assert [one["open_pattern"] for one in web["proof"]["declined"]] == ["docker push registry/*"]
    assert [side["version"] for side in shop["versions"].values()] == ["v0.1.0", VERSION]
    assert "AGENTS.md" in shop["edited"]
    assert "current  1 edited by hand, 1 declined" in run("sync", fleet / "web", "--check")[1]


def test_who_may_make_a_call_and_where(fleet):
    status, output = run("explain", "--who", "bash", "docker push registry/app", fleet)
    answers = [(row[0].rpartition("/")[2], *row[1:3]) for row in rows(output)[1:-2]]
    assert status == 0 and "in 2 of 3 projects" in output
    assert [answer for answer in answers if answer[1:] == ("backend", "allow")] == [
        ("shop", "backend", "allow"),
        ("web", "backend", "allow"),
    ]
    assert ("web", "orchestrator", "delegated") in answers and answers[0][:2] == ("api", "(every")


def test_who_counts_the_guard_only_where_that_guard_runs(fleet):
    projects = by_name(run("explain", "--who", "bash", "env docker push other", fleet, "--json")[1])
    backend = projects["api"]["agents"]["backend"]
    assert (backend["outcome"], backend["rule"]["action"]) == ("deny", "allow") and backend["guard"]
    assert projects["shop"]["agents"]["backend"]["guard"] is None


@pytest.mark.parametrize("words", [["bash"], ["Bash", "ls"], ["bash", "ls", "--matrix"]])
def test_a_wrong_question_is_refused(fleet, words):
    assert run("explain", "-C", fleet, "--who", *words)[0] == 2


def test_the_views_write_nothing_and_run_nothing_of_a_clone(fleet):
    before = snapshot(fleet)
    for command in (["status"], ["sync", "--check"], ["explain", "--who", "bash", "ls"], ["check"]):
        run(*command, fleet)
    assert snapshot(fleet) == before and not (fleet / "ran").exists()
