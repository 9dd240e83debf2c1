"""A new project, and a synced one, in the real OpenCode."""

from benchmarks.cost import prefix
from tests.support.fleet import BACKEND, house, replace, rule, sync
from tests.support.model import delegate, shell, write
from tests.support.projects import make_project

SUBAGENTS = ["frontend", "backend", "research", "qa", "writer", "blogger", "reviewer", "devops"]
# OpenCode's own agent sends 30,400 characters on version 1, and 22,200 on version 2.
LONGEST_PREFIX, LONGEST_OF_THE_LEAD = 8000, 10_000


def test_all_nine_agents_work_within_their_roles(opencode, tmp_path):
    project = make_project(tmp_path / "p", router_url=opencode.model.url)
    turns = {
        "backend": [write("src/app.py", "x = 1\n")],
        "writer": [write("docs/guide.md", "# Guide\n"), write("src/by_writer.py", "x")],
    }
    scripts = {name: opencode.model.script(name, *turns.get(name, []), "DONE") for name in SUBAGENTS}
    scripts["orchestrator"] = opencode.model.script(
        "orchestrator", write("src/by_orchestrator.py", "x"), [delegate(name, "Go.") for name in SUBAGENTS]
    )
    opencode.prompt(project, "Build it.")

    assert sorted(path.name for path in project.glob("src/*")) == ["app.py"]
    assert (project / "docs/guide.md").read_text() == "# Guide\n"
    for name, script in scripts.items():
        opening = (project / f".opencode/agents/{name}.md").read_text().split("\n---\n")[1][:40]
        assert script.requests[0].model == f"agent-{name}"
        assert opening in script.requests[0].system
        longest = LONGEST_OF_THE_LEAD if name == "orchestrator" else LONGEST_PREFIX
        assert len(prefix(script.requests[0])) <= longest, name
        assert ("shell" in script.tools) == (name in ("frontend", "backend", "qa", "reviewer", "devops"))


def test_a_deny_synced_into_a_hand_edited_agent_is_refused(opencode, tmp_path):
    project = make_project(tmp_path / "p", router_url=opencode.model.url)
    replace(project / BACKEND, '    "git rebase *": deny\n', '    "git rebase *": deny\n    "tou*": allow\n')
    assert sync(project, house(rule("touch denied*")))[0] == 0
    opencode.model.script("backend", shell("touch denied.txt"), shell("touch allowed.txt"), "DONE")
    writer = opencode.model.script("writer", "DONE")
    opencode.model.script("orchestrator", delegate("backend", "Go."), delegate("writer", "Go."))
    opencode.prompt(project, "Build it.")
    assert [path.name for path in project.glob("*.txt")] == ["allowed.txt"]
    assert "shell" not in writer.tools
