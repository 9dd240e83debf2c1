"""WORKFLOW_STATE.md and `ocrew status`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import encode
from ocrew_guard.ledger.workflow_events import ModelSwitched
from tests.support.fleet import replace
from tests.support.projects import git, ocrew
from tests.workflow.samples import ESCALATION, RESOLUTION, plan, task


def notes(crew):
    return crew.view.read_text().partition("## Notes\n")[2].strip()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_persons_lines_are_kept_even_from_a_stale_copy(crew, boss, encoding):
    boss.tool("crew_plan", **plan(task("A", "a")))
    opened_in_editor = crew.view.read_text()
    assert notes(crew) == ""
    boss.delegate("backend", "Task: A").end("done")
    saved = opened_in_editor.replace("## Tasks", "Ask Zoë first\n## Tasks") + "\n## Mine\n\n- keep v1\n"
    saved = saved.replace("|---|---|", "| ---- | ---- |").replace(" | ", "   | ")
    crew.view.write_text(saved, encoding, newline="\r\n")
    assert "keep v1" in boss.delegate("qa").end().heard
    assert notes(crew) == "## Mine\n\n- keep v1\n\nAsk Zoë first"
    assert "| done |" in crew.view.read_text()


@pytest.mark.slow
def test_parallel_reports_all_arrive_and_no_gate_reopens(crew, boss):
    boss.delegate("backend").write("a.py").end("done")
    boss.tool("crew_test")
    boss.delegate("reviewer").tool("crew_review", verdict="approve")
    agents = [boss.delegate("research") for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda one: one.tool("crew_report", status="done", summary=f"{one.session}|\n!"), agents)
        )
    text = crew.view.read_text()
    assert all(f"{one.session}\\| !" in text for one in agents)
    assert "tests passed, review approved" in text
    assert (notes(crew), git(crew.root, "status", "--porcelain")) == ("", "?? a.py")


def test_the_view_and_the_state_stay_short_in_a_long_life(crew, boss):
    boss.delegate("backend").end("done")
    kinds = ("prompt", "unit.opened", "spawn", "report", "handoff")
    prompt, *rest = (crew.events(kind)[0] for kind in kinds)
    sizes = []
    for start in (0, 1000):
        with ledger.transaction(Project(str(crew.root))) as tx:
            for number in range(start, start + 1000):
                tx.append_entry({**prompt, "session": f"c{number}"})
                names = {"unit": f"u{number + 2}", "session": f"s{number}", "task": f"+{number + 2}"}
                for event in rest[number % 100 > 0 :]:
                    tx.append_entry({**event, **names, "by_hand": [f"Try {number}"]})
        sizes.append(len(json.dumps(encode(tx.state))))
    boss.hear()
    assert sizes[1] < sizes[0] * 1.1
    assert len(crew.view.read_text().splitlines()) < 70


@pytest.mark.slow
def test_status_shows_one_project_and_its_trail(crew, boss, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    long = {**task("a-task-with-a-long-id", "b", needs=["A"]), "title": "Many words " * 20}
    boss.tool("crew_plan", **plan(task("A", "a"), long))
    author = boss.delegate("backend", "Task: A")
    author.tool("crew_escalate", **{**ESCALATION, "title": "No \x1b[2Jid"})
    ledger.log(Project(str(crew.root)), ModelSwitched("openai/spare", "429"))
    boss.delegate("qa").end(usage={"model": {"input": 1200, "output": 34}})
    (crew.root / "deep").mkdir()
    shown = ocrew("status", cwd=crew.root / "deep").stdout
    expected = [
        "Round trips",
        "frozen",
        "E1 (from backend)",
        "backend (A): a",
        "to openai/spare: 429",
        "1,200",
    ]
    assert [part for part in expected if part not in shown] == []
    assert "(after A)" in shown and max(map(len, shown.splitlines()[1:])) <= 80
    trail = ocrew("status", "--audit", cwd=crew.root).stdout
    assert trail.index(" plan ") < trail.index(" spawn ") < trail.index(" escalation ")
    assert "\x1b" not in shown + trail


def test_status_of_many_projects_survives_a_broken_one(crew, boss, pristine, tmp_path):
    boss.tool("crew_escalate", **ESCALATION, paths=["a"])
    shutil.copytree(pristine, tmp_path / "node_modules/dependency")
    broken = shutil.copytree(pristine, tmp_path / "broken")
    (broken / ".ocrew/settings.json").write_text("{\n,")
    done = ocrew("status", cwd=tmp_path)
    _, first, second = done.stdout.splitlines()
    assert done.returncode == 1
    assert "settings.json:2" in first
    assert "1 escalation" in second
    assert ocrew("status", tmp_path, "--audit").returncode == 2


def test_the_installed_guard_reads_each_project_whatever_its_own_is(crew, boss, pristine, tmp_path):
    boss.delegate("backend")
    for name in ("a twin", "gone", "older"):
        shutil.copytree(pristine, tmp_path / name)
    shutil.rmtree(tmp_path / "gone/.ocrew/guard")
    replace(tmp_path / "older/.ocrew/guard/source.txt", "FORMAT = 1", "FORMAT = 0")
    twin, gone, older, own = json.loads(ocrew("status", tmp_path, "--json").stdout)["projects"]
    assert [(one["format"], one["budget"]["used"]) for one in (twin, older, own)] == [(1, 0), (1, 0), (1, 1)]
    assert "the guard is missing" in gone["error"]


@pytest.mark.slow
def test_a_damaged_line_of_the_ledger_costs_only_its_own_event(crew, boss):
    ballot = {"id": "J", "question": "Which?", "method": "majority", "options": ["x", "y"], "voters": 1}
    boss.tool("crew_plan", **plan(task("A", "result"), ballots=[ballot]))
    boss.delegate("backend", "Task: A").write("result", "1 failed").end("done")
    boss.tool("crew_test")
    boss.delegate("backend").end("done")
    boss.delegate("qa", "Ballot: J").tool("crew_vote", choice="x", reason="Shorter.")
    boss.delegate("reviewer").tool("crew_review", verdict="approve")
    for path in "abc":
        boss.tool("crew_escalate", **ESCALATION, paths=[path])
    boss.hear("/resolve-escalation E2").tool("crew_resolve", **{**RESOLUTION, "escalation": "E2"})
    file = crew.root / ".git/ocrew/ledger.jsonl"
    lines = file.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(lines):
        file.write_bytes(b"".join([*lines[:number], b"\0\xff" + line[9:], *lines[number + 1 :]]))
        shutil.rmtree(file.with_name("cache"), ignore_errors=True)
        frozen = {one["id"]: one["paths"] for one in crew.status["escalations"]}
        assert frozen.get("E3") == ["c"] or b'"id":"E3"' in line
        assert frozen.get("E1") == ["a"] or b'"id":"E1"' in line
