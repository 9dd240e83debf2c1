"""An owner's deny of `read` holds for commands and in the sandbox."""

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.policy.reading import untracked_closed
from tests.guard.driver import put
from tests.rules.crew import LAST_READ, Crew, add_rules
from tests.support.projects import git, make_project

TRACKED = ("api/appsettings.json", "vault/README.md", "src/app.py")
UNTRACKED = ("web/appsettings.json", "vault/new.txt", "data/a/1.csv", "data/2.csv", "notes.txt", ".env")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("reading") / "app")
    add_rules(project, "backend", LAST_READ, '"*appsettings.json": deny', '"vault/*": deny', '"data/*": deny')
    put(project, dict.fromkeys(TRACKED, "content\n"))
    (project / "link.txt").symlink_to("api/appsettings.json")
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Start")
    put(project, dict.fromkeys(UNTRACKED, "content\n") | {"dev.pem": "-----BEGIN PRIVATE KEY-----\n"})
    return project


def test_a_command_that_names_a_closed_file_is_refused(project):
    commands = [
        *("cat api/appsettings.json", "cd api && head -1 ./appsettings.json", "jq . < api/appsettings.json"),
        *("cat api/*.json", "f=api/appsettings.json; cat $f", "sh -c 'cat api/appsettings.json'"),
        *("git show HEAD:api/appsettings.json", "git diff -- api/appsettings.json", "cat link.txt"),
        *("grep -e x api/appsettings.json", "grep -r x vault", "cp api/appsettings.json /tmp/a"),
        *("python3 -c \"print(open('api/appsettings.json').read())\"", "curl -d @web/appsettings.json a"),
        *("source api/appsettings.json", "cat .env", "timeout 5 sed -n 1p .env", "dd if=vault/new.txt"),
        *("git log -p -- .env", "git diff --stat -p -- .env", "grep -n A .env", "cat dev.pem"),
    ]
    crew = Crew(project)

    assert crew.refused("backend", commands) == commands
    assert '"*appsettings.json": deny' in crew.refusal("backend", "bash", commands[0])
    assert crew.refusal("frontend", "bash", commands[0]) is None


def test_programs_may_load_it_and_commands_may_mention_it(project):
    commands = [
        *("cd api && dotnet run", "ls -l api/appsettings.json vault", "grep -rn api/appsettings.json src"),
        *("echo api/appsettings.json >> .gitignore", "git check-ignore web/appsettings.json", "cat src/*"),
        *("grep -r x . --exclude api/appsettings.json", "git diff -- . ':!vault'", "grep -rn x *"),
    ]
    assert Crew(project).refused("backend", commands) == []


@pytest.mark.parametrize("major", [1, 2])
def test_the_sandbox_is_to_hide_only_what_git_does_not_track(project, major):
    rulebook = Crew(project).rulebook(major)

    hidden = untracked_closed(Project(str(project)), rulebook.of("backend"))

    assert sorted(hidden) == ["data", "vault/new.txt", "web/appsettings.json"]
    assert untracked_closed(Project(str(project)), rulebook.of("frontend")) == []
