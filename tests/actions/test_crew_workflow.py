"""crew.yml: gates, protected files and secrets, judged by the base branch's guard."""

import random
import string

import pytest

from ocrew_guard.policy.secrets.shapes import secrets_in
from tests.actions.history import commit, crew_commit, step
from tests.guard.driver import Agent, configure
from tests.support.act import act
from tests.support.projects import git, make_project

AGENT = ".opencode/agents/writer.md"


def noise(length, alphabet=string.ascii_letters + string.digits * 2):
    """Made here, so that this file holds nothing that looks like a key."""
    return "".join(random.Random(length).choices(alphabet, k=length))


KEY = f"ghp_{noise(36)}"


def rules(project):
    done = step(project, "rules", "HEAD", "--base", git(project, "rev-list", "--max-parents=0", "HEAD"))
    assert done.returncode == ("::error::" in done.stdout), done.stdout + done.stderr
    return [line for line in done.stdout.splitlines() if line.startswith("::")]


@pytest.mark.slow
def test_the_first_push_is_green(project):
    done = act(project, "crew.yml", payload={"before": "0" * 40})
    assert done.returncode == 0 and "Commits checked: 1. Errors: 0." in done.stdout, done.stdout


@pytest.mark.slow
def test_a_change_cannot_rewrite_its_own_check(project, tmp_path):
    base = git(project, "rev-parse", "HEAD")
    git(project, "switch", "-qc", "work")
    good = crew_commit(project, {"app.py": "x = 1\n"})
    settings = '{"protected": [], "secrets": {}, "committer": "devops", "reviewer": ""}'
    bad = crew_commit(project, {".ocrew/ci/__main__.py": "", ".ocrew/settings.json": settings})
    pushed = act(project, "crew.yml", payload={"before": base, "after": bad})
    assert pushed.returncode == 1 and "changes protected files" in pushed.stdout, pushed.stdout

    git(tmp_path, "init", "-q", "--bare", "forge.git")
    git(
        project,
        "push",
        "-q",
        tmp_path / "forge.git",
        "main",
        f"{good}:refs/pull/1/head",
        f"{bad}:refs/pull/2/head",
    )
    git(tmp_path, "clone", "-q", "--no-local", "forge.git", "runner")
    for number, head, status in ((1, good, 0), (2, bad, 1)):
        payload = {"pull_request": {"number": number, "head": {"sha": head}, "base": {"ref": "main"}}}
        done = act(tmp_path / "runner", "crew.yml", "pull_request_target", payload)
        assert done.returncode == status and f"Commits checked: {number}. Errors: {status}." in done.stdout


@pytest.mark.slow
def test_on_github_a_pull_request_is_compared_with_its_own_base(tmp_path):
    """There the job starts on the default branch, whichever branch the pull request is for."""
    project = make_project(tmp_path / "p", forge="github", stack=["other"])
    assert act(project, "ci.yml").returncode == 0
    git(project, "switch", "-qc", "stable")
    commit(project, {"old.txt": KEY})
    head = crew_commit(project, {"app.py": "x = 1\n"})
    git(tmp_path, "init", "-q", "--bare", "forge.git")
    refs = "main", "HEAD^:refs/heads/stable", "HEAD:refs/pull/1/head"
    git(project, "push", "-q", "--no-verify", tmp_path / "forge.git", *refs)
    git(tmp_path, "clone", "-q", "--no-local", "forge.git", "runner")
    payload = {"pull_request": {"number": 1, "head": {"sha": head}, "base": {"ref": "stable"}}}
    done = act(tmp_path / "runner", "crew.yml", "pull_request_target", payload)
    assert done.returncode == 0 and "Commits checked: 1. Errors: 0." in done.stdout, done.stdout


def test_the_push_that_brings_the_crew_is_checked_by_its_own_guard(project):
    crew = git(project, "rev-parse", "HEAD")
    git(project, "switch", "-q", "--orphan", "old")
    before = commit(project, {"old.txt": KEY})
    git(project, "checkout", crew, "--", ".")
    git(project, "commit", "-qm", "Adopt the crew")
    done = act(project, "crew.yml", payload={"before": before})
    assert done.returncode == 0 and "Commits checked: 1." in done.stdout, done.stdout


@pytest.mark.slow
def test_what_the_guard_commits_passes(project):
    configure(project, test_command="true")
    with Agent(project, "backend") as backend:
        backend.edit("app.py", "x = 1\n")
        backend.tool("crew_test")
    with Agent(project, "reviewer") as reviewer:
        reviewer.tool("crew_review", verdict="approve", summary="Fine.")
    with Agent(project, "devops") as devops:
        devops.tool("crew_git", action="commit", message="Add the app\n\n---\nCrew-Tree: a model's own line")
    assert "Crew-Review: approved" in git(project, "log", "-1") and rules(project) == []

    (project / "app.py").write_text("x = 2\n")
    git(project, "commit", "-qa", "--amend", "--no-edit")
    assert "rebased, amended or squashed" in rules(project)[0]


def test_ordinary_work_passes_in_silence(project):
    commit(project, {AGENT: "a person may"}, "Crew-wide change of rules")
    crew_commit(project, {"app.py": "x = 1\n", ".forgejo/workflows/ci.yml": "on: push\n"})
    crew_commit(project, {"README.md": "docs\n"}, Tests="not-needed")
    assert rules(project) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "trailers", "start", "text"),
    [
        ({AGENT: "mine"}, {}, "::error::", f"changes protected files: {AGENT}"),
        ({"a\n::notice::/AGENTS.md": ""}, {}, "::error::", "a?::notice::/AGENTS.md"),
        ({".forgejo/workflows/crew.yml": ""}, {}, "::error::", "crew.yml"),
        ({"a.py": ""}, {"Review": None}, "::error::", "lacks Crew-Review"),
        ({"a.py": ""}, {"Tree": None}, "::error::", "lacks Crew-Tree"),
        ({"a.py": ""}, {"Tests": "failed"}, "::error::", "Crew-Tests: failed"),
        ({"a.py": ""}, {"Review": "not-needed"}, "::error::", "Crew-Review: not-needed"),
        ({"a.py": ""}, {"Committed-By": "backend"}, "::error::", "committed by backend"),
        ({"a.py": ""}, {"Tests": "none"}, "::notice::", "Crew-Tests: none"),
        ({"a.py": ""}, {"Review": "overridden", "Override": "review: hot fix"}, "::notice::", "hot fix"),
    ],
)
def test_each_fault_of_a_crew_commit(project, files, trailers, start, text):
    crew_commit(project, files, **trailers)
    (finding,) = rules(project)
    assert finding.startswith(start) and text in finding


def test_moving_a_protected_file_away_is_a_change_to_it(project):
    git(project, "mv", AGENT, "notes.md")
    crew_commit(project, {"a.py": ""})
    assert AGENT in rules(project)[0]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["amend", "rebase", "squash", "fixup"])
def test_what_a_person_rewrote_gives_a_notice(project, how):
    git(project, "switch", "-qc", "work")
    commit(project, {AGENT: "a person's edit"})
    last = crew_commit(project, {"a.py": ""})
    if how == "amend":
        (project / "AGENTS.md").write_text("a person's edit")
        git(project, "commit", "-qa", "--amend", "--no-edit")
    elif how == "fixup":
        git(project, "reset", "-q", "--soft", "main")
        git(project, "commit", "-q", "-C", last)
    else:
        git(project, "switch", "-q", "main")
        commit(project, {"b.py": ""})
        if how == "rebase":
            git(project, "rebase", "-q", "main", "work")
        else:
            git(project, "merge", "-q", "--squash", "work")
            git(project, "commit", "-q", "--no-edit")
    (finding,) = rules(project)
    assert finding.startswith("::notice::") and "rebased, amended or squashed" in finding


@pytest.mark.slow
@pytest.mark.parametrize("smuggled", [{}, {"AGENTS.md": "slipped in\n"}, {"b.py": f"x = 1\ny = '{KEY}'\n"}])
def test_a_merge_answers_only_for_what_it_adds_itself(project, smuggled):
    rule = (project / AGENT).read_text()
    git(project, "branch", "work")
    commit(project, {AGENT: rule + "On main.\n", "b.py": "x = 1\n"})
    git(project, "switch", "-q", "work")
    commit(project, {AGENT: rule.replace("mode:", "# On the branch.\nmode:")})
    git(project, "merge", "-q", "--no-commit", "main")
    crew_commit(project, smuggled or {"b.py": "x = 1\n"}, Tests="not-needed", Review="not-needed")
    findings = rules(project)
    assert len(findings) == len(smuggled)
    assert all(" AGENTS.md." in line or "b.py:2 holds" in line for line in findings)


@pytest.mark.slow
def test_a_key_is_found_though_a_later_commit_removed_it_and_is_never_printed(project):
    commit(project, {"my app/é.py": "one\ntwo\n", ".gitattributes": "*.py -diff\n"})
    leak = commit(
        project, {"my app/é.py": f"one\n++ b/decoy\ntwo\nkey = '{KEY}'\r\n", "logo.png": b"\0\xff\n"}
    )
    commit(project, {"my app/é.py": "one\n"})
    (finding,) = rules(project)
    assert (
        f"my app/é.py:4 holds a GitHub token, in commit {leak[:10]}" in finding and KEY[4:12] not in finding
    )

    commit(project, {"my app/é.py": f"key = '{KEY}'  # ocrew:allow-secret\n"})
    assert rules(project) == []


@pytest.mark.slow
def test_secret_files(project):
    commit(project, {".env.example": "API_KEY=your-key-here\n"})
    assert rules(project) == []
    commit(project, {"api/.env": "DEBUG=1\n", ".env.example": f"API_KEY={KEY}\n"})
    assert [line.split()[0] for line in rules(project)] == ["::error::.env.example:1", "::error::api/.env"]


@pytest.mark.slow
def test_a_secret_file_that_was_added_while_merging(project):
    git(project, "branch", "work")
    commit(project, {"a.py": "x = 1\n"})
    git(project, "switch", "-q", "work")
    commit(project, {"b.py": "x = 1\n"})
    git(project, "merge", "-q", "--no-commit", "main")
    commit(project, {".env": "DB_PASSWORD=tiger\n"}, "Merge main")
    assert [line.split()[0] for line in rules(project)] == ["::error::.env"]


@pytest.mark.parametrize(
    "text",
    [
        f"OPENAI = 'sk-proj-{noise(60)}'",
        f"sk-{noise(16, '0123456789abcdef')}-{noise(6, '0123456789abcdef')}-{noise(8, '0123456789abcdef')}",
        f"FORGEJO_TOKEN={noise(40, '0123456789abcdef')}",
        f"curl -H 'Authorization: token {noise(40, '0123456789abcdef')}'",
        f'"apiKey": "{noise(32)}",',
        f"AKIA{noise(16, string.ascii_uppercase)}",
        f"postgres://app:{noise(24)}@db/app",
        f"-----BEGIN OPENSSH PRIVATE KEY-----\r\n{noise(70)}",
        f'"-----BEGIN PRIVATE KEY-----\\n{noise(64)}"',
    ],
    ids=range(9),
)
def test_shapes_of_keys(text):
    assert list(secrets_in(text.encode()))


@pytest.mark.parametrize(
    "text",
    [
        "token = os.environ['FORGEJO_TOKEN']",
        "password = read_password_from_the_keyring_v2(name)",
        "postgres://postgres:postgres@localhost/app",
        "postgres://app:${DATABASE_PASSWORD_FOR_CI}@db/app",
        "AKIAIOSFODNN7EXAMPLE",
        "sk-" + "x" * 48,
        f"risk-{noise(40)}",
        f'"integrity": "sha512-{noise(86)}=="',
        "if line.startswith('-----BEGIN PRIVATE KEY-----'):",
        "secret: ${{ secrets.PACKAGE_TOKEN }}",
    ],
    ids=range(10),
)
def test_ordinary_code_is_no_key(text):
    assert not list(secrets_in(text.encode()))


@pytest.mark.slow
def test_an_unknown_commit_is_an_error_and_no_pass(project):
    assert step(project, "rules", "f" * 40).returncode == 2
