"""Scripts with a name: the examples, those that a person saves, and those that a house ships."""

import pytest

from tests.guard import driver
from tests.scheduling.conftest import HandIn, Plugin
from tests.support.projects import git, ocrew
from tests.workflow.conftest import Crew

pytestmark = pytest.mark.slow


def test_the_jury_ranks_the_designs(plugin):
    plugin.does |= {
        "design this": lambda agent: HandIn(agent.brief.split("Aim for ")[1].partition("\n")[0]),
        "Score each": lambda agent: HandIn([1, 9, 4]),
    }
    told = plugin.tool("crew_run", name="design-jury", args="A cache")
    assert told.startswith('Result: [{"points": 27, "design": "the easiest to change later"}')


def test_the_deep_review_merges_findings_and_puts_each_to_a_quorum(plugin):
    def find(*problems):
        findings = [{"file": "a.py", "severity": "blocking", "problem": problem} for problem in problems]
        return lambda agent: agent.tool("crew_review", verdict="changes", findings=findings)

    def vote(choice):
        return lambda agent: agent.tool("crew_vote", choice=choice, reason="I looked")

    driver.work(plugin.crew.root, {"a.py": "1 / 0\n"})
    plugin.does |= {
        "correctness": find("It divides by zero"),
        "security": find("It divides by zero", "A key leaks"),
        "Ballot: F1": vote("uphold"),
        "Ballot: F2": vote("dismiss"),
    }
    told = plugin.tool("crew_run", name="deep-review")
    assert [(one["status"], one["reporters"]) for one in plugin.crew.status["findings"]] == [
        ("blocking", 2),
        ("dismissed", 1),
    ]
    assert "Subagents run: 7." in told and "None for" not in told


def test_partitions_are_built_tested_reviewed_and_committed(plugin):
    parts = [{"task": f"Make {name}", "author": "backend", "paths": [f"{name}.py"]} for name in "ab"]
    plugin.does |= {
        "Split this": lambda agent: HandIn(parts),
        "Make a": lambda agent: agent.write("a.py"),
        "Make b": lambda agent: agent.write("b.py"),
        "Write tests": lambda agent: agent.write(f"tests/test_{agent.brief[-1]}.py"),
        "real faults": lambda agent: HandIn(["Too short"] if "b.py" in agent.brief else []),
        "Fix these": lambda agent: agent.write("b.py", "longer\n"),
    }
    plugin.tool("crew_run", name="partitions", args="Two modules")
    files = git(plugin.crew.root, "show", "--name-only", "--format=").split()
    assert files == ["a.py", "b.py", "tests/test_a.py", "tests/test_b.py"]
    assert git(plugin.crew.root, "show", "HEAD:b.py") == "longer"


def test_a_person_saves_the_last_script_and_checks_it(plugin):
    root = plugin.crew.root
    assert "No script" in ocrew("script", "save", "look", cwd=root).stderr
    plugin.run('"""Look something up."""\nawait agent("research", args or "Anything")')
    assert ocrew("script", "save", "look", cwd=root).returncode == 0
    assert "exists" in ocrew("script", "save", "look", cwd=root).stderr
    assert "saved    Look something up." in ocrew("script", cwd=root).stdout
    assert "the `name` look" in plugin.crew.conversation("/look it up").heard
    assert "phase(" in plugin.tool("crew_run", name="partitions", show=True)
    driver.put(root, {".opencode/crew-scripts/odd.py": "\ufeffx = 1\r\nawait agnet()\r\n"})
    checked = ocrew("script", "check", cwd=root)
    assert checked.returncode == 1
    assert "odd.py: line 2: Name `agnet`" in checked.stdout
    assert checked.stdout.count("no mistake found") == 4
    with pytest.raises(driver.Refused, match="protected"):
        plugin.lead.delegate("backend").write(".opencode/crew-scripts/look.py")


@pytest.mark.parametrize(("preset", "left"), [("lean", 7), ("thorough", 177)])
def test_a_script_reads_the_budget_that_it_runs_under(plugin, preset, left):
    driver.configure(plugin.crew.root, budget=preset)
    assert plugin.run('[budget()["preset"], budget()["left"]]').startswith(f'Result: ["{preset}", {left}]')


def test_a_house_file_ships_a_script(crew, tmp_path):
    (tmp_path / "look.py").write_text('await agent("research", f"Look for {args}")\n')
    house = tmp_path / "house.yml"
    house.write_text("house_files:\n  - {path: .opencode/crew-scripts/look.py, from: look.py}\n")
    assert ocrew("new", tmp_path / "housed", "--house", house).returncode == 0
    plugin = Plugin(Crew(tmp_path / "housed"))
    plugin.tool("crew_run", name="look", args="a parser")
    assert plugin.briefs == [("research", "Look for a parser")]
