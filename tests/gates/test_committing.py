"""What devops may commit, with real git."""

import os
import subprocess

import pytest

from tests.guard.driver import (
    Agent,
    Refused,
    approve,
    commit,
    configure,
    need_sandbox,
    person,
    put,
    trail,
    work,
)
from tests.support.projects import git

PYTEST = "python3 -m pytest -q"
TEST = "def test_one():\n    assert True\n\n\ndef test_two():\n    assert True\n"


def trailers(project):
    return git(project, "log", "-1", "--format=%(trailers)")


def committed(project):
    return git(project, "show", "--name-status", "--no-renames", "--format=").split()


@pytest.mark.slow
def test_the_guard_runs_the_tests_itself_and_again_when_the_tree_changed(project):
    configure(project, test_command="grep -q good src/b.py && date > report.txt")
    work(project, {"src/b.py": "bad\n"})
    approve(project)
    with pytest.raises(Refused, match=r"Tests failed: `grep.*exited with 1"):
        commit(project)

    work(project, {"src/b.py": "good\n"})
    with Agent(project, "qa") as qa:
        assert "Tests passed" in qa.tool("crew_test")
    with pytest.raises(Refused, match=r"src/b\.py changed after the verdict"):
        commit(project)
    assert [run["exit"] for run in trail(project, "tests")] == [1, 0]

    approve(project)
    put(project, {"README.md": "A person's unrelated edit\n"})
    commit(project, message="Add b\n\nCrew-Tests: forged")

    assert [run["exit"] for run in trail(project, "tests")] == [1, 0]
    assert committed(project) == ["A", "src/b.py"]
    assert "Crew-Tests: passed" in trailers(project) and "forged" not in git(project, "log", "-1")
    assert f"Crew-Tree: {git(project, 'rev-parse', 'HEAD^{tree}')}" in trailers(project)


@pytest.mark.slow
def test_the_tests_run_confined_and_with_a_time_limit(project, monkeypatch):
    need_sandbox()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-1234567890")
    configure(project, test_command='test -z "$OPENAI_API_KEY" && ! (echo x > AGENTS.md)')
    with Agent(project, "qa") as qa:
        assert "Tests passed" in qa.tool("crew_test")
        put(project, {".env.test": "MODE=test\nPIN=4711\n"})
        configure(project, test_command="grep -q MODE=test .env.test && ! grep -q 4711 .env.test")
        assert "Tests passed" in qa.tool("crew_test")
        configure(project, needs={"qa": {"files": [".env.test"]}}, test_command="grep -q 4711 .env.test")
        assert "Tests passed" in qa.tool("crew_test")
        configure(project, test_command="sleep 600", test_timeout=0)
        assert "Stopped after 0 s" in qa.tool("crew_test")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "files", "result"),
    [
        (PYTEST, {}, "none"),
        ("make test", {}, "none"),
        ("exit 5", {}, "failed"),
        (PYTEST, {"tests/test_a.py": "# emptied\n"}, "failed"),
        ("echo no tests ran; false", {"src/lib.rs": "#[test]\nfn a() {}\n"}, "failed"),
        ("echo '? app/cmd [no test files]'", {}, "none"),
        ("echo '? app/cmd [no test files]'; echo 'FAIL app [build failed]'; false", {}, "failed"),
        ("echo No module named pytest; false", {"shop/tests.py": TEST}, "failed"),
    ],
)
def test_no_tests_yet_is_told_apart_from_failing(project, command, files, result):
    configure(project, test_command=command)
    work(project, {"src/b.py": "b = 1\n", **files})
    with Agent(project, "qa") as qa:
        qa.tool("crew_test")

    assert trail(project, "tests")[0]["result"] == result
    assert ("no tests yet" in approve(project)) == (result == "none")


@pytest.mark.slow
def test_docs_need_only_review_and_a_person_can_accept_a_red_base(project):
    configure(project, test_command="false")
    work(project, {"docs/guide.md": "# Guide\n"}, "writer")
    with pytest.raises(Refused, match="no verdict"):
        commit(project)
    approve(project)
    commit(project)
    assert "Crew-Tests: not-needed" in trailers(project) and trail(project, "tests") == []

    work(project, {"src/b.py": "b = 1\n"})
    approve(project)
    with pytest.raises(Refused, match="accept-red"):
        commit(project)
    assert person(project, "accept-red", "--reason", "Broken since Monday").returncode == 0
    assert "a person accepted" in approve(project)
    commit(project)
    assert "Crew-Tests: red-base" in trailers(project)


@pytest.mark.slow
def test_only_a_base_that_is_red_can_be_accepted(project):
    configure(project, test_command="cat node_modules/lib src/app.py && grep -q 'value = 1' src/app.py")
    put(project, {"node_modules/lib": "installed\n"})
    work(project, {"src/app.py": "value = 2\n"})
    refused = person(project, "accept-red", "--reason", "It was surely broken")
    assert refused.returncode == 1 and "tests pass on" in refused.stderr
    assert trail(project, "override") == [] and (project / "node_modules/lib").exists()

    git(project, "commit", "-qam", "Break it")
    work(project, {"src/app.py": "value = 3\n"})
    assert person(project, "accept-red", "--reason", "Now it is").returncode == 0
    Agent(project, "qa").tool("crew_test")
    assert "value = 2\nWith it:\ninstalled\nvalue = 3" in approve(project)


def test_the_tests_run_in_the_projects_virtual_environment(project):
    configure(project, test_command="python3 -c 'import only_here'")
    with Agent(project, "backend") as backend:
        backend.shell("python3 -m venv --without-pip .venv && cd .venv/lib/*/site-* && touch only_here.py")
        assert "Tests passed" in backend.tool("crew_test")


@pytest.mark.slow
def test_the_verdict_is_the_reviewers_and_covers_only_what_was_shown(project):
    work(project, {"src/b.py": "b = 1\n"})
    with Agent(project, "backend") as backend, pytest.raises(Refused, match="Only reviewer"):
        backend.tool("crew_review", verdict="approve")
    finding = {"severity": "blocking", "file": "src/b.py", "line": 1, "problem": "No input check"}
    with Agent(project, "reviewer") as reviewer:
        for arguments, complaint in [
            ({"verdict": "approve", "findings": [finding]}, "must have none"),
            ({"verdict": "fine"}, "one of: approve, changes"),
            ({"verdict": "changes", "findings": [{"severity": "blocking"}]}, "needs 'file'"),
            ({"verdict": "changes", "findings": "many"}, "type array"),
        ]:
            with pytest.raises(Refused, match=complaint):
                reviewer.tool("crew_review", **arguments)
        work(project, {"src/b.py": "b = 2\n"})
        with pytest.raises(Refused, match=r"(?s)not seen src/b\.py.*\+b = 2"):
            reviewer.tool("crew_review", verdict="approve")
        reviewer.tool("crew_review", verdict="changes", findings=[finding])
    with pytest.raises(Refused, match="No input check"):
        commit(project)


def test_deleted_and_skipped_tests_are_put_before_the_reviewer(project):
    put(
        project, {"tests/test_a.py": TEST, "tests/test_old.py": "x = 1\n", "web/a.test.js": "it('adds', f)\n"}
    )
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Add tests")
    work(
        project,
        {
            "tests/test_a.py": "@pytest.mark.skip\n" + TEST.split("\n\n")[0],
            "web/a.test.js": "xit('adds', f)\n",
        },
    )
    with Agent(project, "backend") as backend:
        backend.shell("rm tests/test_old.py")

    told = approve(project)

    for line in (
        "test_old.py: test file deleted",
        "removes def test_two",
        "adds @pytest.mark.skip",
        "adds xit(",
    ):
        assert line in told
    assert "removes def test_one" not in told


@pytest.mark.slow
def test_only_the_crews_changes_are_committed(project):
    put(project, {"mine.txt": "staged\n", "draft.txt": "untracked\n"})
    git(project, "add", "mine.txt")
    (project / "README.md").unlink()
    with pytest.raises(Refused, match="a person's to commit"):
        commit(project)
    with Agent(project, "backend") as backend:
        backend.shell("mv src/app.py 'src/é [1].py' && chmod +x src/*.py && ln -s src link")
    approve(project)
    with pytest.raises(Refused, match=r"no uncommitted change in draft\.txt"):
        commit(project, paths=["draft.txt"])
    commit(project, paths=["link"])
    assert committed(project) == ["A", "link"]
    commit(project)

    assert git(project, "ls-tree", "-r", "HEAD", "src").startswith("100755")
    assert git(project, "status", "--short").splitlines() == ["D README.md", "A  mine.txt", "?? draft.txt"]


@pytest.mark.slow
def test_a_file_with_a_persons_edit_in_it_needs_their_say(project):
    put(project, {"src/app.py": "mine = 1\n"})
    work(project, {"src/app.py": "mine = 1\ncrew = 2\n"})
    approve(project)
    with pytest.raises(Refused, match="override shared"):
        commit(project)
    person(project, "override", "shared", "--reason", "Both are fine")
    commit(project)
    assert "Crew-Override: shared: Both are fine (Owner)" in trailers(project)


def test_what_a_person_committed_is_no_longer_the_crews(project):
    work(project, {"src/app.py": "crew = 2\n"})
    git(project, "commit", "-qam", "By hand, with no gate")
    put(project, {"src/app.py": "mine = 3\n"})
    with pytest.raises(Refused, match="a person's to commit"):
        commit(project)


@pytest.mark.slow
def test_an_override_needs_a_person_and_a_reason_and_works_once(project):
    work(project, {"src/b.py": "b = 1\n"})
    assert person(project, "override", "review").returncode == 2
    assert person(project, "override", "review", "--reason", " ").returncode == 2
    for mode in ("required", "off"):
        configure(project, sandbox={"mode": mode})
        with Agent(project, "backend") as backend:
            for prefix in ("", "env -u OCREW_AGENT "):
                backend.shell(f"{prefix}python3 -I .ocrew/guard override review --reason Please")
    assert trail(project, "override") == []

    person(project, "override", "review", "--reason", "Hotfix")
    commit(project)
    assert "Crew-Review: overridden" in trailers(project)
    assert "Hotfix" in person(project, "status").stdout
    work(project, {"src/b.py": "b = 2\n"})
    with pytest.raises(Refused, match="no verdict"):
        commit(project)


@pytest.mark.slow
def test_a_secret_value_stops_the_commit(project, monkeypatch):
    monkeypatch.setenv("FORGEJO_TOKEN", "0123456789abcdef")
    work(project, {"src/b.py": "token = '0123456789abcdef'\n"})
    approve(project)
    with pytest.raises(Refused, match="value of a secret"):
        commit(project)


def test_a_commit_without_a_git_identity(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git(project, "config", "user.useConfigOnly", "true")
    work(project, {"src/b.py": "b = 1\n"})
    approve(project)
    commit(project)
    assert git(project, "log", "-1", "--format=%an") == "ocrew"


@pytest.fixture
def upstream(project, tmp_path):
    """A teammate's clone, which pushes to the same remote."""
    git(tmp_path, "clone", "-q", "--bare", project, "remote")
    git(project, "remote", "add", "origin", tmp_path / "remote")
    git(tmp_path, "clone", "-q", "remote", "teammate")

    def push(files):
        git(tmp_path / "teammate", "pull", "-q")
        put(tmp_path / "teammate", files)
        git(tmp_path / "teammate", "commit", "-qam", "Upstream")
        git(tmp_path / "teammate", "push", "-q")

    return push


@pytest.mark.slow
def test_nothing_is_forced_and_a_conflict_goes_back_to_the_authors(project, upstream, tmp_path):
    def devops(action, **args):
        with Agent(project, "devops") as agent:
            return agent.tool("crew_git", action=action, **args)

    def deliver(files):
        work(project, files)
        approve(project)
        commit(project)

    upstream({"README.md": "# Theirs\n"})
    deliver({"src/b.py": "b = 1\n"})
    for name in ("+main", "--force", "main:other", ":main"):
        with pytest.raises(Refused, match="not a plain name"):
            devops("push", name=name)
    with pytest.raises(Refused, match="no remote"):
        devops("push", remote=str(tmp_path / "remote"))
    with pytest.raises(Refused, match="nothing is ever forced"):
        devops("push")
    devops("fetch")
    assert "Merged" in devops("merge", name="origin/main")
    devops("push")

    upstream({"src/app.py": "value = 2\n", "AGENTS.md": "A person's new rule\n"})
    deliver({"src/app.py": "value = 3\n"})
    devops("fetch")
    assert "conflicts in src/app.py" in devops("merge", name="origin/main")
    approve(project)
    with pytest.raises(Refused, match="conflict markers"):
        commit(project)
    with pytest.raises(Refused, match="before you tag"):
        devops("tag", name="v1")
    deliver({"src/app.py": "value = 5\n"})
    devops("branch", name="feature/x")
    devops("push")

    assert len(git(tmp_path / "remote", "log", "-1", "--format=%p", "feature/x").split()) == 2
    assert git(project, "status", "--short") == "" and "Crew-Authors: backend" in trailers(project)


def test_a_patch_from_outside_needs_consent_and_the_gates(project):
    def patch(*change):
        subprocess.run(change, cwd=project, check=True)
        text = git(project, "diff", "HEAD") + "\n"
        git(project, "reset", "-q", "--hard")
        return person(
            project, "request-commit", "-", "--from", "a contractor", "-m", "Rename the app", input=text
        )

    assert "only a person may" in patch("git", "mv", "AGENTS.md", "notes.md").stderr
    assert person(project, "request-commit", "README.md", "--from", "x", "-m", "y").returncode == 2
    assert "R1" in patch("git", "mv", "src/app.py", "src/main.py").stdout
    with Agent(project, "devops") as devops:
        assert "awaits consent" in devops.tool("crew_git", action="status")
        with pytest.raises(Refused, match="owner's consent"):
            devops.tool("crew_git", action="apply", request="R1")
        person(project, "consent", "R1")
        devops.tool("crew_git", action="apply", request="R1")
        with pytest.raises(Refused, match="no verdict"):
            devops.tool("crew_git", action="commit", request="R1")
        approve(project)
        devops.tool("crew_git", action="commit", request="R1")

    assert committed(project) == ["D", "src/app.py", "A", "src/main.py"]
    for line in ("Requested-By: a contractor", "Agreed-By: Owner", "Committed-By: devops"):
        assert line in trailers(project)
    assert person(project, "requests").stdout == "No open requests.\n"


def test_commits_and_tags_are_signed_as_the_person_has_set_up(project, tmp_path):
    signer = tmp_path / "signer"
    signature = "-----BEGIN PGP SIGNATURE-----\\n\\nmine\\n-----END PGP SIGNATURE-----\\n"
    signer.write_text(
        f"#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED ' >&2\nprintf -- '{signature}'\n"
    )
    signer.chmod(0o755)
    for key, value in {"gpg.program": signer, "commit.gpgSign": "true", "tag.gpgSign": "true"}.items():
        git(project, "config", key, value)
    work(project, {"src/b.py": "b = 1\n"})
    approve(project)
    commit(project)
    with Agent(project, "devops") as devops:
        devops.tool("crew_git", action="tag", name="v1")

    assert all("PGP SIGNATURE" in git(project, "cat-file", "-p", name) for name in ("HEAD", "v1"))
