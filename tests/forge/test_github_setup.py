"""Where GitHub's set-up differs from Forgejo's: plans, policies, rulesets, scopes and gh."""

import json
import os

import pytest

from ocrew.forge.backends import github_api
from tests.forge.clones import Clone, ocrew, only_on
from tests.support.github.contract import CLOUD, Breach, contract
from tests.support.projects import git

pytestmark = pytest.mark.slow

GH = """#!/bin/sh
echo "$*" >> "$0.calls"
echo "${{GH_TOKEN:-{token}}}"
"""


def set_up(root, *options):
    done = ocrew("forge", "--json", *options, cwd=root)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    return {step["subject"]: step["state"] for step in report["steps"]}, " ".join(report["notices"])


@only_on("github")
def test_without_protection_in_the_plan_set_up_goes_on_and_says_so(project, host):
    name = f"{host.organisation(is_paying=False)}/shop"
    states, notices = set_up(project, "--repo", name)
    assert states.pop("protection") == "missing" and set(states.values()) == {"done"}
    assert "can push to the default branch" in notices
    assert set_up(project)[0]["protection"] == "missing"
    host.repo(name).private = False
    states, _ = set_up(project)
    assert (states["actions policy"], states["protection"]) == ("done", "done")
    assert set(set_up(project)[0].values()) == {"ok"}


@only_on("github")
def test_a_check_whose_event_stays_blocked_is_not_required(project, host, proxy):
    name = f"{host.organisation()}/shop"
    proxy.fault = lambda method, path, _: method == "POST" and path.endswith("/policies") and (403, {}, b"")
    states, notices = set_up(project, "--repo", name, "--public")
    assert states["actions policy"] == "missing" and "no policy allows pull_request_target" in notices
    assert host.required_checks(name) == ["test"]


@only_on("github", "enterprise")
def test_the_owner_s_rules_stay(clone, host):
    repo = host.repo(clone.name)
    repo.runners.append("ubuntu-latest")
    host.protect(clone.name, "main")
    (theirs,) = json.loads(json.dumps(list(repo.rulesets.values())))
    set_up(clone.root, "--approvals", "2")
    own = list(repo.rulesets.values())[1]
    own["enforcement"] = "disabled"
    own["rules"][-1]["parameters"]["required_status_checks"].append({"context": "theirs"})
    own["rules"].append({"type": "required_signatures"})
    stricter = json.loads(json.dumps(own)) | {"enforcement": "active"}
    assert set_up(clone.root)[0]["protection"] == "done"
    assert list(repo.rulesets.values()) == [theirs, stricter]


@only_on("github")
def test_actions_that_may_not_run_are_not_required(clone, host):
    host.repo(clone.name).actions["sha_pinning_required"] = True
    assert "do not allow actions/checkout" in set_up(clone.root)[1]
    assert host.required_checks(clone.name) == []


@only_on("github")
def test_a_missing_scope_is_named_before_anything_is_done(project, host, proxy, monkeypatch):
    monkeypatch.setenv(host.token_variable, host.user(["repo"])[1])
    done = ocrew("forge", cwd=project)
    assert done.returncode == 2 and "lacks the scope workflow" in done.stderr
    assert "gh auth refresh" in done.stderr and {method for method, *_ in proxy.requests} == {"GET"}


@only_on("github")
def test_a_fine_grained_token_sets_up_and_reads_checks(project, host, monkeypatch):
    monkeypatch.setenv(host.token_variable, host.hub.add_token("owner", scopes=None))
    clone = Clone(project, host, f"{host.organisation()}/shop")
    set_up(project, "--repo", clone.name)
    git(project, "switch", "-qc", "work")
    clone.commit("a.txt", "a")
    clone.push()
    clone.api("POST", "/pulls", head="work", base="main", title="Work")
    with host.runner(clone.owner) as run:
        run(clone.name, 1, {"test": "an earlier failure"})
        run(clone.name, 1)
    assert clone.tool("ci_status").splitlines()[1:] == ["success: rules.", "success: test."]

    findings = [{"path": "untouched.py", "line": 3, "text": "Breaks."}]
    clone.tool("pr_review", number=1, verdict="changes", summary="See below.", findings=findings)
    assert "untouched.py:3: Breaks." in clone.tool("pr_read", number=1)


@only_on("github")
def test_gh_serves_the_person_and_never_the_crew(clone, host, proxy, tmp_path, monkeypatch):
    (tmp_path / "gh").write_text(GH.format(token=host.token))
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv(host.token_variable)
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "FORGEJO_TOKEN"):
        monkeypatch.setenv(name, "for-another-server")
    assert "GH_ENTERPRISE_TOKEN is not set" in clone.tool("issue_list", refused=True)
    assert proxy.requests == [] and not (tmp_path / "gh.calls").exists()

    set_up(clone.root)
    clone.publish("escalation", "e", "Schema", f"The key is {host.token}.")
    assert ocrew("forge", "--publish", cwd=clone.root).returncode == 0
    assert host.token not in clone.issues()[1]["body"] and clone.comments(1) == []
    assert set((tmp_path / "gh.calls").read_text().splitlines()) == {f"auth token --hostname {proxy.url[7:]}"}
    assert {authorization for *_, authorization in proxy.requests} == {f"token {host.token}"}


@only_on("github")
def test_lists_are_read_to_their_last_page(clone, host, monkeypatch):
    monkeypatch.setattr(github_api, "PAGE_SIZE", 2)
    clone.api("POST", "/issues", title="Cart")
    git(clone.root, "switch", "-qc", "work")
    for number in range(3):
        clone.api("POST", "/issues/1/comments", body=f"Comment {number}")
        clone.commit("a.txt", str(number))
    clone.push()
    assert clone.tool("issue_read", number=1).endswith("Comment 2")
    clone.tool("pr_open", title="Work", summary="Done.", by_hand=[])
    assert clone.issues()[2]["body"].count(" Change | no record") == 3
    assert clone.tool("issue_list") == "#1 open: Cart"
    assert clone.tool("issue_list", search=f"repo:{clone.name}") == "None."


@pytest.mark.parametrize(
    ("method", "path", "query", "body", "cause"),
    [
        ("GET", "/repos/a/b/issues/1/blocks", {}, None, "no such operation"),
        ("GET", "/repos/a/b/issues", {"limit": "50"}, None, "no parameter limit"),
        ("GET", "/repos/a/b/issues", {"state": "merged"}, None, "not one of"),
        ("POST", "/repos/a/b/pulls", {}, {"head": "a", "base": "b", "labels": []}, "no field labels"),
        ("POST", "/repos/a/b/pulls/1/reviews", {}, {"comments": [{"path": "a"}]}, "'body' is a required"),
    ],
)
def test_the_contract_refuses_what_github_does_not_describe(method, path, query, body, cause):
    with pytest.raises(Breach, match=cause):
        contract(CLOUD).check_request(contract(CLOUD).operation(method, path), query, body)


def test_the_contract_refuses_a_reply_that_github_would_not_give():
    operation = contract(CLOUD).operation("GET", "/repos/a/b/issues/1")
    for status, fields in ((200, {"number": "one"}), (200, {"index": 1}), (201, {})):
        with pytest.raises(Breach):
            contract(CLOUD).reply(operation, status, fields)
