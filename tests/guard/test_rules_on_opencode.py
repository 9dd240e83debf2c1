"""The rules on real OpenCode: what passes, what is closed, and what the model is told."""

import json

import pytest

from tests.guard.driver import need_sandbox, put
from tests.rules.crew import LAST_COMMAND, LAST_READ, add_rules
from tests.support.model import call, delegate, read, shell, write
from tests.support.projects import git

pytestmark = pytest.mark.slow


def run_as(opencode, project, role, calls, brief="Do it."):
    """Each call's result, by its name."""
    script = opencode.model.script(role, *calls.values())
    opencode.model.script("orchestrator", delegate(role, brief))
    opencode.prompt(project)
    return dict(zip(calls, script.results, strict=True))


def test_every_denial_is_one_line_from_the_guard(opencode, routed):
    need_sandbox()
    add_rules(routed, "qa", LAST_COMMAND, '"touch ran*": deny')
    denied = {
        "`npm publish`": shell("ls && npm publish"),
        "`touch ran`": shell("A=1 timeout 5 sh -c 'touch ran'"),
        "`webfetch`": call("webfetch", url="http://127.0.0.1:1/", format="text"),
        "`git tag v1`": shell("git tag v1"),
        "`crew_git`": call("crew_git", action="status"),
        "`src/app.py`": write("src/app.py"),
        "`task`": delegate("backend"),
    }
    scratch = (
        'cd "$(mktemp -d)" && git init -q && git commit -q --allow-empty -m Scratch && git log --format=%s'
    )

    results = run_as(opencode, routed, "qa", denied | {"scratch": shell(f"git stash list; {scratch}")})

    assert results.pop("scratch").startswith("Scratch")
    for part, result in results.items():
        assert "[ocrew]" in result and part in result and " rule " in result, result
        assert "\n" not in result and len(result) < 350, result
    assert not (routed / "ran").exists()


def test_a_read_deny_holds_for_every_tool(opencode, routed):
    need_sandbox()
    add_rules(routed, "backend", LAST_READ, '"*appsettings.json": deny')
    loader = "import json, sys\nprint('keys:', len(json.load(open(sys.argv[1] + '/appsettings.json'))))\n"
    put(
        routed,
        {"api/appsettings.json": '{"needle": "in-tracked"}', "load.py": loader, "a.txt": "needle open\n"},
    )
    git(routed, "add", "-A")
    git(routed, "commit", "-qm", "Add settings")
    put(routed, {"web/appsettings.json": '{"needle": "in-untracked"}'})
    calls = {
        "read": read("api/appsettings.json"),
        "cat": shell("cat api/appsettings.json"),
        "grep tool": call("grep", pattern="needle"),
        "grep": shell("grep -rn needle . --exclude-dir=.git; git grep needle"),
        "tracked": shell("python3 load.py api"),
        "untracked": shell("python3 load.py web; find web -type f | xargs cat"),
    }

    results = run_as(opencode, routed, "backend", calls, brief="See @api/appsettings.json.")

    sent = json.dumps([request.body for request in opencode.model.requests])
    assert "in-tracked" not in sent and "in-untracked" not in sent
    assert "needle open" in results["grep tool"] and "needle open" in results["grep"]
    assert "keys: 1" in results["tracked"] and "keys: 1" not in results["untracked"]


def test_searches_show_the_projects_files_and_not_the_crews(opencode, routed):
    own = ("a.md", "docs/deep/b.md", ".github/c.md", "src/[id].js", "src/deep/[id].js")
    put(routed, dict.fromkeys(own, "the crew\n"))
    calls = {
        "all": call("grep", pattern="the"),
        "markdown": call("grep", pattern="the", include="*.md"),
        "choice": call("grep", pattern="the", include="**/*.{js,md}"),
        "names": call("glob", pattern="**/*.{js,md}"),
        "file": call("grep", pattern="the", path="src/[id].js"),
        "missing": call("grep", pattern="the", path="src/gone.js"),
        "asked for": call("glob", pattern="*.md", path=".opencode/agents"),
    }

    results = run_as(opencode, routed, "backend", calls)

    assert "qa.md" in results.pop("asked for") and "does not exist" in results.pop("missing")
    found = {name: {path for path in own if f"{routed}/{path}" in said} for name, said in results.items()}
    assert found["all"] == found["choice"] == set(own) and found["markdown"] == set(own[:3])
    assert found["names"] | {".github/c.md"} == set(own)  # OpenCode 2 lists no hidden folder
    assert found["file"] == {"src/[id].js"}
    assert not any(".opencode/" in said or ".ocrew/" in said for said in results.values())
