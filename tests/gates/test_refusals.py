"""What stops a commit or a push, and where that shows."""

import pytest

from tests.gates.steps import deliver, devops, gate, start_with
from tests.guard.driver import Agent, Refused, approve, commit, configure, person, put, try_git, work
from tests.support.projects import git

pytestmark = pytest.mark.slow

KEY = "AKIA" + "Q7ZP2LW6XC4VB5NM"


@pytest.fixture
def remote(project, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", project, "remote")
    git(project, "remote", "add", "origin", tmp_path / "remote")
    return tmp_path / "remote"


def status(project):
    return " ".join(person(project, "status").stdout.split())


def test_a_new_key_stops_the_commit_and_an_old_or_marked_one_does_not(project):
    start_with(project, {"src/old.py": f"key = '{KEY}'\n"})
    with pytest.raises(Refused, match=r"src/b\.py:2 holds an AWS key") as refusal:
        deliver(project, {"src/b.py": f"\nkey = '{KEY}'", "src/old.py": f"key = '{KEY}'\nmore = 1\n"})
    assert KEY not in str(refusal.value) and "old.py" not in str(refusal.value)
    assert "Committed" in deliver(project, {"src/b.py": f"key = '{KEY}'  # ocrew:allow-secret"})


def test_the_status_lists_what_the_commit_refuses_and_then_the_refusal(project):
    put(project, {"src/app.py": "mine = 1\n"})
    work(project, {"src/app.py": "mine = 1\ncrew = 2\n", "src/b.py": KEY, "src/c.py": ""})
    gate(project)
    approve(project)
    person(project, "claim", "take", "src/c.py")
    before = devops(project, "status")
    with pytest.raises(Refused) as refusal:
        commit(project)

    shown = status(project)
    for cause in ("holds a person's uncommitted edit", "holds an AWS key", "src/c.py is claimed"):
        assert cause in before and cause in str(refusal.value) and shown.count(cause) == 1
    assert "gates are passed" not in before and "The last commit was refused" in shown
    person(project, "claim", "release")
    commit(project, paths=["src/c.py"])
    assert "was refused" not in status(project)


def test_a_refusal_is_not_repeated_once_the_person_has_dealt_with_it(project):
    work(project, {"src/b.py": ""})
    approve(project)
    person(project, "claim", "take", "src/b.py")
    with Agent(project, "devops") as agent:
        with pytest.raises(Refused):
            agent.tool("crew_git", action="commit", message="Add b")
        assert "The last commit was refused" in agent.tool("crew_git", action="status")
        person(project, "claim", "release")
        assert "was refused" not in agent.tool("crew_git", action="status")
        person(project, "claim", "take", "src/b.py")
        person(project, "override", "claim", "--reason", "Go ahead")
        assert "was refused" not in agent.tool("crew_git", action="status")


def test_a_refused_push_ends_when_the_person_pushes(project, remote):
    git(project, "fetch", "-q")
    start_with(project, {"wip.txt": ""})
    with pytest.raises(Refused):
        devops(project, "push")
    assert "The last push was refused" in status(project)
    git(project, "push", "-q", "origin", "main")
    assert "was refused" not in status(project)


def test_one_call_branches_commits_and_pushes(project, remote):
    said = deliver(project, {"src/b.py": ""}, name="feature/b", push=True)
    assert "Pushed feature/b" in said and git(remote, "rev-parse", "feature/b") == git(
        project, "rev-parse", "@"
    )
    with pytest.raises(Refused, match="The branch main exists"):
        commit(project, name="main")
    devops(project, "tag", name="v1", push=True)
    assert git(remote, "tag") == "v1"


def test_a_persons_unpublished_commits_need_their_consent(project, remote):
    git(project, "fetch", "-q")
    git(project, "switch", "-qc", "wip")
    start_with(project, {"wip.txt": ""})
    git(project, "tag", "draft")
    git(project, "switch", "-q", "main")
    for action, name in (("merge", "wip"), ("push", "wip"), ("push", "draft")):
        with pytest.raises(Refused, match=r'not published: \w+ "By a person".*override publish'):
            devops(project, action, name=name)
    assert "The last push was refused" in status(project) and git(remote, "branch") == "* main"

    person(project, "override", "publish", "--reason", "It is ready")
    devops(project, "merge", name="wip", push=True)
    assert git(remote, "rev-parse", "main") == git(project, "rev-parse", "wip")
    assert "was refused" not in status(project)


def test_consent_covers_neither_a_later_commit_nor_an_amended_one(project, remote):
    deliver(project, {"src/b.py": ""})
    person(project, "override", "publish", "--reason", "Whatever there is")
    put(project, {"src/b.py": "private = 1\n"})
    try_git(project, "commit", "-qa", "--amend", "--no-edit", GIT_COMMITTER_DATE="2099-01-01T00:00:00")
    with pytest.raises(Refused, match="not published"):
        devops(project, "push")


def test_what_a_person_resolves_or_stages_during_a_merge_stays_out_of_it(project, remote):
    git(project, "switch", "-qc", "theirs")
    start_with(project, {"src/app.py": "value = 2\n", "README.md": "theirs\n"})
    git(project, "push", "-q", "origin", "theirs")
    git(project, "switch", "-q", "main")
    start_with(project, {"src/app.py": "value = 3\n", "README.md": "ours\n"})
    devops(project, "merge", name="theirs")
    put(project, {"diary.txt": "private\n", "README.md": "half resolved\n"})
    git(project, "add", "diary.txt", "README.md")
    with pytest.raises(Refused, match=r"\nREADME\.md, diary\.txt holds a person's"):
        deliver(project, {"src/app.py": "value = 5\n"})


@pytest.mark.parametrize("used", ["value", "other"])
def test_a_merge_without_conflicts_is_committed_only_if_its_tree_passes(project, remote, used):
    configure(project, test_command="for file in src/*.py; do python3 $file || exit 1; done")
    start_with(project, {"src/app.py": "value = other = 1\n"})
    git(project, "switch", "-qc", "theirs")
    start_with(project, {"src/use.py": f"from app import {used}\n"})
    git(project, "push", "-q", "origin", "theirs")
    git(project, "switch", "-q", "main")
    deliver(project, {"src/app.py": "value = 1\n"})
    before = git(project, "rev-parse", "HEAD")

    said = devops(project, "merge", name="theirs", push=True)
    if used == "other":
        assert "tests fail on the merged tree" in said and "ImportError" in said and "Pushed" not in said
        assert git(project, "rev-parse", "HEAD") == before
        deliver(project, {"src/use.py": "from app import value\n"})
    parents, message = git(project, "log", "-1", "--format=%p%n%B").split("\n", 1)
    assert len(parents.split()) == 2 and "Crew-Tests: passed" in message
