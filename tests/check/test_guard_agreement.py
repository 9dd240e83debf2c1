"""`explain` and the guard at work give one answer, and so does the sandbox where `explain` foretells it."""

import functools
import shutil

import pytest

from tests.check.repos import report
from tests.guard.driver import Agent, Refused, configure, put
from tests.rules.crew import Crew
from tests.support.projects import git, make_project

FILES = ("src/a.py", "CLAUDE.md", ".env", ".env.example", "deploy.key", "notes/plain.txt")
PATHS = [
    *FILES,
    *("AGENTS.md", "agents.md", "opencode.json", ".opencode/agents/new.md", ".ocrew/settings.json"),
    *(".git/config", "sub/.git/HEAD", ".forgejo/workflows/crew.yml", ".forgejo/workflows/ci.yml"),
    *("web/.env.local", "SERVER.PEM", "src/../.env", "to-secret", "to-source", "src/environment.py"),
    *("~/.ssh/config", "~/.aws/credentials", "~/.gitconfig", "~/.config/opencode/x.json", "~/notes.txt"),
]
SHELL = [
    *(("backend", f"git {words}") for words in ("status", "diff", "log -1", "tag", "tag -l", "tag v1")),
    *(("backend", f"git {words}") for words in ("add src", "-C . commit --allow-empty -m x", "stash")),
    *(("backend", f"git {words}") for words in ("clean -f", "restore src", "reset --hard", "switch -c x")),
    *(("backend", f"git {words}") for words in ("rm src/a.py", "mv src/a.py b.py", "revert --no-edit HEAD")),
    *(("backend", f"git {words}") for words in ("branch", "branch --list", "branch topic")),
    *(("backend", f"cat {path}") for path in (".env", ".env.example", "deploy.key", "~/.ssh/config")),
    *(("backend", f"echo x > {path}") for path in ("src/b.py", "AGENTS.md", "CLAUDE.md", "opencode.json")),
    *(("reviewer", command) for command in ("echo x > src/c.py", "git diff 2> /dev/null", "cat src/a.py")),
    *(("devops", command) for command in ("cat deploy.key", "cat .env", "env git add src")),
]


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("agreement") / "app")
    put(project, dict.fromkeys(FILES, "content\n"))
    (project / "AGENTS.md").unlink()
    for link, target in {"AGENTS.md": "CLAUDE.md", "to-secret": ".env", "to-source": "src/a.py"}.items():
        (project / link).symlink_to(target)
    settings = project / ".ocrew/settings.json"
    needs = '"needs": {"devops": {"files": ["deploy.key"]}}'
    settings.write_text(settings.read_text().replace('"needs": {}', needs))
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Start the app")
    return project


@pytest.fixture
def project(pristine, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    put(tmp_path / "home", {".ssh/config": "content\n"})
    return shutil.copytree(pristine, tmp_path / "app", symlinks=True).resolve()


@functools.cache
def rulebook_of(project):
    return Crew(project).rulebook(2)


def is_refused(agent, event, tool, **args):
    try:
        agent.ask(event, tool=tool, args=args, rulebook=rulebook_of(agent.project))
    except Refused:
        return True
    return False


def assert_agreement(project, refused):
    crew = Crew(project)
    assert {call: real for call, real in refused.items() if real != bool(crew.refusal(*call))} == {}
    assert set(refused.values()) == {True, False}


@pytest.mark.slow
def test_reads_and_edits(project):
    refused = {}
    for role in ("backend", "reviewer"):
        with Agent(project, role) as agent:
            for tool in ("read", "edit"):
                refused |= {
                    (role, tool, path): is_refused(agent, "before", tool, path=path) for path in PATHS
                }
    assert_agreement(project, refused)


def test_personal_settings_count(project):
    put(project, {".ocrew/local/settings.json": '{"protected": ["infra/*"]}'})
    answer = report(project, "explain", "backend", "edit", "infra/main.tf")

    assert (answer["outcome"], answer["action"]) == ("deny", "allow")
    with pytest.raises(Refused) as refused:
        Agent(project, "backend").edit("infra/main.tf", "x")
    assert str(refused.value) == answer["guard"]


@pytest.mark.slow
def test_delegation_and_the_tools_of_one_role(project):
    refused = {}
    with Agent(project, "orchestrator", parent="") as agent:
        for name in ("build", "plan", "research"):
            refused["orchestrator", "task", name] = is_refused(agent, "before", "task", subagent_type=name)
    put(project, {"src/a.py": "changed\n"})
    for role in ("backend", "devops", "reviewer"):
        with Agent(project, role) as agent:
            refused[role, "crew_git", "*"] = is_refused(agent, "tool", "crew_git", action="status")
            refused[role, "crew_review", "*"] = is_refused(agent, "tool", "crew_review", verdict="approve")
    assert_agreement(project, refused)


@pytest.mark.slow
def test_commands_in_the_sandbox(project):
    configure(project, sandbox={"mode": "required"})
    refused = {}
    for role, command in SHELL:
        with Agent(project, role) as agent:
            # Programs may load these files, so it is the role's rules that stop a command which names one.
            if command.startswith("cat") and is_refused(agent, "before", "shell", command=command):
                refused[role, "bash", command] = True
                continue
            try:
                output = agent.shell(f"{command} && echo succeeded")
            except Refused:
                output = ""
        # A hidden file reads as an empty one.
        refused[role, "bash", command] = (
            "content" if command.startswith("cat") else "succeeded"
        ) not in output
        if role == "reviewer" and command.startswith("echo"):  # its writes succeed, and are discarded
            refused[role, "bash", command] = not (project / command.split()[-1]).exists()
    assert_agreement(project, refused)
