"""Budget arithmetic, ballots, duplicate findings and the fix loop."""

import random

import pytest

from ocrew_guard.core.duties import Duties
from ocrew_guard.ledger import findings, fix_loop
from ocrew_guard.ledger.ballots import Ballot
from ocrew_guard.ledger.workflow_events import BallotOpened
from ocrew_guard.workflow import budget

DUTIES = Duties(tester="qa", reviewer="reviewer", committer="devops")
ROLES = ["backend", "frontend", "writer", *DUTIES.closers]


def test_a_run_at_its_cap_can_still_finish():
    started = []
    for role in ["backend"] * 15 + ["qa"] * 5 + ["reviewer"] * 5 + ["devops"] * 5:
        if budget.may_start(DUTIES, role, len(started), 10):
            started.append(role)
    assert started == ["backend"] * 7 + ["qa", "reviewer", "devops"]


def test_a_plan_fits_exactly_when_all_of_it_can_start():
    generator = random.Random(1)
    for _ in range(300):
        roles = sorted(generator.choices(ROLES, k=generator.randint(1, 12)), key=ROLES.index)
        needed = budget.slots_needed(DUTIES, roles)
        assert all(budget.may_start(DUTIES, role, used, needed) for used, role in enumerate(roles))
    assert (
        budget.slots_needed(DUTIES, ["backend"] * 7)
        == budget.slots_needed(DUTIES, ["backend"] * 7 + ["qa"])
        == 10
    )
    assert budget.slots_needed(DUTIES, ["devops"]) == 1


def ballot(method, voters, *votes, options=("A", "B")):
    return Ballot(BallotOpened("B1", "Which?", method, options, voters), dict(enumerate(votes)))


def test_a_jury_is_summed_once_everyone_has_scored():
    votes = [{"A": 9, "B": 2}, {"A": 5, "B": 6}, {"A": 5, "B": 6}]
    assert ballot("jury", 3, *votes[:2]).tally()[:2] == (False, None)
    assert ballot("jury", 3, *votes).tally() == (True, "A", {"A": 19, "B": 14})
    assert ballot("jury", 1, {"A": 4, "B": 4}).tally()[:2] == (True, None)


def test_a_majority_is_more_than_half_of_the_voters():
    assert ballot("majority", 3, {"A": 1}).tally()[:2] == (False, None)
    assert ballot("majority", 3, {"B": 1}, {"B": 1}).tally()[:2] == (True, "B")
    assert ballot("majority", 3, {"B": 1}, {"B": 1}).votes_missing() == 0
    plurality = ballot("majority", 4, {"A": 1}, {"A": 1}, {"B": 1}, {"C": 1}, options="ABC")
    assert plurality.tally()[:2] == (True, None)


def test_a_vote_must_fit_its_ballot():
    a, b = ("A", 3), ("B", 7)
    assert ballot("jury", 3).points_of("", [b, a]) == {"A": 3, "B": 7}
    assert ballot("jury", 3).points_of("", [a]) is None
    assert ballot("jury", 3).points_of("", [a, a, b]) is None
    assert ballot("majority", 3).points_of("C", []) is None


def finding(message, line=10, path="a.py", blocking=False, by="one"):
    return findings.Finding(path, line, message, blocking, [by])


def test_duplicates_merge_and_keep_the_worst_severity():
    merged = findings.merge(
        [
            finding("SQL injection in the user query"),
            finding("The user query allows SQL injection.", line=12, blocking=True, by="two"),
        ]
    )
    assert [(entry.blocking, entry.reporters) for entry in merged] == [(True, ["one", "two"])]


def test_different_findings_stay_apart():
    different = [
        finding("SQL injection in the user query"),
        finding("SQL injection in the user query", line=90),
        finding("SQL injection in the user query", path="b.py"),
        finding("The user query has no limit"),
    ]
    assert findings.merge(different) == different


@pytest.mark.parametrize(
    ("output", "failures"),
    [
        ("FAILED a.py::x - got a 500 error\n== \x1b[31m3 failed\x1b[0m, 9 passed, 1 error in 1s ==", 4),
        ("FAILED (failures=2, errors=1)", 3),
        ("test result: FAILED. 1 passed; 2 failed; 0 ignored", 2),
        ("--- FAIL: TestA\n--- FAIL: TestB\n", 2),
        ("# pass 1\n# fail 5\n", 5),
        ("Segmentation fault", 1),
    ],
)
def test_failures_are_counted_in_the_output_of_common_runners(output, failures):
    assert fix_loop.count_failures(output) == failures


def loop_after(*failures):
    loop = fix_loop.FixLoop(failures[0])
    for count in failures[1:]:
        loop.fix_started("backend")
        loop.gate_failed(count)
    return loop


def test_a_fix_loop_ends_without_progress_or_at_its_limit():
    assert loop_after(5, 5, 4, 4).why_over(5) is None
    assert "no progress" in loop_after(5, 6, 5).why_over(5)
    assert "limit of 2" in loop_after(5, 4, 3).why_over(2)


def test_checking_again_without_a_fix_costs_no_round():
    loop = loop_after(5, 5)
    loop.gate_failed(5)
    assert loop == loop_after(5, 5)
