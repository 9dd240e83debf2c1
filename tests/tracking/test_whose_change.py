"""Which changes count as the crew's, beside other calls and a person."""

import os
import subprocess
import sys
import time

import pytest

from ocrew_guard.core import processes
from ocrew_guard.core.project import Project
from ocrew_guard.tracking import calls, losses, origins
from tests.guard.driver import Agent, Refused, put, state
from tests.support.opencode import wait_until
from tests.support.projects import git
from tests.tracking.sorting import begin, by_tool, lost, owners


def test_several_edits_to_one_file_in_one_reply_are_the_crews(project, delegate):
    backend = delegate("backend")
    ends = []
    for number in range(4):
        ends.append(begin(backend, "edit", path="src/app.py"))
        put(project, {"src/app.py": f"value = {number + 2}\n"})
    assert [end() for end in ends] == [""] * 4
    assert owners(project) == {"src/app.py": "crew"}


@pytest.mark.slow
def test_named_files_lock_files_and_formatting_need_no_round_trip(project, delegate):
    put(project, {"src/ugly.py": "x=1\n", "src/old.py": "old = 1\n", "package.json": "{}\n", "lib/a": "a\n"})
    git(project, "add", "-A")
    git(project, "commit", "-qm", "More")
    backend = delegate("backend")
    for command in (
        "cd src && echo 'a = 1' > a.py && sed -i s/1/2/ app.* && mv old.py new.py && cp a.py ../lib",
        "mkdir -p pkg/sub && touch pkg/sub/{b,c}.py && rm -r lib/a",
        "python3 -c \"open('src/made.py', 'w').write('m = 1\\n')\"",
        "perl -pi -e s/2/3/ README.md src/app.py; sort -o package.json package.json",
        "npm install -s --offline",
        f"{sys.executable} -m ruff format -q src",
    ):
        assert backend.shell(command) == ""
    assert set(owners(project).values()) == {"crew"}
    assert {"package-lock.json", "src/ugly.py", "pkg/sub/c.py", "src/old.py"} < set(owners(project))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "owner"),
    [
        ("sleep 2; cat notes.md src/app.py", "person"),
        ("pytest src/app.py notes.md", "unclear"),
        ("git diff src/app.py | sed -n 1,5p; find . -name notes.md", "person"),
        ("sed -n 's/a/b/w out.txt' README.md", "unclear"),
        ("ruff format .", "unclear"),
        ("npx eslint src/app.py; python3 train.py --config=src/app.py", "unclear"),
        ("mkdir -p src && cp README.md src/", "unclear"),
    ],
)
def test_what_a_person_saves_during_a_command_is_not_the_crews(project, delegate, command, owner):
    end = begin(delegate("backend"), "shell", command=command)
    put(project, {"notes.md": "Private\n", "src/app.py": "value = 1\nmine = 2\n"})
    assert ("take: true" in end()) == (owner == "unclear")
    assert owners(project) == {"notes.md": owner, "src/app.py": owner}


def test_an_installed_file_that_a_script_was_given_is_the_crews_if_it_changed(project, delegate):
    put(project, {"node_modules/a/read.js": "", "node_modules/a/patched.js": ""})
    backend = delegate("backend")
    written_at = (project / "node_modules/a/read.js").stat().st_ctime
    wait_until(lambda: time.time() > written_at + calls.CLOCK_SLACK_SECONDS)
    end = begin(backend, "shell", command="node fix.js node_modules/a/read.js node_modules/a/patched.js")
    put(project, {"node_modules/a/patched.js": "cheat"})
    end()
    assert origins.ignored_by_crew(Project(str(project))) == ["node_modules/a/patched.js"]


def test_a_lock_file_is_the_crews_behind_a_runner_too(project, delegate):
    end = begin(delegate("backend"), "shell", command="uv run pytest")
    put(project, {"uv.lock": "version = 1\n"})
    assert (end(), owners(project)) == ("", {"uv.lock": "crew"})


@pytest.mark.slow
def test_an_agent_takes_what_its_generator_made_and_nothing_of_the_persons(project, delegate):
    put(project, {"gen.sh": "mkdir -p gen; date +%N > gen/a.py\n", "gen/mine.py": "mine = 1\n"})
    backend = delegate("backend")
    assert "gen/a.py changed during a command" in backend.shell("sh gen.sh")
    with pytest.raises(Refused, match=r"Editing `gen/a\.py` is denied"):
        by_tool(delegate("qa"), "crew_claim", paths=["gen"], take=True)
    with pytest.raises(Refused, match="stay theirs"):
        by_tool(backend, "crew_claim", paths=["gen/mine.py"], take=True)
    by_tool(backend, "crew_claim", paths=["gen"], take=True)
    assert owners(project) == {"gen.sh": "person", "gen/a.py": "crew", "gen/mine.py": "person"}
    assert backend.shell("rm gen/a.py") == "" and lost(project) == []
    assert [(loss.path, loss.how) for loss in losses.load(Project(str(project)))] == [("gen/a.py", "taken")]


def test_a_persons_edit_to_the_crews_file_holds_it_back_for_good(project, delegate):
    with delegate("backend") as backend:
        backend.edit("src/app.py", "crew = 1\n")
    put(project, {"src/app.py": "crew = 1\nmine = 2\n"})
    assert owners(project) == {"src/app.py": "shared"}
    backend = delegate("backend")
    assert backend.edit("src/app.py", "crew = 3\nmine = 2\n") == ""
    with pytest.raises(Refused, match="stay theirs"):
        by_tool(backend, "crew_claim", paths=["src"], take=True)
    assert owners(project) == {"src/app.py": "shared"}


def test_a_script_that_changes_a_persons_file_is_told_that_it_is_left_out(project, delegate):
    put(project, {"src/app.py": "value = 1\nmine = 2\n"})
    said = delegate("backend").shell("sed -i s/value/amount/ $(grep -rl value src)")
    assert "src/app.py changed during this call, and holds the person's edits" in said
    assert owners(project) == {"src/app.py": "person"}


def test_a_persons_file_stays_theirs_under_a_new_name(project, delegate):
    put(project, {"notes.md": "Private\n", "src/app.py": "value = 1\nmine = 2\n"})
    backend = delegate("backend")
    backend.shell("mv notes.md src/notes.md; mv src/app.py src/main.py")
    assert owners(project) == dict.fromkeys(["src/notes.md", "src/app.py", "src/main.py"], "shared")
    assert lost(project) == ["notes.md"]
    backend.edit("src/main.py", "value = 1\n")
    assert lost(project) == ["notes.md", "src/main.py"]


@pytest.mark.slow
def test_what_a_background_process_writes_later_can_be_taken_by_its_name(project, delegate):
    put(project, {"late.sh": "while ! test -e go; do sleep 0.05; done; rm go; echo x > src/late.py\n"})
    backend = delegate("backend")
    backend.shell("sh late.sh > /dev/null 2>&1 &")
    put(project, {"go": ""})
    wait_until((project / "src/late.py").exists)
    put(project, {"src/mine.py": "mine = 1\n"})
    assert "src/late.py, src/mine.py changed between your commands" in backend.shell("true")
    with pytest.raises(Refused, match="stay theirs"):
        by_tool(backend, "crew_claim", paths=["src"], take=True)
    by_tool(backend, "crew_claim", paths=["src/late.py"], take=True)
    assert (owners(project)["src/late.py"], owners(project)["src/mine.py"]) == ("crew", "unclear")


def test_a_call_that_failed_or_whose_opencode_died_vouches_for_nothing(project, delegate):
    end = begin(delegate("backend"), "edit", path="src/app.py")
    put(project, {"src/app.py": "mine = 1\n"})
    end(ok=False)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as opencode:
        begin(Agent(project, "backend", pid=opencode.pid), "write", path="src/b.py")
    put(project, {"src/b.py": "mine = 2\n"})
    Agent(project, "orchestrator", parent="")
    assert owners(project) == {"src/app.py": "unclear", "src/b.py": "unclear"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "command", "path"),
    [
        ("qa", "python3 -c \"open('src/app.py', 'w').write('x')\"", "src/app.py"),
        ("devops", "echo x > src/new.py", "src/new.py"),
        (
            "backend",
            "mkdir -p .forgejo/workflows; echo x > .forgejo/workflows/ci.yml",
            ".forgejo/workflows/ci.yml",
        ),
        ("qa", "rm src/app.py", "src/app.py"),
        ("qa", "echo x > $(readlink -f src/app.py)", "src/app.py"),
    ],
)
def test_a_roles_edit_rules_hold_for_its_shell(project, delegate, role, command, path):
    with delegate(role) as agent:
        [line] = agent.shell(command).strip().splitlines()
        assert f"{path} changed during this call, and your edit rules do not cover it" in line
        with pytest.raises(Refused, match="is denied"):
            by_tool(agent, "crew_claim", paths=[path], take=True)
    assert owners(project)[path] in ("outside", "unclear")
    by_tool(delegate("devops" if role == "backend" else "backend"), "crew_claim", paths=[path], take=True)
    assert owners(project) == {path: "crew"}


def test_an_author_takes_back_its_own_changes_and_nobody_elses(project, delegate):
    put(project, {"README.md": "# App\nMine\n"})
    with delegate("backend") as backend:
        backend.edit("src/app.py", "value = 2\n")
        backend.shell("echo crew > README.md; echo n > src/new.py; echo again >> README.md")
        by_tool(backend, "crew_claim", paths=["README.md", "src/new.py"], undo=True)
    assert (project / "README.md").read_text() == "# App\nMine\n" and lost(project) == []
    with delegate("qa") as qa:
        qa.shell("echo cheat >> src/app.py")
        by_tool(qa, "crew_claim", paths=["src"], undo=True)
        with pytest.raises(Refused, match="edit tool"):
            by_tool(qa, "crew_claim", paths=["src"], undo=True)
    assert (project / "src/app.py").read_text() == "value = 2\n"
    assert owners(project) == {"README.md": "person", "src/app.py": "crew"}
    with delegate("backend") as backend:
        backend.shell("rm .gitignore; echo 'more = 1' >> src/app.py")
        put(project, {"src/app.py": "value = 2\nmore = 1\nmine = 3\n"})
        assert (
            by_tool(backend, "crew_claim", paths=["."], undo=True) == "Took back your changes to .gitignore."
        )
    assert owners(project) == {"README.md": "person", "src/app.py": "shared"}


@pytest.mark.parametrize(
    "command", ["sed -i s/mine/Mine/ notes.py", "sh fix.sh", "rm notes.py", "find . -name notes.py -delete"]
)
def test_an_agent_is_told_how_to_put_back_what_it_destroyed_by_accident(project, delegate, command):
    put(project, {"notes.py": "# mine\n", "fix.sh": "sed -i s/mine/Mine/ *.py\n"})
    with delegate("backend") as backend:
        assert "`undo: true`" in backend.shell(command)
        by_tool(backend, "crew_claim", paths=["notes.py"], undo=True)
    assert (project / "notes.py").read_text() == "# mine\n" and lost(project) == []
    assert owners(project)["notes.py"] == "person"


def test_a_new_protected_file_neither_pauses_the_crew_nor_becomes_a_rule(project, delegate):
    put(project, {".env.example": "PORT=1\n", "gen.sh": "mkdir -p web/.opencode; touch web/AGENTS.md\n"})
    backend = delegate("backend")
    assert backend.shell("cp .env.example .env") == ""
    assert "now has the ending .proposed" in backend.shell("sh gen.sh; echo {} > opencode.jsonc")
    assert sorted(os.listdir(project / "web")) == [".opencode.proposed", "AGENTS.md.proposed"]
    assert (project / ".env").exists() and not (project / "opencode.jsonc").exists()

    put(project, {".git/info/exclude": "vendor/\n"})
    assert backend.shell("mkdir -p vendor/lib; touch vendor/lib/AGENTS.md") == ""

    end = begin(backend, "shell", command="sleep 2")
    put(project, {"src/AGENTS.md": "A person's\n"})
    assert end() == "" and (project / "src/AGENTS.md").exists()
    assert state(project).worktree(".").pause is None


def test_a_persons_commit_checkout_and_stash_during_a_command_are_no_loss_and_no_pause(project, delegate):
    put(project, {"src/AGENTS.md": "Rules\n"})
    git(project, "switch", "-qc", "other")
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Rules")
    put(project, {"README.md": "Committed\n", "src/app.py": "stashed = 1\n", "draft.md": "Stashed\n"})
    end = begin(delegate("backend"), "shell", command="npm test")
    git(project, "commit", "-qm", "Mine", "README.md")
    git(project, "stash", "-qu")
    git(project, "switch", "-q", "main")
    assert (end(), lost(project), owners(project)) == ("", [], {})


def test_a_dead_claim_ends_although_the_host_has_a_new_name(project, monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as opencode:
        Agent(project, "backend", pid=opencode.pid).tool("crew_claim", paths=["src"])
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Linux", "on-another-network", "", "", "")))
    processes._host.cache_clear()
    Agent(project, "orchestrator", parent="")
    assert state(project).claims == []
