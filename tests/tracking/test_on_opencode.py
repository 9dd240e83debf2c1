"""A person works beside the crew on the real OpenCode."""

import threading

import pytest

from tests.guard.driver import person, put, state
from tests.support.model import call, delegate, edit, shell, write
from tests.support.opencode import wait_until
from tests.support.projects import git
from tests.tracking.sorting import owners

pytestmark = pytest.mark.slow
THEIRS = {
    "README.md": "# App\nMine\n",
    "drafts/a.md": "Draft\n",
    "dev.sqlite3": "rows\0",
    "todo.txt": "Mine\n",
}


def test_only_the_crews_work_is_committed_and_the_persons_comes_back(opencode, routed):
    put(routed, {"src/many.py": "".join(f"v{n} = 0\n" for n in range(5)), ".env.example": "PORT=1\n"})
    git(routed, "add", "-A")
    git(routed, "commit", "-qm", "More")
    put(routed, THEIRS | {".git/info/exclude": "dev.sqlite3\nstarted.log\n"})

    def save_a_note():
        wait_until((routed / "started.log").exists)
        git(routed, "commit", "--allow-empty", "-qm", "The person's")
        put(routed, {"private.md": "Private\n"})

    model = opencode.model
    backend = model.script(
        "backend",
        [edit("src/many.py", f"v{n} = 0", f"v{n} = 1") for n in range(5)],
        shell("rm -rf drafts dev.sqlite3; git show HEAD:README.md > README.md"),
        write("todo.txt", "Overwritten\n"),
        shell("cp .env.example .env; mkdir web; echo rules > web/AGENTS.md; rm -f web/none"),
        shell("echo > started.log; until test -e private.md; do sleep 0.1; done"),
        shell("echo x >> .forgejo/workflows/ci.yml"),
    )
    qa = model.script("qa", shell("python3 -c \"open('src/app.py', 'w').write('cheat = 1')\""))
    reviewer = model.script("reviewer", call("crew_review", verdict="approve", summary="Sound."))
    commit = {"action": "commit", "message": "Set them"}
    devops = model.script("devops", call("crew_git", **commit), call("crew_git", **commit, paths=["src"]))
    lead = model.script("orchestrator", *map(delegate, ("backend", "qa", "reviewer", "devops")))
    saver = threading.Thread(target=save_a_note)
    saver.start()
    opencode.prompt(routed)
    saver.join()

    *edits, removed, overwritten, generated, waited, workflow = backend.results
    assert not any("[ocrew]" in result for result in (*edits, waited))
    assert "README.md, dev.sqlite3, drafts/a.md was removed" in removed and "work recover" in overwritten
    assert "web/AGENTS.md now has the ending" in generated and state(routed).worktree(".").pause is None
    assert "edit rules do not cover it" in workflow and "edit rules do not cover it" in qa.results[0]
    assert "todo.txt holds a person's uncommitted edit" in devops.results[0]
    assert git(routed, "show", "--name-only", "--format=").split() == ["src/many.py"], devops.results
    assert git(routed, "log", "-2", "--format=%s").splitlines() == ["Set them", "The person's"]
    assert owners(routed)["private.md"] == "person"
    status = " ".join(person(routed, "status").stdout.split())
    for told in (reviewer.requests[0].prompt, lead.results[0], status):
        assert "drafts/a.md" in told and "ocrew work recover" in told
    person(routed, "work", "recover")
    assert {name: (routed / name).read_text() for name in THEIRS} == THEIRS
