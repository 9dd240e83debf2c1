import base64
import json
import re
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest

from ocrew.forge.backends import forgejo, github_api
from ocrew.forge.fleet import Shard
from tests.adoption.repos import lay_out
from tests.forge.clones import Clone, ocrew, only_on
from tests.support.act import act, actionlint
from tests.support.fleet import replace
from tests.support.gitea import running_proxy
from tests.support.projects import CHECKOUT, git

AGENT = ".opencode/agents/qa.md"


def house(*patterns, action="deny"):
    rules = [{"agents": ["qa"], "tool": "edit", "pattern": text, "action": action} for text in patterns]
    return f"house_rules={json.dumps(rules)}"


def sync(url, *options, status=0):
    done = ocrew("sync", "--forge", url, "--json", *options)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr
    return json.loads(done.stdout)


def test_shards_bring_a_rule_once_to_each_repository_of_several_pages(
    project, host, proxy, tmp_path, monkeypatch
):
    for backend in (forgejo, github_api):
        monkeypatch.setattr(backend, "PAGE_SIZE", 2)
    owner = host.organisation()
    clones = [Clone.pushed(project, host, None, f"{owner}/app{number}") for number in range(3)]
    clones.pop().api("PATCH", "", archived=True)
    host.api("POST", f"/orgs/{owner}/repos", name="blank")
    Clone.pushed(lay_out(tmp_path / "plain", {"app.py": ""}), host, None, f"{owner}/plain")
    options = "--owner", owner, "-d", house("tests/vault/*")

    shards = [sync(proxy.url, *options, "--shard", f"{number}/2") for number in (1, 2)]
    assert sum((Counter(shard["summary"]) for shard in shards), Counter()) == {"opened": 2, "skipped": 3}
    rerun = sync(proxy.url, *options)
    assert rerun["summary"] == {"unchanged": 2, "skipped": 3}
    assert {entry["reason"] for entry in rerun["repositories"]} == {None, "archived", "empty", "no crew"}
    # GitHub allows 500 writes an hour, so each one counts.
    assert sum(method != "GET" and "/api/" in path for method, path, _ in proxy.requests) == 2 * len(clones)
    for clone in clones:
        (pull,) = clone.issues().values()
        assert "`tests/vault/*` allow → deny" in pull["body"]
        assert [label["name"] for label in pull["labels"]] == ["crew-sync"]
    for branch in ("main", "ocrew/sync"):
        Member(clones[0], proxy.url).check_out(branch)
        assert ("tests/vault/*" in (project / AGENT).read_text()) == (branch != "main")


class Member:
    """The one repository of a small fleet."""

    def __init__(self, clone, url):
        self.clone, self.url = clone, url
        self.owner = clone.owner

    def sync(self, *options, status=0):
        (entry,) = sync(self.url, "--owner", self.owner, *options, status=status)["repositories"]
        return entry["action"]

    def check_out(self, branch):
        address = f"{self.clone.host.url}/{self.clone.name}.git"
        git(self.clone.root, *self.clone.host.git_options(), "fetch", "-q", address, branch)
        git(self.clone.root, "switch", "-qC", branch, "FETCH_HEAD")
        return git(self.clone.root, "log", "--format=%H").split()


@pytest.fixture
def member(clone, proxy):
    return Member(clone, proxy.url)


def test_a_misspelt_file_is_refused_before_anything_is_pushed(member):
    options = "-d", house("tests/vault/*"), "--resolve", "mine", "--file"
    done = ocrew("sync", "--forge", member.url, "--owner", member.owner, *options, "qq.md")
    assert (done.returncode, "--file qq.md names no file" in done.stderr) == (2, True)
    assert member.sync(*options, "qa.md") == "opened"


def test_a_person_s_commits_stay_until_they_are_merged(member, clone):
    assert member.sync("-d", house("one*")) == "opened"
    for number in range(3):
        base = clone.commit("app.txt", str(number))
    clone.push()
    assert member.sync("-d", house("one*")) == "updated"
    assert member.check_out("ocrew/sync")[1] == base

    theirs = clone.commit("notes.txt", "mine")
    clone.push()
    assert member.sync("-d", house("one*")) == "updated"
    assert member.sync("-d", house("one*", "two*", action="allow")) == "updated"
    assert member.check_out("ocrew/sync")[1] == theirs
    body = clone.issues()[1]["body"]
    assert "This widens" in body and "`one*`, `two*` deny → allow" in body
    assert "- template: v0." in body and clone.issues()[1]["title"].startswith("chore(ocrew): sync the crew")

    assert clone.merge(1, "squash").is_success
    assert member.sync() == "current"
    assert member.sync("-d", house("three*")) == "opened"
    assert member.check_out("ocrew/sync")[1] == member.check_out("main")[0]


def test_a_commit_pushed_during_the_run_is_not_overwritten(member, clone, proxy):
    member.sync("-d", house("one*"))
    member.check_out("ocrew/sync")
    theirs = clone.commit("notes.txt", "mine")
    proxy.fault = lambda method, path, _: "service=git-receive-pack" in path and clone.push()
    assert member.sync("-d", house("two*"), status=1) == "failed"
    assert member.check_out("ocrew/sync")[0] == theirs


def test_previews_declined_changes_and_withdrawn_ones(member, clone, proxy):
    assert member.sync("-d", house("one*"), "--check", status=1) == "pending"
    assert all(method == "GET" or path.endswith("upload-pack") for method, path, _ in proxy.requests)
    assert member.sync("-d", house("one*")) == "opened"
    assert member.sync() == "closed"
    assert member.sync("-d", house("one*")) == "opened"
    clone.host.close_and_delete_branch(clone.name, 2, "ocrew/sync")
    clone.commit("app.txt", "a")
    clone.push()
    assert member.sync("-d", house("one*")) == "declined"
    assert member.sync("-d", house("two*")) == "opened"
    assert [issue["state"] for _, issue in sorted(clone.issues().items())] == ["closed", "closed", "open"]
    assert member.sync("-d", house("two*"), "--branch", "main", status=1) == "failed"


def test_several_projects_in_one_repository_share_a_pull_request(member, clone, blueprints):
    blueprint = blueprints(clone.host.kind)
    folders = ("apps/café shop", "apps/web", "broken")
    for folder in folders:
        shutil.copytree(blueprint, clone.root / folder, ignore=shutil.ignore_patterns(".git"))
    replace(
        clone.root / "apps/web" / AGENT, '    "tests/*": allow\n', '    "tests/*": allow\n    "one*": allow\n'
    )
    git(clone.root, "add", ".")
    clone.commit("broken/.copier-answers.yml", "a: [")
    clone.push()
    options = "--owner", member.owner, "-d", house("one*", "two*", action="ask")
    (entry,) = sync(member.url, *options, status=1)["repositories"]
    states = {one["path"].removeprefix(clone.name): one["status"] for one in entry["projects"]}
    assert states == {
        "": "updated",
        "/apps/café shop": "updated",
        "/apps/web": "conflict",
        "/broken": "failed",
    }
    (pull,) = clone.issues().values()
    _, *parts = re.split(r"(?m)^# `(.+)/`$", pull["body"])
    texts = dict(zip(parts[::2], parts[1::2], strict=True))
    assert [texts[folder].count("`two*` deny → ask") for folder in (".", *folders)] == [1, 1, 1, 0]
    assert "## Conflicts" in texts["apps/web"] and "## Not synced" in texts["broken"]
    assert "ocrew-fleet-" not in pull["body"]
    assert member.sync(*options[2:], status=1) == "unchanged"
    member.check_out("ocrew/sync")
    assert ["two*" in (clone.root / folder / AGENT).read_text() for folder in folders] == [True, True, False]


def test_a_topic_a_conflict_and_a_broken_repository(clone, host, proxy, tmp_path):
    owner = clone.owner
    broken = Clone.pushed(shutil.copytree(clone.root, tmp_path / "broken"), host, None)
    broken.commit(".copier-answers.yml", "a: [")
    text = (clone.root / AGENT).read_text()
    clone.commit(AGENT, text.replace('    "tests/*": allow\n', '    "tests/*": allow\n    "one*": allow\n'))
    for one in (clone, broken):
        one.push()
        host.set_topic(one.name, owner)
    host.api("POST", f"/orgs/{owner}/repos", name="untagged", auto_init=True)
    done = ocrew("sync", "--forge", proxy.url, "--topic", owner, "-d", house("one*", "two*"))
    assert done.returncode == 1 and "2 repositories" in done.stdout, done.stdout + done.stderr
    assert ".copier-answers.yml:" in done.stdout and "ocrew-fleet-" not in done.stdout
    assert "## Conflicts" in clone.issues()[1]["body"] and not broken.issues()
    assert sync(proxy.url, "--topic", owner, "--owner", owner, "--dry-run")["summary"] == {"current": 1}


def test_rate_limits_are_waited_out_and_the_token_shows_nowhere(
    member, clone, host, proxy, tmp_path, monkeypatch
):
    limited = set()

    def limit_once(method, path, _):
        if (call := (method, path)) not in limited and "-pack" not in path.partition("?")[0]:
            limited.add(call)
            return 403 if "/api/v3/" in path else 429, {"Retry-After": "0"}, b""
        return None

    proxy.fault = limit_once
    name, token = host.user(host.fleet_scopes)
    host.add_owner(member.owner, name)
    trace = tmp_path / "trace"
    monkeypatch.setenv(host.token_variable, token)
    monkeypatch.setenv({"forgejo": "FORGEJO_URL", "github": "GH_HOST"}[host.kind], proxy.url)
    monkeypatch.setenv("GIT_TRACE", str(trace))
    done = ocrew("sync", "--owner", member.owner, "-d", house("one*"))
    assert done.returncode == 0 and "1 opened" in done.stdout, done.stdout + done.stderr
    seen = done.stdout + done.stderr + trace.read_text() + str([path for _, path, _ in proxy.requests])
    assert "git push" in seen and len(limited) > 5
    assert token not in seen and base64.b64encode(f"x-access-token:{token}".encode()).decode() not in seen


def test_a_template_on_another_server_gets_no_token(member, clone, proxy, host):
    answers = (clone.root / ".copier-answers.yml").read_text()
    clone.commit(
        ".copier-answers.yml", answers.replace("_src_path: builtin", f"_src_path: {proxy.url}/a/b.git")
    )
    clone.push()
    assert Member(clone, host.url).sync(status=1) == "failed"
    assert {authorization for *_, authorization in proxy.requests} == {None}


def test_git_does_not_carry_the_token_along_a_redirect(member, proxy, host):
    with running_proxy(host.url) as elsewhere:
        proxy.fault = lambda _, path, __: ".git/" in path and (302, {"Location": elsewhere.url + path}, b"")
        assert member.sync(status=1) == "failed"
        assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shard", "0/2"], "counting from 1"),
        (["--shard", "1/2"], "--owner or --topic"),
        (["--owner", "owner", "--commit"], "for local projects"),
        (["--topic", "nobody-has-this"], "sees no repository"),
        (["--owner", "nobody"], "not found"),
    ],
)
def test_wrong_calls(host, options, message):
    done = ocrew("sync", "--forge", host.url, *options)
    assert done.returncode == 2 and message in done.stderr


def test_shards_are_even_disjoint_and_pinned():
    homes = [[n for n in (1, 2, 3, 4) if Shard(n, 4).holds(SimpleNamespace(id=id))] for id in range(1000)]
    assert {len(home) for home in homes} == {1}
    assert all(200 < size < 300 for size in Counter(home[0] for home in homes).values())
    assert [home[0] for home in homes[:8]] == [1, 2, 3, 4, 3, 4, 4, 3]


@only_on("gitea", "enterprise")
def test_the_scheduled_workflow_runs(member, clone, host, tmp_path):
    fleet = tmp_path / "fleet"
    workflows = fleet / f".{host.kind}/workflows"
    workflows.mkdir(parents=True)
    example = {"forgejo": "fleet-sync.yml", "github": "fleet-sync-github.yml"}[host.kind]
    shutil.copy(CHECKOUT / "docs/examples" / example, workflows / "fleet-sync.yml")
    (fleet / "house.yml").write_text(house("one*").replace("=", ": ", 1))
    git(fleet, "init", "-q")
    git(fleet, "add", ".")
    git(fleet, "commit", "-qm", "Add the house rules")
    assert actionlint(fleet) == ""
    env = {
        "GITHUB_SERVER_URL": host.url,
        "GITHUB_REPOSITORY": f"{member.owner}/fleet",
        "GITHUB_REPOSITORY_OWNER": member.owner,
    }
    done = act(fleet, "fleet-sync.yml", "schedule", secrets={"FLEET_TOKEN": host.token}, env=env)
    assert done.returncode == 0, done.stdout
    assert (done.stdout.count("1 opened"), done.stdout.count("nothing to do")) == (1, 3)
    assert len(clone.issues()) == 1


def test_a_user_s_private_repositories_belong_to_their_fleet(project, host, proxy, monkeypatch):
    name, token = host.user(host.user_fleet_scopes)
    host.create_for_user(name, token, "shop")
    with host.first_push(f"{name}/shop"):
        Clone(project, host, f"{name}/shop").push()
    monkeypatch.setenv(host.token_variable, token)
    assert sync(proxy.url, "--owner", name, "-d", house("one*"))["summary"] == {"opened": 1}


@only_on("github")
def test_a_missing_scope_is_named_only_when_a_workflow_changes(member, host, proxy, monkeypatch):
    monkeypatch.setenv(host.token_variable, host.hub.add_token("owner", ("repo",)))
    (entry,) = sync(proxy.url, "--owner", member.owner, "-d", "runner_label=big", status=1)["repositories"]
    assert "lacks the scope workflow" in entry["reason"]
    assert not any("receive-pack" in path for _, path, _ in proxy.requests)
    assert member.sync("-d", house("one*")) == "opened"


@only_on("github")
def test_a_refused_push_names_the_right_that_the_token_lacks(member, proxy):
    proxy.fault = lambda _, path, __: "receive-pack" in path and (403, {}, b"")
    (entry,) = sync(proxy.url, "--owner", member.owner, "-d", house("one*"), status=1)["repositories"]
    assert "write access to Contents" in entry["reason"]
