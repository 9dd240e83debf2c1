"""Settings, paths and masks."""

import json
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrew_guard.core import settings
from ocrew_guard.core.errors import GuardError
from ocrew_guard.policy.secrets import MASK
from ocrew_guard.rules import wildcard
from tests.guard.driver import Agent, Refused, configure, put, trail
from tests.support import tools


@given(st.text("ab/.*?[\\+", max_size=6), st.text("ab/.[\\+\n", max_size=6))
def test_patterns_mean_what_they_mean_to_opencode(pattern, path):
    pattern, path = (text.replace("\\", "^") for text in (pattern, path))
    assert wildcard.matches_path(path.upper(), [pattern]) == (
        bool(pattern) and wildcard.matches(pattern, path)
    )


def test_settings_as_people_save_them(project):
    file = project / settings.SHARED
    clean = settings.load(str(project))
    text = file.read_text().replace("{\n", '{ // a "note"\n /* and\n more */', 1).replace("\n}", ",\n}")
    file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert settings.load(str(project)) == clean

    configure(project, sandbox={"mode": "off"})
    assert settings.load(str(project)).sandbox == clean.sandbox._replace(mode="off")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{\n// note\n"a" 1}', ":3: not valid JSON"),
        ('{\n"protected": "*.md"}', ':2: "protected" must be a list'),
        ('{"sandbox":\n{"mode": "on"}}', ':2: "sandbox.mode" must be one of: auto'),
        ('{"needs": {"qa": {"env": ["A;rm"]}}}', "not the name of a variable"),
        ('{"format": 2}', "newer than this guard"),
        ("[]", "must hold an object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(" " * 2_000_000, "larger than", id="large"),
    ],
)
def test_bad_settings_name_the_file_line_and_cause(pristine, tmp_path, text, complaint):
    put(tmp_path, {settings.SHARED: (pristine / settings.SHARED).read_text(), settings.PERSONAL: text})
    with pytest.raises(GuardError, match=f"local/settings.json.*{complaint}"):
        settings.load(str(tmp_path))


def test_protected_paths_however_they_are_spelt(project):
    (project / "AGENTS.md").rename(project / "RULES.md")
    (project / "AGENTS.md").symlink_to("RULES.md")
    (project / "door").symlink_to(".ocrew")
    backend = Agent(project, "backend")
    spellings = ["RULES.md", "door/x", "src/../.ocrew/x", project / ".husky/x", ".OpenCode/x", ".git/hooks/x"]
    for path in (*spellings, "a/b/AGENTS.md", "~/.gitconfig", "~/.config/opencode/plugins/x.js"):
        with pytest.raises(Refused, match="is protected"):
            backend.edit(str(path), "x")
    assert len(trail(project, "refusal")) == 9
    for path in (".env.example", ".gitignore", "src/agents.py", ".forgejo/workflows/ci.yml"):
        backend.edit(path, "x")


def test_values_are_masked_and_ordinary_words_are_not(project):
    lines = [
        "NODE_ENV=development",
        "KEYCLOAK_REALM=my-realm-1",
        "PASSWORD_RESET_URL=http://localhost:8080",
        "DB_PASSWORD=postgres",
        "export API_KEY='k-1234 5678' # live",
        "JWT_SECRET=change-me-1",
    ]
    put(project, {".env": "\ufeff" + "\r\n".join(lines), ".env.example": "JWT_SECRET=change-me-1\n"})
    backend = Agent(project, "backend")
    ordinary = "NODE_ENV=development, postgres, my-realm-1, http://localhost:8080 and change-me-1"

    assert backend.call("read", lambda _: f"{ordinary} k-1234 5678", path="a") == f"{ordinary} {MASK}"
    put(project, {".npmrc": "//registry.example/:_authToken=npm_0123456789\n"})
    assert backend.shell("cat .npmrc").endswith(f"_authToken={MASK}\n")
    with pytest.raises(Refused, match="Edit around it"):
        backend.call("write", path="a", content=MASK)
    with pytest.raises(Refused, match="value of a secret"):
        backend.call("forge_comment", body="It is k-1234 5678")


def test_opencode_2_must_start_in_the_root(project):
    with pytest.raises(Refused, match="start it in"):
        Agent(project, "backend").ask("before", tool="read", args={}, major=2, directory=str(project / "src"))


@pytest.mark.slow
def test_a_delivery_on_the_oldest_python(project):
    python = tools.conda("python39", "python=3.9") / "python3"

    def ask(role, event, **fields):
        request = {
            "event": event,
            "role": role,
            "session": role,
            "parent": "root",
            "pid": os.getpid(),
            **fields,
        }
        command = [python, "-I", "-S", ".ocrew/guard", "event"]
        done = subprocess.run(command, cwd=project, input=json.dumps(request), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    ask("", "start")
    ask("orchestrator", "prompt", session="root", parent="", text="Go.")
    call = {"tool": "shell", "args": {"command": "touch b.py"}}
    memo = ask("backend", "before", **call)["memo"]
    (project / "b.py").touch()
    ask("backend", "after", **call, memo=memo)
    ask("reviewer", "prompt", text="Review.")
    ask("reviewer", "tool", tool="crew_review", args={"verdict": "approve"})
    ask("reviewer", "idle")

    assert (
        "b.py"
        in ask("devops", "tool", tool="crew_git", args={"action": "commit", "message": "Add b"})["text"]
    )
    assert subprocess.run([python, "-I", ".ocrew/guard", "health"], cwd=project).returncode == 0
