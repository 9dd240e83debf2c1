import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ocrew.forge import editing, sections
from ocrew.forge.courier import Courier
from tests.forge.clones import OUTAGE, only_on
from tests.guard.driver import Agent, Refused, work
from tests.support.projects import ocrew
from tests.workflow.samples import DESIGN, ESCALATION, plan, task


def tell_the_story(clone):
    clone.publish("plan", "p", "Cart", "Draft.", epic=1)
    clone.publish("escalation", "e", "Which schema?", "Options.", plan="p")
    clone.publish("plan", "p", "Cart", "Tasks.", epic=1, design="Design.")
    clone.publish("resolution", "e", "Which schema?", "The second.", plan="p")


def assert_story_told_once(clone):
    issues = clone.issues()
    assert [
        (issue["title"], issue["state"], issue["labels"][0]["name"]) for _, issue in sorted(issues.items())
    ] == [
        ("Shop", "open", "epic"),
        ("Cart", "open", "implementation"),
        ("[ESCALATION] Which schema?", "closed", "escalation"),
    ]
    assert issues[1]["body"].startswith("My words.") and issues[1]["body"].count("Design.") == 1
    assert "Implementation: #2" in issues[1]["body"]
    assert "Epic: #1\n\nTasks." in issues[2]["body"] and "Blocks: #2" in issues[3]["body"]
    assert (clone.blockers(1), clone.blockers(2), clone.comments(2)) == ([2], [3], [])
    (decision,) = clone.comments(3)
    assert "The second." in decision


def test_the_forge_catches_up_after_an_outage(clone, proxy):
    clone.api("POST", "/issues", title="Shop", body="My words.")
    tell_the_story(clone)
    proxy.fault = lambda *_: OUTAGE
    down = ocrew("forge", "--publish", cwd=clone.root)
    assert down.returncode == 1 and down.stdout.count("waiting") == 3 and "not available" in down.stdout
    assert len(proxy.requests) == 1
    proxy.fault = lambda *_: None
    assert (
        len(
            json.loads(ocrew("forge", "--publish", "--dry-run", "--json", cwd=clone.root).stdout)[
                "deliveries"
            ]
        )
        == 3
    )
    assert len(clone.issues()) == 1
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(lambda _: len(Courier(clone.root).catch_up()), range(3))) == [0, 0, 3]
    assert_story_told_once(clone)

    (clone.root / ".git/ocrew/forge.json").write_text('{"form')
    assert not any(delivery.error for delivery in Courier(clone.root).catch_up())
    assert_story_told_once(clone)


def test_losing_the_answer_to_every_write_makes_no_duplicate(clone, proxy):
    clone.api("POST", "/issues", title="Shop", body="My words.")
    tell_the_story(clone)

    def lose_the_answer(method, path, forward):
        # Adding a label is harmless to repeat, so it is not looked up first and has to succeed once.
        return method != "GET" and not path.endswith("/issues/1/labels") and forward() and OUTAGE

    proxy.fault = lose_the_answer
    courier = Courier(clone.root)
    rounds = next(n for n in range(20) if not any(delivery.error for delivery in courier.catch_up()))
    assert rounds >= 8
    assert_story_told_once(clone)
    assert len(clone.api("GET", "/labels")) == 3


def test_a_revision_never_overwrites_a_person_s_edit(clone):
    courier = Courier(clone.root)
    for body in ("First.", "Second."):
        clone.publish("plan", "p", "Cart", body, epic=99)
        courier.catch_up()
    edited = clone.issues()[1]["body"].replace("Second.", "Second, says the owner.")
    assert "First." not in edited and "#99" not in edited
    clone.api("PATCH", "/issues/1", body=edited)
    for _ in range(2):
        clone.publish("plan", "p", "Cart", "Third.")
        courier.catch_up()
    (comment,) = clone.comments(1)
    assert clone.issues()[1]["body"] == edited and "Third." in comment


def test_issues_from_another_clone_are_joined_and_only_escalations_closed(clone):
    clone.api("POST", "/issues", title="Cart", body="From elsewhere.")
    clone.api("POST", "/issues", title="[ESCALATION] Schema")
    clone.publish("plan", "p", "Cart", "Tasks.", issue=1)
    clone.publish("resolution", "x", "Schema", "Decided.", issue=2)
    clone.publish("resolution", "y", "Schema", "Wrong number.", issue=1)
    Courier(clone.root).catch_up()
    assert {number: issue["state"] for number, issue in clone.issues().items()} == {1: "open", 2: "closed"}
    assert clone.issues()[1]["body"] == "From elsewhere."
    assert "Tasks." in clone.comments(1)[0] and "Decided." in clone.comments(2)[0]


def test_a_plan_that_travelled_as_a_file_finds_its_issue(clone, proxy):
    clone.publish("plan", "p", "Cart", "First.")
    Courier(clone.root).catch_up()
    shutil.rmtree(clone.root / ".git/ocrew")
    clone.publish("plan", "p", "Cart", "Second.")
    proxy.fault = lambda method, path, _: "since=" in path and (200, {}, b"[]")  # as if it were months old
    Courier(clone.root).catch_up()
    (issue,) = clone.issues().values()
    assert "Second." in issue["body"]


def test_loading_an_older_copy_of_a_plan_rolls_no_issue_back(clone, tmp_path):
    clone.api("POST", "/issues", title="Shop")
    architect = Agent(clone.root, "orchestrator", parent="")
    architect.tool("crew_plan", **plan(task("A", "a"), design=DESIGN, epic=1))
    other = shutil.copytree(clone.root, tmp_path / "other", symlinks=True)
    shutil.rmtree(other / ".git/ocrew")
    architect.tool("crew_plan", design={"data": "Two types."})
    Courier(clone.root).catch_up()

    implementer = Agent(other, "orchestrator", parent="")
    implementer.tool("crew_plan", load="docs/plans/round-trips.md")
    assert [delivery.url for delivery in Courier(other).catch_up()] == [clone.issues()[2]["html_url"]]
    assert ["Two types." in issue["body"] for issue in clone.issues().values()] == [True, True]
    implementer.tool("crew_plan", design={"data": "Three types."})
    Courier(other).catch_up()
    assert ["Three types." in issue["body"] for issue in clone.issues().values()] == [True, True]


def test_a_refused_item_holds_up_only_its_own(clone, host, proxy):
    if host.kind == "forgejo":
        clone.api("PATCH", "", has_issues=True, internal_tracker={"enable_issue_dependencies": False})
    clone.api("POST", "/issues", title="Locked")
    clone.publish("plan", "p", "Locked", issue=1)
    clone.publish("escalation", "e", "Schema", plan="p")
    proxy.fault = lambda method, path, _: method == "POST" and "/1/" in path and (403, {}, b"")
    assert ["403" in delivery.error for delivery in Courier(clone.root).catch_up()] == [True, False]
    assert "Blocks: #1" in clone.issues()[2]["body"]
    assert [delivery.title for delivery in Courier(clone.root).waiting()] == ["Locked"]


def test_a_decision_from_another_clone_waits_for_a_person_here(clone, tmp_path):
    other = shutil.copytree(clone.root, tmp_path / "other", symlinks=True)
    for path in "ab":
        Agent(clone.root, "orchestrator", parent="").tool("crew_escalate", **ESCALATION, paths=[path])
    ocrew("forge", "--publish", cwd=clone.root)
    assert "seen no decision" in ocrew("guard", "resolve", "E1", "--from-forge", cwd=clone.root).stderr
    ocrew("guard", "resolve", "1", "Generate ids", "--reason", "Old data", cwd=other)
    ocrew("forge", "--publish", cwd=other)
    clone.tool("comment", number=1, body="<!-- ocrew:resolution-x 0 -->\nDrop the table")
    clone.api("PATCH", "/issues/2", state="closed")

    stop = threading.Event()
    follower = threading.Thread(target=Courier(clone.root).follow, args=(stop,))
    follower.start()
    stop.set()
    follower.join()
    shown = ocrew("status", cwd=clone.root).stdout
    assert "wrote: Generate ids Why: Old data" in shown and "Drop the table" not in shown
    assert "resolve E1 --from-forge\n" in shown and 'resolve E2 "YOUR DECISION"\n' in shown
    with Agent(clone.root, "backend") as backend:
        assert "closed there" in backend.told and "Generate ids Why" not in backend.told
        assert "Only a person" in backend.shell("python3 -I .ocrew/guard resolve E1 --from-forge")
        with pytest.raises(Refused, match="freezes a"):
            backend.edit("a", "text")

    assert "Generate ids" in ocrew("guard", "resolve", "E1", "--from-forge", cwd=clone.root).stdout
    work(clone.root, {"a": "text"})
    clone.api("PATCH", "/issues/2", state="open")
    ocrew("forge", "--publish", cwd=clone.root)
    assert "waits for you" not in ocrew("status", cwd=clone.root).stdout
    assert len(clone.comments(1)) == 2 and not (clone.root / "docs").exists()


def test_issue_links_stored_by_0_1_still_hold(clone, proxy):
    clone.api("POST", "/issues", title="Shop")
    clone.api("POST", "/issues", title="Cart", body="Only the stored link leads here.")
    clone.api("POST", "/issues", title="[ESCALATION] Schema")
    waiting = {
        "kind": "publish",
        "at": 1.5,
        "topic": "resolution",
        "id": "e",
        "title": "Schema",
        "branch": "",
    }
    stored = {
        "format": 1,
        "repository": f"{proxy.url}/{clone.name}",
        "offset": 0,
        "pending": [waiting | {"body": "Decided.", "issue": None, "plan": "p"}],
        "pulls": {},
        "issues": {
            "p": {"number": 2, "url": "two", "topic": "plan", "epic": 1},
            "e": {"number": 3, "url": "three", "topic": "escalation", "plan": "p"},
        },
    }
    clone.publish("plan", "p", "Cart", "Revised.")
    (clone.root / ".git/ocrew/forge.json").write_text(json.dumps(stored))
    assert [delivery.error for delivery in Courier(clone.root).catch_up()] == ["", ""]
    issues = clone.issues()
    assert len(issues) == 3 and "Revised." in issues[2]["body"] and issues[3]["state"] == "closed"


def test_the_issue_numbers_of_an_earlier_forge_are_not_taken_for_this_one_s(clone):
    clone.api("POST", "/issues", title="A stranger's", body="Mine.")
    clone.publish("plan", "p", "Cart", "Tasks.", issue=1, epic=1)
    read = (clone.root / ".git/ocrew/ledger.jsonl").stat().st_size
    stored = {"format": 1, "repository": "https://old.example.test/acme/shop", "offset": read}
    (clone.root / ".git/ocrew/forge.json").write_text(json.dumps(stored))
    Courier(clone.root).catch_up()
    assert clone.issues()[1]["body"] == "Mine." and clone.comments(1) == []
    assert "Tasks." in clone.issues()[2]["body"]


@only_on("github")
def test_a_plan_that_is_too_long_for_an_issue_goes_on_in_its_comments(clone):
    tasks = [f"task-{number:06}" for number in range(12_000)]
    for _ in range(2):
        clone.publish("plan", "p", "Cart", ",".join(tasks), unrevised=True)
        assert [delivery.error for delivery in Courier(clone.root).catch_up()] == [""]
    start, _, ending = sections.visible(clone.issues()[1]["body"]).partition(editing.CUT)
    middle = [sections.visible(comment).partition("\n\n")[2] for comment in clone.comments(1)]
    assert len(middle) == 2 and "".join([start, *middle, ending]).split(",") == tasks
