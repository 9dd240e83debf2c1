import json

import pytest

from ocrew.forge import protection
from ocrew.forge.checkout import required_checks
from ocrew_sync.core.errors import OcrewError
from tests.forge.clones import Clone
from tests.support.projects import git, ocrew


def set_up(project, *options):
    done = ocrew("forge", "--json", *options, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    return {step["state"] for step in report["steps"]}, " ".join(report["notices"])


def test_a_new_project_gets_a_private_protected_repository(project, gitea, proxy):
    git(project, "config", "--unset", "ocrew.forge")
    refused = ocrew("forge", cwd=project)
    assert refused.returncode == 2 and f"--url {proxy.url}" in refused.stderr
    assert proxy.requests == []

    owner = gitea.organisation("public")
    bot, bot_token = gitea.user(["write:repository", "write:issue"])
    options = ("--url", proxy.url, "--repo", f"{owner}/shop", "--bot", bot)
    config = (project / ".git/config").read_text()
    states, notices = set_up(project, *options, "--dry-run")
    assert states == {"to do"} and f"registry of {owner} is open to anyone" in notices
    assert {method for method, *_ in proxy.requests} == {"GET"}
    assert (project / ".git/config").read_text() == config

    assert set_up(project, *options)[0] == {"done"}
    clone = Clone(project, gitea, f"{owner}/shop")
    assert clone.api("GET", "")["private"]
    assert clone.api("GET", "/branches/main")["commit"]["id"] == git(project, "rev-parse", "origin/main")
    assert len(clone.api("GET", "/labels")) == 4
    assert gitea.token not in (project / ".git/config").read_text()

    proxy.requests.clear()
    assert set_up(project, "--bot", bot)[0] == {"ok"}
    assert {method for method, *_ in proxy.requests} == {"GET"}

    commit = clone.commit("a.txt", "a")
    with pytest.raises(AssertionError, match="protected branch"):
        clone.push()
    git(project, "switch", "-qc", "work")
    clone.push()
    clone.api("POST", "/pulls", token=bot_token, head="work", base="main", title="Work")
    checks = required_checks(project)
    assert checks == ["ci / *", "crew / *"]
    for check in checks:
        context = check.replace("*", "x")
        clone.api("POST", f"/statuses/{commit}", token=bot_token, state="success", context=context)

    assert "approvals" in clone.merge(1, token=bot_token).text
    clone.api("POST", "/pulls/1/reviews", event="APPROVED")
    assert clone.merge(1, token=bot_token).is_success


def test_the_default_is_the_token_s_own_account_and_a_foreign_origin_stays(
    project, gitea, proxy, monkeypatch
):
    name, token = gitea.user(["write:repository", "write:issue", "write:user", "write:organization"])
    monkeypatch.setenv("FORGEJO_TOKEN", token)
    git(project, "remote", "add", "origin", project.parent / "elsewhere.git")
    git(project, "config", "--unset", "ocrew.forge")
    assert ocrew("forge", "--url", proxy.url, "--trust", cwd=project).returncode == 0
    done = ocrew("forge", "--approvals", "0", "--merger", name, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"merged by {name}" in done.stdout and "--bot USER" in " ".join(done.stdout.split())
    assert git(project, "remote", "get-url", "forge") == f"{proxy.url}/{name}/shop.git"
    assert git(project, "remote", "get-url", "origin").endswith("elsewhere.git")
    rule = gitea.api("GET", f"/repos/{name}/shop/branch_protections/main")
    assert (rule["required_approvals"], rule["merge_whitelist_usernames"]) == (0, [name])
    assert set_up(project)[0] == {"ok"}


def test_an_existing_rule_is_only_made_stricter(clone):
    fields = {"required_approvals": 2, "enable_push": True, "status_check_contexts": ["own"]}
    clone.api("POST", "/branch_protections", rule_name="main", require_signed_commits=True, **fields)
    _, notices = set_up(clone.root)
    rule = clone.api("GET", "/branch_protections/main")
    assert (rule["required_approvals"], rule["enable_push"], rule["require_signed_commits"]) == (
        2,
        False,
        True,
    )
    assert rule["status_check_contexts"] == ["own", *required_checks(clone.root)]
    assert "registry" not in notices


def test_a_looser_rule_that_goes_first_is_reported(clone):
    clone.api("POST", "/branch_protections", rule_name="*", enable_push=True)
    done = ocrew("forge", cwd=clone.root)
    assert done.returncode == 1 and "The rule '*' goes before 'main'" in done.stdout
    assert clone.api("GET", "/branch_protections/*")["enable_push"]


def test_checks_alone_are_refused_as_protection():
    with pytest.raises(OcrewError, match="--merger"):
        protection.tightened({}, ["ci"], 0, [])


def test_missing_and_wrong_tokens_are_named(project, proxy, monkeypatch):
    for token, message in (("", "is not set"), ("wrong-token", "does not accept FORGEJO_TOKEN")):
        monkeypatch.setenv("FORGEJO_TOKEN", token)
        done = ocrew("forge", "--url", proxy.url, cwd=project)
        assert done.returncode == 2 and message in done.stderr and "wrong-token" not in done.stderr


def test_the_forge_reads_the_issue_templates(clone):
    git(clone.root, "mv", ".forgejo", ".gitea")  # Forgejo reads both folders, Gitea only this one.
    clone.commit("a.txt", "a")
    clone.push()
    templates = {entry["name"]: entry["labels"] for entry in clone.api("GET", "/issue_templates")}
    assert templates == {name: [name.lower()] for name in ("Epic", "Implementation", "Escalation")}
