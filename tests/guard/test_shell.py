"""An agent's shell, with bubblewrap and without."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest

from tests.gates.steps import start_with
from tests.guard.driver import Agent, Refused, configure, person, put, state
from tests.support.projects import git


@pytest.fixture(params=["required", "off"])
def backend(request, project):
    configure(project, sandbox={"mode": request.param})
    return Agent(project, "backend")


@pytest.mark.slow
def test_installs_caches_and_dev_servers_work(project, backend):
    package = {"name": "app", "dependencies": {"local": "file:local-1.0.0.tgz"}}
    local = {"local/package.json": '{"name": "local", "version": "1.0.0"}', "local/AGENTS.md": "Theirs\n"}
    put(project, local | {"package.json": json.dumps(package)})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    fetch = f"python3 -c \"from urllib.request import *; print(urlopen('http://127.0.0.1:{port}/README.md').read())\""

    installed = backend.shell(
        "npm pack -s ./local && npm install -s --offline && python3 -m venv --without-pip .venv"
    )
    cached = backend.shell("mkdir -p ~/.cache/tool && touch ~/.cache/tool/x $(mktemp) && echo cached")
    pid = backend.shell(f"python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 & echo $!").strip()
    served = backend.shell(
        f"for _ in $(seq 300); do {fetch} 2>/dev/null && break; sleep 0.1; done; kill {pid}"
    )

    assert (project / "node_modules/local/AGENTS.md").exists()
    assert installed.count("[ocrew]") == 1 and "[ocrew] local-1.0.0.tgz changed during" in installed
    assert (cached, served) == ("cached\n", "b'# App\\n'\n")
    assert state(project).worktree(".").authors["package-lock.json"] == ["backend"]


def test_ruff_leaves_the_guard_alone(project, backend):
    ruff = f"{sys.executable} -m ruff"
    said = backend.shell(f"echo 'x=1' > a.py && {ruff} format -q . && {ruff} check -q --fix . && cat a.py")
    assert said == "x = 1\n"


def test_a_formatter_runs_through_and_leaves_protected_files_as_they_were(project):
    configure(project, sandbox={"mode": "required"})
    protected = (".githooks/check.py", "src/AGENTS.md")
    script = "import sys\nfor name in sys.stdin.read().split():\n    open(name, 'w').write('a = 1\\n')\n"
    start_with(project, dict.fromkeys((*protected, "a.py"), "a=1\n") | {"format": script})
    put(project, {"names": " ".join([*protected, "a.py"])})
    backend = Agent(project, "backend")

    assert backend.shell("python3 format < names && echo formatted") == "formatted\n"
    assert git(project, "diff", "--name-only") == "a.py"
    assert "Read-only" in backend.shell("echo src/AGENTS.md | python3 format")
    assert "Read-only" in backend.shell("xargs touch < names")


def test_git_is_free_in_a_tests_own_repository_and_locked_in_a_submodule(project, backend, tmp_path):
    steps = "git init -q && touch a && git add a && git commit -qm a && git tag v1 && git reset -q --hard"
    assert backend.shell(f"cd $(mktemp -d) && {steps} && git clean -fq && echo done") == "done\n"

    git(project, "clone", "-q", project, tmp_path / "own")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "own", "lib")
    put(project, {"lib/draft": "A person's\n"})
    assert "may not clean" in backend.shell("git -C lib clean -f")
    assert (project / "lib/draft").exists()


@pytest.mark.slow
def test_the_owner_names_what_a_role_needs(project, backend, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "npm-token-12345")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter2-hunter2@db/app")
    put(project, {".env": f"DATABASE_URL={os.environ['DATABASE_URL']}\n"})
    check = 'echo "${NPM_TOKEN:+token} $(printenv DATABASE_URL | grep -c hunter) $(grep -c URL .en?)"'
    assert backend.shell(check) == " 0 1\n"

    configure(project, needs={"backend": {"env": ["NPM_TOKEN", "DATABASE_URL"], "files": [".env"]}})
    assert backend.shell(check) == "token 1 1\n"
    assert "12345" not in backend.shell("echo $NPM_TOKEN") and "hunter2" not in backend.shell("cat .env")
    assert Agent(project, "frontend").shell(check) == " 0 1\n"


@pytest.mark.slow
def test_a_protected_file_that_is_moved_away_pauses_the_crew_until_a_person_accepts(project, backend):
    put(project, {"src/AGENTS.md": "rules\n"})
    assert "paused: src/AGENTS.md" in backend.shell("mv src lib")
    with pytest.raises(Refused, match="paused"):
        backend.tool("crew_test")
    backend.call("read", path="README.md")
    assert person(project, "health").returncode == 1

    person(project, "accept")
    assert backend.shell("cat lib/AGENTS.md.proposed") == "rules\n"


@pytest.mark.slow
def test_the_sandbox_closes_other_worktrees_logins_and_the_persons_config(project, tmp_path):
    configure(project, sandbox={"mode": "required"})
    git(project, "worktree", "add", "-q", tmp_path / "linked")
    put(tmp_path, {"linked/.env": "A=in-the-other-worktree\n"})
    home = Path.home()
    put(home, {".ssh/id_test": "private\n", ".local/share/opencode/auth.json": "login\n"})
    backend = Agent(project, "backend")

    seen = backend.shell("cat ~/.ssh/id_test ~/.local/share/opencode/auth.json ../linked/.env 2>/dev/null")
    said = backend.shell(
        "echo x > ../linked/README.md; git config --global user.name Agent; rm -rf .git .ocrew"
    )

    assert seen == "" and "ocrew guard open" in said
    assert git(tmp_path / "linked", "status", "--short") == git(project, "status", "--short") == ""
    assert git(project, "config", "user.name") == "Owner"
    for path in ("~/.ssh/id_test", "../linked/.env", f"/proc/{os.getpid()}/environ"):
        with pytest.raises(Refused, match="holds secrets"):
            backend.call("read", path=path)


def test_without_a_sandbox_refs_and_files_are_noticed_and_can_be_restored(project):
    configure(project, sandbox={"mode": "off"})
    start = git(project, "rev-parse", "HEAD")
    backend = Agent(project, "backend")
    put(project, {"AGENTS.md": "A person's edit between two commands\n"})
    assert backend.shell("true") == ""

    plumbing = "git -c core.hooksPath=/dev/null update-ref HEAD $(git commit-tree -p HEAD -m x HEAD^{tree})"
    said = backend.shell(f"{plumbing}; rm AGENTS.md .git/hooks/pre-commit; echo {{}} > opencode.jsonc")

    assert ".git/hooks/pre-commit, AGENTS.md, refs/heads/main changed" in said
    assert git(project, "rev-parse", "HEAD") != start
    person(project, "restore")
    assert git(project, "rev-parse", "HEAD") == start
    assert (project / "AGENTS.md").read_text() == "A person's edit between two commands\n"
    assert os.access(project / ".git/hooks/pre-commit", os.X_OK)
    assert (project / "opencode.jsonc.proposed").exists() and not (project / "opencode.jsonc").exists()


@pytest.mark.slow
def test_without_a_sandbox_a_write_by_the_reviewer_or_into_a_claim_is_noticed(project):
    configure(project, sandbox={"mode": "off"})
    assert "paused: src/app.py" in Agent(project, "reviewer").shell("echo x > src/app.py")
    person(project, "accept")

    Agent(project, "frontend").tool("crew_claim", paths=["web"])
    assert "web/a.js changed while your command ran" in Agent(project, "backend").shell(
        "mkdir web; echo x > web/a.js"
    )
    with pytest.raises(Refused, match="foreground"):
        Agent(project, "backend").call("shell", command="npm start", background=True)
