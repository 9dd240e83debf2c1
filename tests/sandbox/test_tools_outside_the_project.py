"""Outside the project, OpenCode's read, search and edit tools reach what a command can, and no more."""

import re

import pytest

from tests.guard.driver import configure, need_sandbox, put
from tests.support.model import Model, call, delegate, read, shell, write
from tests.support.opencode import OpenCode
from tests.support.projects import git

SKILL = ".config/opencode/skills/style/rules.txt"
SOURCE = "go/pkg/mod/example.test/lib@v1/lib.go"


def results_of(opencode, project, calls):
    script = opencode.model.script("backend", *calls.values())
    opencode.model.script("orchestrator", delegate("backend"))
    opencode.prompt(project)
    results = dict(zip(calls, script.results, strict=True))
    opencode.model.reset()
    return results


@pytest.mark.slow
@pytest.mark.parametrize("major", [1, 2])
def test_the_tools_reach_what_a_command_can(project, home, disk, major):
    need_sandbox()
    put(home, {SKILL: "open skill\n", SOURCE: "open source\n", "Documents/diary.txt": "private\n"})
    put(disk, {"other/main.py": "private\n"})
    git(disk / "other", "init", "-q")
    (project / "link.txt").symlink_to(home / "Documents/diary.txt")
    calls = {
        "long": shell("echo open log > /tmp/server.log; seq -f 'open overflow %g' 20000"),
        "log": read("/tmp/server.log"),
        "skill": read(str(home / SKILL)),
        "source": read(f"~/{SOURCE}"),
        "search": call("grep", pattern="open", path=str(home / "go/pkg/mod")),
        "draft": write("/tmp/draft.txt", "open draft\n"),
        "cat": shell("cat /tmp/draft.txt"),
    }
    closed = {
        "home": read(str(home / "Documents/diary.txt")),
        "home search": call("grep", pattern="private", path=str(home)),
        "link": read("link.txt"),
        "home names": call("glob", pattern="**/*.txt", path=".."),
        "home edit": write(str(home / "Documents/new.txt")),
        "other repository": read(str(disk / "other/main.py")),
        "dependency edit": write(str(home / SOURCE)),
    }

    with Model(major) as model, OpenCode(major, home, model) as opencode:
        configure(project, router_url=model.url)
        results = results_of(opencode, project, calls | closed)
        overflow = re.search(r"/[^\s\"]*/opencode/(tool-output|shell)/[\w./-]*\w", results["long"])[0]
        results |= results_of(opencode, project, {"overflow": read(overflow)})

    for name in ("log", "skill", "source", "overflow"):
        assert f"open {name}" in results[name], results[name][:500]
    assert "open source" in results["search"] and "open draft" in results["cat"]
    for name in closed:
        assert "ocrew guard open path" in results[name], results[name]
    assert not (home / "Documents/new.txt").exists()
    assert (home / SOURCE).read_text() == "open source\n"
