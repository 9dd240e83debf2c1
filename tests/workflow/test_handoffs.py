"""What goes with a brief, what is taken from a closing reply, and what the lead is told with it."""

import pytest

from ocrew_guard.workflow.reports import read_reply
from tests.guard.driver import Refused, person, put
from tests.rules.crew import Crew as Rules
from tests.support.fleet import replace
from tests.workflow.conftest import Agent
from tests.workflow.samples import ESCALATION, plan, task

BLOCKING = {"severity": "blocking", "file": "a.py", "problem": "It is off by one."}


def outcome(boss, child):
    return boss.ask("outcome", child=child.session)["text"]


@pytest.mark.parametrize(
    ("reply", "status", "summary"),
    [
        ("DONE: Added it.", "done", "Added it."),
        ("**PARTIAL** \u2014 half\r\nof it", "partial", "half of it"),
        ("## Blocked\n\nNo key.", "blocked", "No key."),
        ("Status: ESCALATED. See E1.", "blocked", "See E1."),
        ("Done.", "done", ""),
        ("I tried twice.\nBLOCKED", "blocked", "I tried twice."),
        ("PARTIAL\nDONE: the parser", "partial", "DONE: the parser"),
    ],
)
def test_a_status_is_read_as_models_write_it(reply, status, summary):
    assert read_reply(reply)[:2] == (status, summary)


@pytest.mark.parametrize(
    "reply", ["", "Done with half of it.", "It is not DONE.", "To do:\n- done: a", "DONEGAL"]
)
def test_prose_is_no_status(reply):
    assert read_reply(reply) is None


def test_the_closing_reply_is_the_report(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a.py"), task("B", "b.py", needs=["A"])))
    silent = boss.delegate("backend", "Task: A").end(reply="I looked around.")
    assert crew.tasks["A"] == "unreported"
    assert "Next: send A again" in outcome(boss, silent)

    author = boss.delegate("backend", "Task: A").write("a.py")
    author.end(reply="DONE: Wrote it.\n- **By hand:** open the page")
    assert (crew.status["tasks"][0]["result"], crew.status["by_hand"]) == ("Wrote it.", ["open the page"])
    told = outcome(boss, author)
    assert "Task A is done.\nChanged by backend: a.py." in told and "Next: start B (backend)." in told


@pytest.mark.slow
def test_what_a_tool_recorded_outranks_the_reply(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a.py"), task("B", "b.py")))
    reporter = boss.delegate("backend", "Task: A")
    reporter.tool("crew_report", status="partial", summary="Half.")
    reporter.end("done")
    escalator = boss.delegate("backend", "Task: B")
    escalator.tool("crew_escalate", **ESCALATION)
    escalator.end("done")

    assert crew.tasks == {"A": "partial", "B": "frozen"}
    for shown in (outcome(boss, escalator), crew.view.read_text(), person(crew.root, "status").stdout):
        assert "(1) Generate ids (2) Make the id optional" in " ".join(shown.split())


@pytest.mark.slow
def test_each_role_is_given_what_it_would_fetch_and_the_lead_the_next_step(crew, boss):
    author = boss.delegate("backend").write("a.py", "first = 1\n").write("b.py", "other = 1\n").end("done")
    assert "run crew_test; if it passes, send reviewer" in outcome(boss, author)
    boss.tool("crew_test")

    reviewer = boss.delegate("reviewer")
    assert "+first = 1" in reviewer.heard and "+other = 1" in reviewer.heard
    reviewer.tool("crew_review", verdict="changes", findings=[BLOCKING])
    told = outcome(boss, reviewer.end("done"))
    assert "a.py: It is off by one." in told and "Next: send the blocking findings" in told
    assert "+other = 1" in boss.delegate("reviewer").end().heard  # another look at the same change

    fixer = boss.delegate("backend").write("a.py", "first = 2\n").end("done")
    assert "off by one" not in outcome(boss, fixer)
    boss.delegate("reviewer").end()  # a review that ends without a verdict covers nothing
    again = boss.delegate("reviewer")
    assert "-first = 1\n+first = 2" in again.heard and "off by one" in again.heard
    assert "other = 1" not in again.heard
    assert "+other = 1" in again.tool("crew_review")
    again.tool("crew_review", verdict="approve")
    assert "Next: send devops to commit." in outcome(boss, again.end("done"))

    devops = boss.delegate("devops")
    assert "a.py, b.py" in devops.heard and "- Add the crew" in devops.heard
    devops.tool("crew_git", action="commit", message="Add both")
    assert "tests passed, review approved" in outcome(boss, devops.end("done"))


@pytest.mark.slow
def test_the_lead_hears_of_a_refused_commit_whatever_the_reply_says(boss):
    boss.delegate("backend").write("a.py", "KEY = 'AKIA" + "Q7RT2MZP5XW3KD6H'\n").end("done")
    reviewer = boss.delegate("reviewer")
    reviewer.tool("crew_review", verdict="approve")
    told = outcome(boss, reviewer.end("done"))
    assert "a.py" in told and "Next: settle what stops the commit" in told

    devops = boss.delegate("devops")
    with pytest.raises(Refused):
        devops.tool("crew_git", action="commit", message="Add a key")
    assert "The last commit was refused" in outcome(boss, devops.end("done"))


def test_the_lead_hears_once_of_the_persons_lost_work(crew):
    (crew.root / "notes.txt").write_text("An idea\n")
    boss = crew.conversation()
    backend = boss.delegate("backend").write("notes.txt")
    assert outcome(boss, backend.end("done")).count("ocrew work recover") == 1


@pytest.mark.slow
def test_the_lead_is_told_to_stop_when_the_fix_loop_has_ended(crew, boss):
    put(crew.root, {".ocrew/local/settings.json": '{"budget": "lean"}'})
    for text in ("first\n", "second\n"):
        boss.delegate("backend").write("a.py", text).end("done")
        reviewer = boss.delegate("reviewer")
        reviewer.tool("crew_review", verdict="changes", findings=[BLOCKING])
        reviewer.end("done")
    assert "Next: the review gate's fix loop has ended" in outcome(boss, reviewer)


def test_of_replies_that_arrive_together_only_the_last_names_the_next_step(boss):
    first, second = boss.delegate("backend").write("a.py"), boss.delegate("writer").write("a.md")
    assert outcome(boss, first.end("done")) == "Changed by backend: a.py."
    assert "Next:" in outcome(boss, second.end("done"))


def test_a_brief_fixes_the_tools_and_the_title(crew, boss):
    ballot = {"id": "J", "question": "Which?", "method": "majority", "options": ["x", "y"], "voters": 3}
    boss.tool("crew_plan", **plan(task("A", "a.py"), ballots=[ballot]))
    voter = Agent(crew.root, "reviewer", boss.session).ask("prompt", text="Ballot: J")
    author = Agent(crew.root, "backend", boss.session).ask("prompt", text="Do it.", task="Mend the link")

    assert {"edit", "crew_review"} <= set(voter["withheld"]) and "crew_vote" not in voter["withheld"]
    assert author["withheld"] == ["crew_vote", "crew_result"]
    assert "| +1: Mend the link |" in author["add"]


@pytest.mark.parametrize(
    "brief",
    [
        "Task: T1, T2",
        "**Tasks:** T1 and T2",
        "Task: `T1` + `t2`",
        "Task: T1\nTask: T2",
        "Task: T1-T2",
        "Task: T9",
    ],
)
def test_a_brief_names_one_task_of_the_plan(crew, boss, brief):
    boss.tool("crew_plan", **plan(task("T1", "a.py"), task("T2", "b.py")))
    with pytest.raises(Refused, match=r"Send a brief for each|Name one of T1, T2"):
        boss.delegate("backend", brief)
    assert crew.used == 0


@pytest.mark.parametrize(
    ("brief", "running"),
    [
        ("Task: T1 (T2 comes later)", "T1"),
        ("Task: T1 - T2 builds on it", "T1"),
        ("Task: t1, the parser", "T1"),
        ("Task: Fix the link", "+1"),
        ("Task: S3 uploads need a retry", "+1"),
    ],
)
def test_a_remark_beside_the_task_is_no_second_task(crew, boss, brief, running):
    boss.tool("crew_plan", **plan(task("T1", "a.py"), task("T2", "b.py")))
    boss.delegate("backend", brief)
    assert crew.tasks[running] == "running"


@pytest.mark.parametrize("major", [1, 2])
def test_a_plan_gives_each_path_to_a_role_that_may_edit_it(crew, boss, major):
    def record(*tasks):
        rulebook = Rules(crew.root).rulebook(major)
        return boss.ask("tool", tool="crew_plan", args=plan(*tasks, strategy="serial"), rulebook=rulebook)

    put(crew.root, {"src/app.py": "", "LICENSE": ""})
    for owner, path, able in (
        ("writer", "docs/x.tex", "frontend or backend"),
        ("writer", "LICENSE", "frontend or backend"),
        ("backend", ".github/workflows", "devops"),
        ("qa", "src/app.py", "frontend or backend"),
        ("reviewer", "src", "frontend or backend"),
    ):
        with pytest.raises(Refused, match=f"{owner} may not edit {path}. Give that path to .*{able}"):
            record(task("A", path, owner=owner))
    record(
        task("A", "docs", "README.md", owner="writer"),
        task("B", "tests", "src/test_app.py", owner="qa"),
        task("C", "docs", owner="research"),
        task("D", "Dockerfile", ".github", owner="devops"),
        task("E", "src/app.py", owner="reviewer", needs=["B"]),
    )

    def limits():
        return boss.ask("prompt", text="Go.", command="", rulebook=Rules(crew.root).rulebook(major))["add"]

    assert (
        "writer only *.md, *.markdown," in limits()
        and "*.tex" not in limits()
        and "backend only" not in limits()
    )
    replace(
        crew.root / ".opencode/agents/writer.md", '"*.md": allow\n', '"*.md": allow\n    "*.tex": allow\n'
    )
    record(task("A", "docs/x.tex", owner="writer"))
    assert "writer only *.md, *.tex, *.markdown," in limits()


def test_done_does_not_count_after_a_refused_commit(crew, boss):
    boss.delegate("backend").write("a.py").end("done")
    devops = boss.delegate("devops")
    with pytest.raises(Refused, match="no verdict"):
        devops.tool("crew_git", action="commit", message="Add a")
    devops.end("done")
    boss.delegate("devops", "Commit it.").end("done")  # without trying again
    boss.delegate("devops", "Add a Makefile.").write("Makefile").end("done")
    _, refused, second, other = crew.events("report")
    assert (refused["status"], second["status"], other["status"]) == ("blocked", "blocked", "done")
    assert "The commit was refused: Review" in refused["summary"]
