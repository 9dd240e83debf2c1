import os
import shutil
import subprocess
import sys

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.hooks import health, installing, scripts
from ocrew_guard.sandbox import git_locks
from tests.guard.driver import Agent, Refused, person, put, try_git
from tests.support import tools
from tests.support.projects import git

LOGGING_HOOK = (
    '#!/bin/sh\n. "$(dirname "$0")/helper.sh"\necho "$(basename "$0") $WORD $(cat | wc -l)" >> "$LOG"\n'
)


def add_hooks(folder, *names):
    put(folder, {"helper.sh": "WORD=helped\n"} | dict.fromkeys(names, LOGGING_HOOK))
    for name in names:
        (folder / name).chmod(0o755)


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    (tmp_path / "log").touch()
    return lambda: (tmp_path / "log").read_text().split()


def blocked_by_claim(project):
    with Agent(project, "backend") as backend:
        backend.tool("crew_claim", paths=["src"])
        put(project, {"src/app.py": "changed\n"})
        return "claimed by backend" in try_git(project, "commit", "-am", "Change").stderr


def test_a_fresh_clone_is_healthy_before_its_first_start(project, tmp_path):
    git(tmp_path, "clone", "-q", project, "clone")
    assert "ok    hooks: nothing is claimed" in person(tmp_path / "clone", "health").stdout


def test_existing_hooks_keep_their_name_helpers_and_input(project, tmp_path, log):
    hooks = project / ".git/hooks"
    add_hooks(hooks, "pre-commit", "pre-push")
    person(project, "install")
    person(project, "install")
    git(tmp_path, "init", "-q", "--bare", "remote")

    assert blocked_by_claim(project)
    git(project, "commit", "-qam", "Change")
    git(project, "push", "-q", tmp_path / "remote", "main")
    assert log() == ["pre-commit", "helped", "0", "pre-push", "helped", "1"]

    person(project, "uninstall")
    assert (hooks / "pre-push").read_text() == LOGGING_HOOK and not (hooks / "reference-transaction").exists()


@pytest.mark.slow
def test_husky_is_chained_in_every_worktree(project, tmp_path, log):
    install_husky = ["node", tools.npm_package("husky", "husky@9.1.7") / "bin.js"]
    add_hooks(project / ".husky", "pre-commit", "post-commit")
    subprocess.run(install_husky, cwd=project, check=True)
    person(project, "install")
    subprocess.run(install_husky, cwd=project, check=True)  # as every `npm install` does
    git(project, "worktree", "add", "-q", tmp_path / "linked")

    git(project, "commit", "--allow-empty", "-qm", "Chained")
    assert log() == ["pre-commit", "helped", "0", "post-commit", "helped", "0"]
    assert person(project, "health").stdout.count("ok    hooks") == 2
    assert blocked_by_claim(tmp_path / "linked")

    moved = shutil.copytree(project, tmp_path / "moved", symlinks=True)
    assert git(moved, "config", "core.hooksPath") == ".husky/_"
    person(project, "uninstall")
    assert git(project, "config", "--get-all", "core.hooksPath") == ".husky/_"


def test_a_hooks_folder_that_links_to_tracked_files_is_left_alone(project, log):
    add_hooks(project / "hooks", "pre-commit")
    shutil.rmtree(project / ".git/hooks")
    (project / ".git/hooks").symlink_to("../hooks")

    assert blocked_by_claim(project)
    git(project, "commit", "-qam", "Change")
    assert log() == ["pre-commit", "helped", "0"]
    with pytest.raises(Refused, match="is protected"):
        Agent(project, "backend").edit("hooks/pre-push", "x")
    assert sorted(path.name for path in (project / "hooks").iterdir()) == ["helper.sh", "pre-commit"]


@pytest.mark.slow
@pytest.mark.parametrize("broken", [".ocrew/guard/source.txt", ".ocrew/settings.json"])
def test_a_broken_guard_says_so_at_a_commit_with_the_way_past(project, broken):
    person(project, "claim", "take", "src")
    put(project, {broken: "def ("})
    refused = try_git(project, "commit", "-am", "Change")
    assert refused.returncode == 1 and "THE GUARD IS BROKEN" in refused.stderr
    assert "git commit --no-verify" in refused.stderr
    git(project, "commit", "--no-verify", "-qam", "Change")


def test_while_nothing_is_claimed_a_commit_meets_no_hook_of_ours(project, tmp_path, log):
    put(tmp_path, {"bin/python3": "#!/bin/sh\nexit 9\n"})
    (tmp_path / "bin/python3").chmod(0o755)
    path = f"{tmp_path}/bin:{os.environ['PATH']}"

    def commit():
        return try_git(project, "commit", "--allow-empty", "-m", "Mine", PATH=path).returncode

    def hooks():
        return [hook.name for hook in (project / ".git/hooks").iterdir() if not hook.suffix]

    with Agent(project, "backend") as backend:
        assert hooks() == []
        backend.edit("src/app.py", "value = 2\n")
        assert (hooks(), commit()) == (["pre-commit"], 1)
    assert hooks() == [] and health.examine(Project(str(project)), str(project))[0] == "ok"

    with Agent(project, "backend") as backend:
        backend.edit("src/app.py", "value = 3\n")
        add_hooks(project / ".git/hooks", "pre-commit")
    assert (project / ".git/hooks/pre-commit").read_text() == LOGGING_HOOK
    Agent(project, "backend")  # from now on ours stays in front of theirs, and still starts no Python
    assert (commit(), log()) == (0, ["pre-commit", "helped", "0"])


def test_an_agents_git_meets_hooks_of_its_own(project, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(project, "worktree", "add", "-q", tmp_path / "linked")
    as_agent = [f"{key}={value}" for key, value in git_locks.config(Project(str(project))).items()]
    options = [word for setting in as_agent for word in ("-c", setting)]
    for command in (["update-ref", "refs/heads/new", "HEAD"], ["tag", "v1"]):
        assert "may not commit, tag" in try_git(tmp_path / "linked", *options, *command).stderr
        assert try_git(project, *command).returncode == 0
    assert "may not commit, tag" in try_git(project, *options, "hook", "run", "pre-push").stderr


def git_files(project):
    """The config and the hooks, with their modes."""
    paths = [project / ".git/config", *project.glob(".git/hooks*"), *project.glob(".git/hooks*/*")]
    return {str(path): (path.is_file() and path.read_bytes(), path.lstat().st_mode) for path in paths}


def pre_commit(project, monkeypatch):
    def pip(folder):
        tools.run_installer(
            sys.executable, "-m", "uv", "pip", "install", "--target", folder, "pre-commit==4.3.0"
        )

    monkeypatch.setenv("PYTHONPATH", str(tools.installed("pre-commit", ["pre-commit==4.3.0"], pip)))
    hook = "{id: note, name: note, language: system, entry: sh -c 'echo ran >> $LOG', always_run: true}"
    put(project, {".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{hook}]}}]\n"})
    return [sys.executable, "-m", "pre_commit", "install"]


def husky(project, monkeypatch):
    put(project, {".husky/pre-commit": "echo ran >> $LOG\n"})
    return ["node", tools.npm_package("husky", "husky@9.1.7") / "bin.js"]


def lefthook(project, monkeypatch):
    folder = tools.npm_package("lefthook", f"lefthook-{tools.PLATFORM}@2.3.3") / "bin"
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    put(project, {"lefthook.yml": "pre-commit:\n  jobs:\n    - run: echo ran >> $LOG\n"})
    return ["lefthook", "install"]


@pytest.mark.slow
@pytest.mark.parametrize("manager", [pre_commit, husky, lefthook])
@pytest.mark.parametrize("first", ["manager", "ocrew"])
def test_a_hook_manager_works_whichever_came_first(project, log, monkeypatch, manager, first):
    crew, command = Project(str(project)), manager(project, monkeypatch)
    git(project, "add", "-A")
    if first == "manager":
        installing.uninstall(crew)
        subprocess.run(command, cwd=project, check=True)
        installing.install(crew)
        assert health.examine(crew, crew.top)[0] == "ok"

    for number in (1, 2):
        subprocess.run(command, cwd=project, check=True)
        assert health.examine(crew, crew.top)[0] != "fail"
        put(project, {"README.md": f"Version {number}\n"})
        runs = len(log())
        git(project, "commit", "-qam", "Nothing is claimed")
        assert len(log()) == runs + 1

        person(project, "claim", "take", "src")
        assert health.examine(crew, crew.top)[0] == "ok"
        put(project, {"README.md": "Unclaimed\n", "src/app.py": f"value = 1{number}\n"})
        git(project, "-c", "user.name=Colleague", "commit", "-qm", "Beside the claim", "README.md")
        assert len(log()) == runs + 2
        assert "is claimed" in try_git(project, "-c", "user.name=Colleague", "commit", "-am", "In it").stderr
        person(project, "claim", "release")

    installing.uninstall(crew)
    left = git_files(project)
    assert not any(b"ocrew" in (content or b"").replace(b"ocrew-tests", b"") for content, _ in left.values())
    subprocess.run(command, cwd=project, check=True)
    assert git_files(project) == left


@pytest.mark.slow
@pytest.mark.parametrize("manager", [husky, lefthook])
def test_a_manager_that_comes_during_a_claim_is_noticed_and_the_check_comes_back(
    project, monkeypatch, manager
):
    crew = Project(str(project))
    Agent(project, "backend").edit("src/app.py", "value = 2\n")
    subprocess.run(manager(project, monkeypatch), cwd=project, check=True)
    assert health.examine(crew, crew.top)[0] == "fail"
    installing.repair(crew)
    assert health.examine(crew, crew.top)[0] == "ok"
    assert "claimed by backend" in try_git(project, "commit", "-am", "Change").stderr


@pytest.mark.slow
@pytest.mark.parametrize("before", ["own hooks", "linked hook", "no folder", "hooksPath"])
def test_uninstalling_gives_back_hooks_and_config_exactly(project, before):
    installing.uninstall(Project(str(project)))
    hooks = project / ".git/hooks"
    if before == "own hooks":
        add_hooks(hooks, "pre-commit", "commit-msg")
    elif before == "linked hook":
        (hooks / "pre-commit").symlink_to("../../README.md")
    elif before == "no folder":
        shutil.rmtree(hooks)
    else:
        git(project, "config", "core.hooksPath", ".githooks")
    had = git_files(project)

    Agent(project, "backend").edit("src/app.py", "value = 2\n")
    assert git_files(project) != had
    shutil.rmtree(project / ".ocrew")
    installing.uninstall(Project(str(project)))
    assert git_files(project) == had


@pytest.mark.slow
def test_the_hooks_of_0_1_0_give_way_to_the_persons_own(project, log):
    hooks, aside = project / ".git/hooks", project / ".git/hooks-chained"
    old = f"#!/bin/sh\n{scripts.SIGNATURE}\nexit 1\n"
    put(hooks, dict.fromkeys(("pre-commit", "commit-msg", "pre-push", "reference-transaction"), old))
    add_hooks(hooks, "post-merge")
    add_hooks(aside, "pre-commit", "pre-push")
    (aside / "helper.sh").unlink()
    (aside / "helper.sh").symlink_to("../hooks/helper.sh")
    assert "fail  hooks" in person(project, "health").stdout

    person(project, "install")
    assert [hook.name for hook in hooks.iterdir() if scripts.is_ours(hook)] == ["pre-commit"]
    assert (hooks / "pre-push").read_text() == LOGGING_HOOK
    git(project, "commit", "--allow-empty", "-qm", "Chained")
    assert log() == ["pre-commit", "helped", "0"]
