import json
import shutil

import pytest

from tests.forge.clones import Clone, ocrew, only_on
from tests.support.projects import git

GITEA_CHECKS = ["ci / test (pull_request)", "crew / rules (pull_request_target)"]


def set_up(project, *options):
    done = ocrew("forge", "--json", *options, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    return {step["state"] for step in report["steps"]}, " ".join(report["notices"])


def test_a_new_project_gets_a_private_protected_repository(project, host, proxy):
    git(project, "config", "--remove-section", "ocrew")
    refused = ocrew("forge", cwd=project)
    assert refused.returncode == 2 and f"--url {proxy.url}" in refused.stderr
    assert proxy.requests == []

    owner = host.organisation("public")
    bot, bot_token = host.user(host.crew_scopes)
    options = ("--url", proxy.url, "--repo", f"{owner}/shop", "--bot", bot)
    config = (project / ".git/config").read_text()
    states, notices = set_up(project, *options, "--dry-run")
    assert states == {"to do"}
    assert (f"registry of {owner} is open to anyone" in notices) == (host.kind == "forgejo")
    assert {method for method, *_ in proxy.requests} == {"GET"}
    assert (project / ".git/config").read_text() == config

    states, notices = set_up(project, *options)
    assert states == {"done"} and ("accept the invitation" in notices) == (host.kind == "github")
    clone = Clone(project, host, f"{owner}/shop")
    assert clone.api("GET", "")["private"]
    assert git(project, "rev-parse", "origin/main") in clone.api("GET", "/branches/main")["commit"].values()
    assert len(clone.api("GET", "/labels")) == 4
    assert host.token not in (project / ".git/config").read_text()

    proxy.requests.clear()
    assert set_up(project, "--bot", bot)[0] == {"ok"}
    assert {method for method, *_ in proxy.requests} == {"GET"}

    host.accept_invitations(clone.name)
    commit = clone.commit("a.txt", "a")
    with pytest.raises(AssertionError, match="protected branch"):
        clone.push()
    git(project, "switch", "-qc", "work")
    clone.push()
    clone.api("POST", "/pulls", token=bot_token, head="work", base="main", title="Work")
    for check in host.required_checks(clone.name):
        clone.api("POST", f"/statuses/{commit}", token=bot_token, state="success", context=check)
    assert "approvals" in clone.merge(1, token=bot_token).text
    host.approve(clone.name, 1)
    # On GitHub, a required check counts only if it comes from Actions.
    assert clone.merge(1, token=bot_token).is_success == (host.kind == "forgejo")


def test_the_default_is_the_token_s_own_account_and_a_foreign_origin_stays(project, host, proxy, monkeypatch):
    name, token = host.user(host.owner_scopes)
    monkeypatch.setenv(host.token_variable, token)
    git(project, "remote", "add", "origin", project.parent / "elsewhere.git")
    git(project, "config", "--remove-section", "ocrew")
    assert ocrew("forge", "--url", proxy.url, "--trust", cwd=project).returncode == 0
    done = ocrew("forge", "--approvals", "0", "--merger", name, cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"merged by {name}" in done.stdout and "--bot USER" in " ".join(done.stdout.split())
    assert git(project, "remote", "get-url", "forge") == f"{proxy.url}/{name}/shop.git"
    assert git(project, "remote", "get-url", "origin").endswith("elsewhere.git")
    assert set_up(project)[0] == {"ok"}

    writer, writer_token = host.user(host.crew_scopes)
    clone = Clone(project, host, f"{name}/shop")
    host.add_writer(clone.name, writer)
    host.add_writer(clone.name, "owner")
    host.turn_actions_off(clone.name)
    set_up(project)
    git(project, "switch", "-qc", "work")
    clone.commit("a.txt", "a")
    clone.push()
    clone.api("POST", "/pulls", token=writer_token, head="work", base="main", title="Work")
    assert not clone.merge(1, token=writer_token).is_success
    assert clone.merge(1, token=token).is_success


@only_on("gitea")
def test_an_existing_rule_is_only_made_stricter(clone, host):
    fields = {
        "required_approvals": 2,
        "enable_push": True,
        "status_check_contexts": ["ci / own (push)", "ci / *", "crew / *"],
    }
    clone.api("POST", "/branch_protections", rule_name="main", require_signed_commits=True, **fields)
    with host.runner(clone.owner):
        _, notices = set_up(clone.root)
    rule = clone.api("GET", "/branch_protections/main")
    assert (rule["required_approvals"], rule["enable_push"], rule["require_signed_commits"]) == (
        2,
        False,
        True,
    )
    assert rule["status_check_contexts"] == ["ci / own (push)", *GITEA_CHECKS]
    assert "registry" not in notices


@only_on("gitea")
def test_a_looser_rule_that_goes_first_is_reported(clone):
    clone.api("POST", "/branch_protections", rule_name="*", enable_push=True)
    done = ocrew("forge", cwd=clone.root)
    assert done.returncode == 1 and "The rule '*' goes before 'main'" in done.stdout
    assert clone.api("GET", "/branch_protections/*")["enable_push"]


def test_checks_alone_are_refused_as_protection(project, proxy):
    done = ocrew("forge", "--approvals", "0", cwd=project)
    assert done.returncode == 2 and "--merger" in done.stderr
    assert {method for method, *_ in proxy.requests} == {"GET"}


def test_missing_and_wrong_tokens_are_named(project, host, proxy, monkeypatch):
    for token, message in (("", "is not set"), ("wrong-token", f"does not accept {host.token_variable}")):
        monkeypatch.setenv(host.token_variable, token)
        done = ocrew("forge", "--url", proxy.url, cwd=project)
        assert done.returncode == 2 and message in done.stderr and "wrong-token" not in done.stderr


@only_on("gitea")
def test_the_forge_reads_the_issue_templates(clone):
    git(clone.root, "mv", ".forgejo", ".gitea")  # Forgejo reads both folders, Gitea only this one.
    clone.commit("a.txt", "a")
    clone.push()
    templates = {entry["name"]: entry["labels"] for entry in clone.api("GET", "/issue_templates")}
    assert templates == {name: [name.lower()] for name in ("Epic", "Implementation", "Escalation")}


def test_checks_are_not_required_while_actions_is_off(clone, host):
    with host.runner(clone.owner):
        set_up(clone.root)
        assert len(host.required_checks(clone.name)) == 2
        host.turn_actions_off(clone.name)
        _, notices = set_up(clone.root)
    assert "ci / test, crew / rules, because Actions is turned off" in notices
    assert host.required_checks(clone.name) == []


@only_on("gitea", "enterprise")
def test_checks_are_required_once_there_is_a_runner(clone, host):
    assert "no runner with the label" in set_up(clone.root)[1]
    assert host.required_checks(clone.name) == []
    if host.kind == "github":
        host.repo(clone.name).runners.append("ubuntu-latest")
    with host.runner(clone.owner):
        assert "no runner" not in set_up(clone.root)[1]
    assert len(host.required_checks(clone.name)) == 2


def test_a_job_for_a_runner_that_nobody_has_is_not_required(clone, host):
    path = f".{host.kind}/workflows/ci.yml"
    clone.commit(
        path, (clone.root / path).read_text() + "  gpu:\n    runs-on: gpu\n    steps: [{run: 'true'}]\n"
    )
    clone.push()
    clone.commit(path, (clone.root / path).read_text().replace("  test:", "  not-pushed:"))
    with host.runner(clone.owner):
        assert "ci / gpu, because no runner with the label gpu" in set_up(clone.root)[1]
    assert "not-pushed" not in str(host.required_checks(clone.name))
    assert len(host.required_checks(clone.name)) == 2


def test_a_renamed_job_is_no_longer_required_by_its_old_name(clone, host):
    path = f".{host.kind}/workflows/ci.yml"
    with host.runner(clone.owner):
        set_up(clone.root)
        git(clone.root, "switch", "-qc", "work")
        clone.commit(path, (clone.root / path).read_text().replace("  test:", "  unit:"))
        clone.push()
        clone.api("POST", "/pulls", head="work", base="main", title="Rename the job")
        assert host.merge_as_owner(clone.name, 1).is_success
        set_up(clone.root)
    checks = host.required_checks(clone.name)
    assert len(checks) == 2 and "unit" in checks[1] and "test" not in str(checks)


def test_a_sha256_repository(project, host, proxy):
    shutil.rmtree(project / ".git")
    git(project, "init", "-q", "--object-format=sha256")
    git(project, "add", ".")
    git(project, "commit", "-qm", "Add the crew")
    owner = host.organisation()
    done = ocrew("forge", "--url", proxy.url, "--repo", f"{owner}/shop", cwd=project)
    if host.kind == "github":
        assert done.returncode == 2 and "GitHub takes only sha1" in done.stderr
    else:
        assert done.returncode == 0, done.stdout + done.stderr
        assert len(host.api("GET", f"/repos/{owner}/shop/branches/main")["commit"]["id"]) == 64
    host.api("POST", f"/orgs/{owner}/repos", name="older")
    done = ocrew("forge", "--url", proxy.url, "--repo", f"{owner}/older", cwd=project)
    assert done.returncode == 2 and "Name a new repository" in done.stderr
