"""Following the steps that ocrew prints ends with the crew on the default branch, and work that can merge."""

import re
import shlex

import pytest

from tests.forge.clones import Clone, ocrew, show_workflows_to_gitea
from tests.support.projects import git

SECOND_JOB = """\
  docs:
    name: Docs [fast]
    runs-on: {label}
    steps:
      - run: "true"
"""


def printed_forge_step(done):
    assert done.returncode == 0, done.stdout + done.stderr
    (command,) = re.findall(r"(?m)^  ocrew (forge.*?) +#", done.stdout)
    return shlex.split(command)


def set_up(root, *arguments):
    done = ocrew(*arguments, cwd=root)
    assert done.returncode == 0, done.stdout + done.stderr
    return " ".join(done.stdout.split())


def has_crew(clone):
    return clone.host.call("GET", f"/repos/{clone.name}/contents/.opencode/agents/backend.md").is_success


def open_work(clone):
    """A pull request by an account that protection holds. Returns its number, and that account's token."""
    bot, token = clone.host.user(clone.host.crew_scopes)
    clone.host.add_writer(clone.name, bot)
    git(clone.root, "switch", "-qc", "work")
    clone.commit("work.txt", "done")
    clone.push()
    number = clone.api("POST", "/pulls", token=token, head="work", base="main", title="Work")["number"]
    clone.host.approve(clone.name, number)
    return number, token


def assert_work_merges_once_checked(clone, run):
    assert has_crew(clone)
    number, token = open_work(clone)
    assert not clone.merge(number, token=token).is_success
    run(clone.name, number)
    answer = clone.merge(number, token=token)
    assert answer.is_success, answer.text


@pytest.fixture
def existing(host, proxy, tmp_path):
    """A repository on the forge, from before it had a crew."""
    root = tmp_path / "shop"
    git(tmp_path, "init", "-q", root)
    Clone(root, host, "").commit("app.py", "x = 1\n")
    return Clone.pushed(root, host, proxy)


def adopt(clone):
    step = printed_forge_step(ocrew("adopt", "-d", f"forge={clone.host.kind}", cwd=clone.root))
    git(clone.root, "add", "-A")
    git(clone.root, "commit", "-qm", "Adopt the crew")
    show_workflows_to_gitea(clone)
    return step


@pytest.mark.parametrize(
    ("host", "visibility"), [("gitea", []), ("github", []), ("github", ["--public"])], indirect=["host"]
)
def test_from_new(host, proxy, tmp_path, visibility):
    clone = Clone(tmp_path / "shop", host, f"{host.organisation()}/shop")
    answers = f"-dforge={host.kind}", f"-dforge_url={proxy.url}", f"-dforge_repo={clone.name}"
    step = printed_forge_step(ocrew("new", clone.root, "--defaults", *answers))
    show_workflows_to_gitea(clone)
    with host.runner(clone.owner) as run:
        set_up(clone.root, *step, *visibility)
        assert_work_merges_once_checked(clone, run)


def test_from_adopt(existing, host):
    step = adopt(existing)
    (existing.root / "app.py").write_text("uncommitted work\n")
    with host.runner(existing.owner) as run:
        set_up(existing.root, *step)
        assert git(existing.root, "status", "--short") == "M app.py"
        assert_work_merges_once_checked(existing, run)


@pytest.mark.parametrize(
    ("host", "obstacle"),
    [("gitea", "protected"), ("github", "protected"), ("github", "on a branch")],
    indirect=["host"],
)
def test_from_adopt_by_way_of_a_pull_request(existing, host, obstacle):
    if obstacle == "protected":
        host.protect(existing.name, "main")
    else:
        git(existing.root, "switch", "-qc", "try-the-crew")
    step = adopt(existing)
    with host.runner(existing.owner) as run:
        for _ in range(2):
            assert "After the merge, pull and run `ocrew forge` again" in set_up(existing.root, *step)
        assert list(existing.issues()) == [1] and not has_crew(existing)
        assert host.required_checks(existing.name) == []
        assert host.merge_as_owner(existing.name, 1).is_success
        set_up(existing.root, *step)
        assert_work_merges_once_checked(existing, run)


def test_nothing_is_locked_before_the_crew_can_be_pushed(existing, host, proxy):
    ocrew("adopt", "-d", f"forge={host.kind}", cwd=existing.root)
    assert "Commit the crew's files" in ocrew("forge", cwd=existing.root).stderr
    existing.commit("theirs.txt", "a teammate's")
    existing.push()
    git(existing.root, "reset", "-q", "HEAD~")
    git(existing.root, "add", "-A")
    git(existing.root, "commit", "-qm", "Adopt the crew")
    assert "git pull --rebase origin main" in ocrew("forge", cwd=existing.root).stderr
    assert {method for method, *_ in proxy.requests} == {"GET"}


def test_a_red_second_job_holds_the_merge(clone, host):
    path = f".{host.kind}/workflows/ci.yml"
    label = {"forgejo": "docker", "github": "ubuntu-latest"}[host.kind]
    clone.commit(path, (clone.root / path).read_text() + SECOND_JOB.format(label=label))
    show_workflows_to_gitea(clone)
    clone.push()
    with host.runner(clone.owner) as run:
        set_up(clone.root, "forge")
        number, token = open_work(clone)
        run(clone.name, number, {"docs": "Broken link."})
        assert not clone.merge(number, token=token).is_success
        clone.commit("work.txt", "mended")
        clone.push()
        run(clone.name, number)
        host.approve(clone.name, number)
        assert clone.merge(number, token=token).is_success
