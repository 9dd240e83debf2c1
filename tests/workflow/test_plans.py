"""What a plan must satisfy, how it orders the work, and its file."""

import random
from itertools import combinations, product

import pytest

from ocrew_guard.core.duties import Duties
from ocrew_guard.core.records import decode
from ocrew_guard.ledger.workflow_events import Assignment
from ocrew_guard.policy.paths import overlap
from ocrew_guard.workflow import task_graph
from tests.guard.driver import Refused
from tests.workflow.samples import DESIGN, plan, task

FILE = "docs/plans/round-trips.md"


def test_faulty_plans_are_refused_and_leave_nothing(crew, boss):
    faulty = {
        "cycle: A needs B needs A": plan(task("A", "a", needs=["B"]), task("B", "b", needs=["A"])),
        "A needs Z, which is no task": plan(task("A", "a", needs=["Z"])),
        "A and B may run together but share src/api": plan(task("A", "src"), task("B", "./src/api/**")),
        "B may run beside other tasks": plan(task("A", "a"), task("B")),
        "used twice: A": plan(task("A", "a"), task("A", "b")),
        "'bakend' is no subagent": plan(task("A", "a", owner="bakend")),
        "not a file or folder of this project": plan(task("A", "../other")),
        "no agent may change AGENTS.md": plan(task("A", "AGENTS.md")),
        "an id is up to 32": plan(task("two words", "a")),
        "needs 21 subagents": plan(*(task(f"T{n}", f"f{n}") for n in range(18))),
        "Give a strategy": {"goal": "Goal", "tasks": [task("A", "a")]},
        "no plan yet": {"tasks": [task("A", "a")]},
        "no such plan": {"load": "docs/plans/none.md"},
        "protected": {"load": ".env"},
    }
    for message, args in faulty.items():
        with pytest.raises(Refused, match=message):
            boss.tool("crew_plan", **args, design=DESIGN)
    assert crew.tasks == {}
    assert not (crew.root / "docs").exists()


def test_the_check_of_paths_agrees_with_comparing_every_pair():
    chance = random.Random(1)
    names = [".", "a", "ab", "a/b", "a/bc", "a/b/c", "b", "b/a"]
    for _ in range(200):
        tasks = [task(name, *chance.sample(names, chance.randint(1, 2))) for name in "ABC"]
        expected = {
            f"{one['id']} and {other['id']}"
            for one, other in combinations(tasks, 2)
            if any(overlap(*pair) for pair in product(one["paths"], other["paths"]))
        }
        problems = task_graph.problems(Duties(), decode(list[Assignment], tasks), set(), "parallel")
        assert {problem[:7] for problem in problems} == expected


def test_tasks_may_share_paths_when_they_cannot_run_together(crew, boss):
    chain = [task("A", "src"), task("B", "b", needs=["A"]), task("C", "src", needs=["B"]), task("D", "src2")]
    assert "Ready: A, D" in boss.tool("crew_plan", **plan(*chain))
    boss.tool("crew_plan", strategy="serial", tasks=[{"id": "D", "paths": ["src"]}])
    first = boss.delegate("backend", "Task: A")
    with pytest.raises(Refused, match="serial and A is running"):
        boss.delegate("backend", "Task: D")
    first.end("done")
    boss.delegate("backend", "**Task:** `D` and more words")
    assert crew.tasks == {"A": "done", "B": "pending", "C": "pending", "D": "running"}


def test_the_graph_orders_delegation_and_a_task_keeps_its_paths(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a"), task("B", "b"), task("C", "c", needs=["A"])))
    first, second = boss.delegate("backend", "Task: A"), boss.delegate("backend", "Task: B")
    for role, name, message in [
        ("qa", "A", "belongs to"),
        ("backend", "A", "running"),
        ("backend", "C", "needs A"),
    ]:
        with pytest.raises(Refused, match=message):
            boss.delegate(role, f"Task: {name}")
    with pytest.raises(Refused, match="claimed"):
        second.write("a/file.py")
    with pytest.raises(Refused, match="B is running"):
        boss.tool("crew_plan", drop=["B"])
    with pytest.raises(Refused, match="unfinished tasks"):
        boss.tool("crew_plan", goal="The same in other words")
    with pytest.raises(Refused, match="Only the orchestrator"):
        first.tool("crew_plan", drop=["C"])
    first.write("a/file.py").end()
    assert crew.tasks["A"] == "unreported"
    assert "Ready: C" in boss.tool("crew_plan", tasks=[{"id": "A", "done": True}])
    assert crew.used == 2


def test_an_epic_needs_its_whole_design_and_goes_to_the_forge(crew):
    architect = crew.conversation(command="plan-epic")
    with pytest.raises(Refused, match="Missing: modules, data"):
        architect.tool("crew_plan", **plan(task("A", "a"), design={"target": "x"}))
    architect.delegate("research").end()
    architect.tool("crew_plan", **plan(task("A", "a"), design=DESIGN, epic=7))
    architect.tool("crew_plan", design={"data": "Two types."})
    first, second = crew.events("publish")
    assert (first["id"], first["epic"], second["body"]) == (second["id"], 7, (crew.root / FILE).read_text())
    assert "Two types." in second["design"]
    assert DESIGN["target"] in second["design"]
    assert crew.status["gates"]["paths"] == [FILE]


def test_a_persons_new_epic_replaces_an_unfinished_plan(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a")))
    boss.delegate("backend", "Task: A").end("partial")
    boss.hear(command="plan-epic").delegate("research").end()
    boss.tool("crew_plan", **plan(task("B", "b"), goal="Another", design=DESIGN))
    assert crew.tasks == {"B": "pending"}


def test_a_revision_keeps_what_a_person_edited_in_the_file(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a b/[id].tsx"), design=DESIGN))
    file = crew.root / FILE
    edited = file.read_text() + "* **B** (writer): By hand\n    * Paths: docs/b.md\n\n## Risks\n\nMine.\n"
    file.write_bytes(b"\xef\xbb\xbf" + edited.replace("\n", "\r\n").encode())
    boss.tool("crew_plan", tasks=[task("C", "c")], design={"tests": "More.\n## Tasks\nNot these."})
    paths = {one["id"]: one["paths"] for one in crew.status["tasks"]}
    assert paths == {"A": ["a b/[id].tsx"], "B": ["docs/b.md"], "C": ["c"]}
    assert file.read_bytes().endswith(b"## Risks\r\n\r\nMine.\r\n")

    broken = file.read_text().replace("- **C**", "a stray line\n- **C**")
    file.write_text(broken)
    with pytest.raises(Refused, match=f"{FILE}:{broken.splitlines().index('a stray line') + 1}: expected"):
        boss.tool("crew_plan", drop=["A"])
    assert file.read_text() == broken


def test_another_clone_starts_from_the_file_or_the_issue(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a"), task("B", "b", needs=["A"]), design=DESIGN))
    before = crew.status
    (crew.root / ".git/ocrew/ledger.jsonl").unlink()
    crew.conversation(command="implement-plan").tool("crew_plan", load=FILE)
    assert (crew.status["tasks"], crew.status["plan_id"]) == (before["tasks"], before["plan_id"])
    crew.conversation().tool("crew_plan", **plan(task("A", "a"), goal="From the forge", issue=12))
    assert crew.events("publish")[-1]["issue"] == crew.status["issue"] == 12
