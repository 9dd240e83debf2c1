"""Units of work, their caps, and the fix loop."""

import pytest

from ocrew_guard.core.errors import GuardError
from tests.guard.driver import Refused, configure
from tests.support.projects import ocrew
from tests.workflow.samples import plan, task

pytestmark = pytest.mark.slow

BLOCKING = {"severity": "blocking", "file": "a.py", "line": 1, "problem": "The query allows SQL injection"}


def test_only_a_person_starts_the_count_again(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a"), task("B", "b")))
    boss.delegate("backend", "Task: A").end("done")
    crew.conversation(command="implement-plan").delegate("research").end()
    crew.conversation("Carry on.").delegate("backend", "Task: B").end("done")
    boss.hear().tool("crew_plan", **plan(task("C", "c"), goal="A goal of the agent's own"))
    boss.delegate("research", "/plan-epic Something else").end()
    assert crew.used == 4
    crew.conversation("Something else.").delegate("research").end()
    assert (crew.used, crew.tasks["C"]) == (1, "pending")
    boss.hear().delegate("research").end()
    assert crew.used == 5
    boss.hear(command="plan-epic").delegate("research").end()
    assert crew.used == 1


def test_a_message_after_the_commit_is_a_new_goal(crew, boss):
    boss.delegate("backend").write("a.py").end("done")
    boss.delegate("reviewer").tool("crew_review", verdict="approve")
    boss.delegate("devops").tool("crew_git", action="commit", message="Add a")
    boss.delegate("research")
    assert crew.used == 4
    boss.hear("Now the next thing.").delegate("backend")
    assert crew.used == 1


def test_the_persons_own_agents_are_outside_the_budget(crew, boss):
    boss.delegate("backend").end()
    crew.conversation(role="build").delegate("explore").end()
    assert crew.used == 1


def test_a_person_raises_the_cap_and_a_resume_counts(crew, boss):
    configure(crew.root, budgets={"standard": {"subagents": 5}})
    author = boss.delegate("backend").end()
    with pytest.raises(Refused, match="no earlier session of reviewer"):
        boss.delegate("reviewer", resume=author)
    boss.delegate("backend", resume=author).end()
    with pytest.raises(Refused, match="2 are used; the rest is kept for qa, reviewer, devops"):
        boss.delegate("backend")
    assert (crew.used, len(crew.events("spawn.refused"))) == (2, 1)
    assert ocrew("guard", "raise", cwd=crew.root).returncode == 2
    assert "2 of 6" in ocrew("guard", "raise", "--subagents", 1, cwd=crew.root).stdout
    boss.delegate("backend").end()
    ocrew("guard", "override", "budget", "--reason", "Nearly there", cwd=crew.root)
    boss.delegate("backend").end()
    with pytest.raises(Refused, match="4 are used"):
        boss.delegate("backend")
    assert "Nearly there" in ocrew("status", crew.root).stdout


def test_an_unknown_budget_stops_delegation(crew, boss):
    configure(crew.root, budget="huge")
    with pytest.raises(GuardError, match='"budget" is "huge"'):
        boss.delegate("backend")


def fix(boss, failures):
    boss.delegate("backend").write("result", f"{failures} failed\n").end("done")
    return boss.tool("crew_test")


def test_the_fix_loop_ends_at_its_limit_and_on_green(crew, boss):
    configure(crew.root, budget="lean")
    assert "Fix rounds left: 1" in fix(boss, 3)
    assert "limit of 1 fix round" in fix(boss, 2)
    with pytest.raises(Refused, match="fix loop for the tests gate has ended"):
        boss.delegate("backend")
    boss.delegate("reviewer").end()
    ocrew("guard", "raise", "--fix-rounds", 1, cwd=crew.root)
    boss.delegate("backend").end()
    with pytest.raises(Refused, match="limit of 2 fix rounds"):
        boss.delegate("backend")
    (crew.root / "result").unlink()
    boss.tool("crew_test")
    boss.delegate("backend")
    assert crew.status["fix_loops"] == []


def test_the_fix_loop_ends_after_two_rounds_without_progress(crew, boss):
    configure(crew.root, budget="thorough")
    replies = [fix(boss, failures) for failures in (3, 2, 4, 2)]
    assert ["no progress" in reply for reply in replies] == [False, False, False, True]
    with pytest.raises(Refused, match="no progress"):
        boss.delegate("frontend")


def test_planned_work_and_an_authors_own_red_run_are_no_fix_rounds(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "result"), task("B", "b")))
    author = boss.delegate("backend", "Task: A").write("result", "2 failed")
    author.tool("crew_test")
    assert crew.status["fix_loops"] == []
    author.end("done")
    boss.tool("crew_test")
    boss.delegate("backend", "Task: B").end("partial")
    assert crew.status["fix_loops"][0]["rounds"] == 0
    boss.delegate("backend", "Task: B")
    boss.delegate("frontend")
    assert crew.status["fix_loops"][0]["rounds"] == 1


def review(boss, *findings):
    reviewer = boss.delegate("reviewer")
    reviewer.tool("crew_review", verdict="changes" if findings else "approve", findings=list(findings))
    return reviewer.end()


def test_review_findings_have_a_fix_loop_of_their_own(crew, boss):
    configure(crew.root, budget="lean")
    for attempt in ("first", "second"):
        boss.delegate("backend").write("a.py", attempt).end("done")
        review(boss, BLOCKING)
    boss.tool("crew_test")
    with pytest.raises(Refused, match="fix loop for the review gate has ended"):
        boss.delegate("backend")
    assert len(crew.status["findings"]) == 1


def test_a_quorum_decides_on_a_merged_finding(crew, boss):
    configure(crew.root, budget="thorough")
    boss.delegate("backend").write("a.py").end("done")
    reporter = review(boss, BLOCKING)
    review(boss, {**BLOCKING, "line": 2, "problem": "SQL injection in the query."})
    assert [(one["id"], one["reporters"]) for one in crew.status["findings"]] == [("F1", 2)]
    review(boss)
    devops = boss.delegate("devops")
    with pytest.raises(Refused, match="Blocking findings stand: F1"):
        devops.tool("crew_git", action="commit", message="Add a")
    with pytest.raises(Refused, match="had a part in"):
        boss.delegate("reviewer", "Ballot: F1", resume=reporter)
    for choice in ("dismiss", "uphold", "dismiss"):
        assert crew.status["findings"][0]["status"] == "blocking"
        boss.delegate("qa", "Ballot: F1").tool("crew_vote", choice=choice, reason="Read it.")
    assert crew.status["findings"][0]["status"] == "dismissed"
    devops.tool("crew_git", action="commit", message="Add a")
    assert crew.events("commit")


def test_a_jury_has_one_hidden_vote_for_each_fresh_subagent(crew, boss):
    jury = {"id": "J", "question": "Which?", "method": "jury", "options": ["A", "B"], "voters": 2}
    boss.tool("crew_plan", **plan(task("A", "a"), task("B", "b"), ballots=[jury]))
    author = boss.delegate("backend", "Task: A").end("done")
    with pytest.raises(Refused, match="needs B to be done"):
        boss.delegate("qa", "Ballot: J")
    boss.delegate("backend", "Task: B").end("done")

    def vote(voter, a, b):
        scores = [{"option": "A", "score": a}, {"option": "B", "score": b}]
        return voter.tool("crew_vote", scores=scores, reason="Compared.")

    first = boss.delegate("qa", "Ballot: J")
    vote(first, 7, 6)
    refused = {
        "one vote": lambda: vote(first, 10, 0),
        "its own work": lambda: vote(author, 10, 0),
        "changes nothing": lambda: first.write("tests/x.py"),
        "never changes": lambda: boss.tool("crew_plan", ballots=[{**jury, "voters": 1}]),
        "neither a ballot": lambda: boss.delegate("qa", "Ballot: K"),
    }
    for message, attempt in refused.items():
        with pytest.raises(Refused, match=message):
            attempt()
    second = boss.delegate("qa", "Ballot: J")
    assert "1 of 2 votes" in second.heard
    assert crew.status["ballots"][0]["totals"] is None
    assert "B (B 15, A 10)" in vote(second, 3, 9)
    assert "won by B" in crew.view.read_text()
    with pytest.raises(Refused, match="closed"):
        boss.delegate("qa", "Ballot: J")
