"""Plans, escalations and votes that cannot be recorded. Each is refused with its cause."""

import pytest

from ocrew_guard.workflow.documents import LARGEST_FILE
from ocrew_guard.workflow.escalations import MOST_OPEN
from ocrew_guard.workflow.planning import MOST_TASKS
from tests.guard.driver import Refused, put
from tests.support.projects import ocrew
from tests.workflow.samples import ESCALATION, plan, task


def test_plans(crew, boss):
    newer = "# Goal\n<!-- ocrew plan 2 id=a -->\n## Tasks\n"
    put(crew.root, {"notes.md": "# Notes\n", "newer.md": newer, "large.md": "x" * (LARGEST_FILE + 1)})
    boss.tool("crew_plan", **plan(task("A", "a")))
    for cause, args in {
        "needs its title": {"load": "notes.md"},
        "newer ocrew": {"load": "newer.md"},
        "bytes. Split it": {"load": "large.md"},
        "no task B to drop": {"drop": ["B"]},
        f"up to {MOST_TASKS} tasks": {"tasks": [task(f"T{n}", f"t{n}") for n in range(MOST_TASKS)]},
    }.items():
        with pytest.raises(Refused, match=cause):
            boss.tool("crew_plan", **args)
    assert crew.tasks == {"A": "pending"}


@pytest.mark.slow
def test_escalations(crew, boss):
    for cause, args in {
        "two options": {"options": ["Only this"], "paths": ["a"]},
        "no task B": {"tasks": ["B"]},
        "Name the affected": {},
    }.items():
        with pytest.raises(Refused, match=cause):
            boss.tool("crew_escalate", **ESCALATION | args)
    for number in range(MOST_OPEN):
        boss.tool("crew_escalate", **ESCALATION, paths=[f"a{number}"])
    with pytest.raises(Refused, match="already wait"):
        boss.tool("crew_escalate", **ESCALATION, paths=["b"])
    assert len(crew.status["escalations"]) == MOST_OPEN


def test_votes(crew, boss):
    ballot = {"id": "pick", "question": "Which?", "method": "majority", "options": ["A", "B"], "voters": 3}
    boss.tool("crew_plan", **plan(task("T", "a"), ballots=[ballot]))
    first, second, late = (boss.delegate("research", "Ballot: pick") for _ in range(3))
    with pytest.raises(Refused, match="one of: A, B"):
        first.tool("crew_vote", choice="C", reason="r")
    for voter in (first, second):
        voter.tool("crew_vote", choice="A", reason="r")
    with pytest.raises(Refused, match="already decided"):
        late.tool("crew_vote", choice="B", reason="r")
    assert crew.status["ballots"][0]["winner"] == "A"


def test_work_with_an_open_escalation_is_not_finished(crew):
    ocrew("work", "start", "export", cwd=crew.root)
    folder = crew.root.with_name("p.work") / "export"
    crew.at(folder).conversation().tool("crew_escalate", **ESCALATION, paths=["a"])
    assert "E1 is still open" in ocrew("work", "finish", "export", cwd=crew.root).stderr
    assert folder.exists()
