"""What a script can do, what it cannot, and how a rerun goes on."""

import json
import os
import queue
import shutil

import psutil
import pytest

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.scheduling.messages import Start
from ocrew_guard.scheduling.runner import Runner
from ocrew_guard.scheduling.scripts import ScriptRun
from tests.guard import driver
from tests.guard.driver import Refused
from tests.scheduling.conftest import HandIn, Later, Plugin, have_ended
from tests.support.opencode import wait_until
from tests.support.projects import git
from tests.workflow.samples import ESCALATION, RESOLUTION

pytestmark = pytest.mark.slow
TWO_STEPS = '[await agent("backend", "One"), await agent("frontend", "Two")]'


def result_of(told):
    assert told.startswith("Result: "), told
    return json.loads(told.partition("\n")[0].removeprefix("Result: "))


def test_mistakes_are_named_with_their_lines_before_any_subagent_starts(plugin):
    script = """\
SHAPE = {"type": "bool"}
await agent("backend", "Fine.")
await agnet("backend", "A misspelt function.")
await agent("bakend", "A misspelt role.")
await agent("backend", "A wrong schema.", SHAPE)
await agent("backend", "A wrong tier.", tier="huge")
agent("backend", "Never awaited.")
await agent("backend")
gates()["reviews"]
import subprocess
"""
    with pytest.raises(Refused) as refusal:
        plugin.run(script)
    lines = {line.partition(":")[0] for line in str(refusal.value).splitlines()[1:]}
    assert lines == {f"line {number}" for number in range(3, 11)}
    with pytest.raises(Refused, match="line 2: "):
        plugin.run('await agent("backend", "Fine.")\nif True\n')
    assert plugin.briefs == []


def test_ordinary_python_and_ordinary_replies_pass(plugin):
    plugin.does |= {"Bold": lambda agent: "**DONE** I vote for tabs.", "Half": lambda agent: "Partial: half"}
    script = """\
import re
best = None
for number in [1, 2]:
    if best is None or number > best["n"]:
        best = {"n": number}
findings = findings()
replies = [await agent("research", "Bold"), await agent("research", "Half"), None]
[best["n"], re.search("a", "a").group(0), findings, [is_done(reply) for reply in replies]]
"""
    assert result_of(plugin.run(script)) == [2, "a", [], [True, False, False]]
    assert "tabs" not in plugin.crew.view.read_text()  # the next juror would see it


def test_a_script_has_no_files_or_environment_and_limited_memory(plugin):
    script = """\
import os
from pathlib import Path
refused = 0
for attempt in (lambda: Path("README.md").read_text(), lambda: os.environ["PATH"], lambda: os.listdir("/")):
    try:
        attempt()
    except Exception:
        refused += 1
phase("trying")
print("refused", refused)
"x" * 10**9
"""
    told = plugin.run(script)
    assert "line 11: MemoryError" in told and "refused 3" in told


def test_fan_out_is_capped_and_each_item_of_a_pipeline_moves_on_alone(plugin):
    plugin.does |= {
        "Build slow": lambda agent: Later("Check quick"),
        "Build bad": lambda agent: OSError("no"),
    }
    script = """\
async def build(name):
    return name if await agent("backend", f"Build {name}") else None
done = await pipeline(["slow", "quick", "bad"], build, lambda name: agent("qa", f"Check {name}"), len)
many = await parallel(agent("research", f"Look {n}") for n in range(10))
[done, len(many), await parallel([]), budget()["left"]]
"""
    assert result_of(plugin.run(script)) == [[15, 15, None], 10, [], 2]
    assert plugin.most_at_once <= 8
    other = Plugin(plugin.crew)
    other.run('await parallel([lambda: agent("research", "Look")] * 4, at_once=1)')
    assert (other.most_at_once, len(other.briefs)) == (1, 4)


def test_values_are_held_to_the_whole_schema(plugin):
    plugin.does |= {
        "Text": lambda agent: HandIn('{"sizes": [1]}'),
        "Nested": lambda agent: HandIn({"sizes": [1, 99]}),
        "Falsy": lambda agent: HandIn(False),
        "Remote": lambda agent: HandIn(1),
    }
    script = """\
SIZES = {"properties": {"sizes": {"items": {"$ref": "#/$defs/small"}}}, "$defs": {"small": {"maximum": 9}}}
SIZES["type"] = "object"
calls = [("Text", SIZES), ("Nested", SIZES), ("Silent", SIZES), ("Falsy", {"type": "boolean"})]
calls.append(("Remote", {"$ref": "elsewhere.json"}))
[await agent("research", prompt, schema) for prompt, schema in calls]
"""
    assert result_of(plugin.run(script)) == [{"sizes": [1]}, None, None, False, None]
    assert "value.sizes[1]: 99 is greater than the maximum of 9" in plugin.rejections[0]
    assert "cannot be followed" in plugin.rejections[-1]
    assert plugin.crew.used == 5
    assert plugin.crew.tasks["+1"] == "done"


def test_the_leads_rules_claims_and_freezes_hold(plugin):
    root = plugin.crew.root
    everything = [Rule("*", "*", "allow")]
    lead = [*everything, Rule("task", "frontend", "deny"), Rule("crew_test", "*", "deny")]
    rules = {"orchestrator": lead, "frontend": everything, "backend": everything}
    rules["qa"] = [Rule("*", "*", "deny")]
    assert driver.person(root, "claim", "take", "mine.py").returncode == 0
    plugin.lead.tool("crew_escalate", **ESCALATION, paths=["frozen"])
    script = """\
calls = [agent("frontend", "Go"), agent("orchestrator", "Go"), agent("qa", "Go", {"type": "string"})]
calls += [agent("backend", "Go", paths=[path]) for path in ("mine.py", "frozen/a.py", "../outside")]
calls += [agent("backend", "Read @.env", paths=["src"]), agent("backend", "Go", paths=["src/a.py"])]
[[bool(reply) for reply in await parallel(calls)], (await test())["passed"]]
"""
    told = plugin.run(script, rulebook=Rulebook(2, rules))
    assert result_of(told) == [[False] * 6 + [True] * 2, False]
    for reason in (
        "Delegating to",
        "no subagent",
        "crew_result",
        "is claimed",
        "freezes",
        "cannot be claimed",
    ):
        assert reason in told
    assert plugin.most_at_once == 1  # the two that share a path took turns
    assert not any("@.env" in brief for _, brief in plugin.briefs)
    with pytest.raises(Refused, match="Only the orchestrator"):
        plugin.lead.delegate("backend").tool("crew_run", script="1")


def test_the_gates_hold_and_a_loop_until_green_passes_them(plugin):
    def try_to_commit(agent):
        with pytest.raises(Refused, match=r"Review|Tests"):
            agent.tool("crew_git", action="commit", message="Too early")

    plugin.does |= {
        "Write": lambda agent: agent.write("result", "1 failed\n"),
        "Fix": lambda agent: agent.write("result", ""),
        "Early": try_to_commit,
    }
    script = """\
await agent("backend", "Write")
await agent("devops", "Early")
while not (run := await test())["passed"]:
    await agent("backend", "Fix " + run["output"])
await agent("reviewer", "Review")
passed = gates()
await agent("devops", "Commit")
passed
"""
    assert result_of(plugin.run(script)) == {"tests": True, "review": True, "paths": ["result"]}
    assert git(plugin.crew.root, "log", "-1", "--format=%s") == "Do the work"


def test_a_loop_that_starts_no_subagent_ends(plugin, monkeypatch):
    monkeypatch.setattr("ocrew_guard.scheduling.scripts.MOST_QUESTIONS_IN_A_ROW", 20)
    assert "20 calls with no subagent" in plugin.run("while True:\n    budget()")
    assert "TimeoutError" in plugin.run('phase("spinning")\nwhile True:\n    pass')


def test_a_rerun_replays_with_the_same_answers_clock_and_dice_and_then_forgets(plugin):
    plugin.does["Two"] = lambda agent: agent.tool("crew_escalate", **ESCALATION, paths=["b.py"])
    script = """\
import random, time
await agent("backend", f"One {random.random()} {time.time()} {budget()['left']}")
await parallel([agent("research", "Same"), agent("research", "Same")])
await agent("frontend", "Two")
await agent("qa", "Three")
"""
    assert "stopped at escalation E1" in plugin.run(script)
    assert "Subagents run: 0." in plugin.run(script)
    plugin.crew.conversation("E1", "resolve-escalation").tool("crew_resolve", **RESOLUTION)
    later = Plugin(plugin.crew)
    assert "crew_run with the name last goes on" in later.lead.heard
    assert "Replayed from an earlier run: 3" in later.tool("crew_run", name="last")
    assert later.roles == ["frontend", "qa"]
    assert "Subagents run: 5." in later.run(script)


def test_a_script_reads_the_tokens_that_are_left(plugin):
    plugin.does["research"] = lambda agent: agent.end(usage={"a/b": {"input": 700}})
    script = (
        'before = budget()\nawait agent("research", "Look")\nbefore["tokens_left"] - budget()["tokens_left"]'
    )
    assert result_of(plugin.run(script)) == 700


def test_a_mended_script_keeps_what_its_draft_paid_for(plugin):
    assert "line 2: IndexError" in plugin.run('first = await agent("backend", "One")\nfirst[99]')
    plugin.run(TWO_STEPS)
    assert plugin.roles == ["backend", "frontend"]
    assert "Subagents run: 2." in plugin.run(TWO_STEPS)


def test_a_journal_without_a_version_is_read_and_one_of_a_later_version_is_not(plugin):
    script = 'first = await agent("backend", "One")\nfirst[99]'
    plugin.run(script)
    [journal] = (plugin.crew.root / ".git").rglob("journals@*/*.jsonl")
    journal.write_text(journal.read_text().replace('"version": 1, ', ""))
    assert "Replayed from an earlier run: 1" in plugin.run(script)
    journal.write_text(journal.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(Refused, match="newer ocrew"):
        plugin.run(script)
    assert "Subagents run: 1." in plugin.run(script, fresh=True)


def test_a_drafts_verdict_is_not_replayed_after_work_by_hand(plugin):
    plugin.run('verdict = await agent("reviewer", "Review")\nverdict[99]')
    plugin.lead.delegate("backend").write("a.py").end()
    plugin.run('await agent("reviewer", "Review")')
    assert plugin.roles == ["reviewer", "reviewer"]


def test_a_verdict_is_not_replayed_once_the_files_may_differ(plugin):
    script = TWO_STEPS + '\nawait agent("reviewer", "Review")'
    plugin.does |= {"One": lambda agent: agent.write("a.py"), "Two": lambda agent: OSError("down")}
    plugin.run(script)
    plugin.does["Two"] = lambda agent: agent.write("b.py")
    plugin.run(script)
    assert plugin.roles == ["backend", "frontend", "reviewer", "frontend", "reviewer"]


def test_work_that_was_thrown_away_is_done_again(plugin):
    plugin.does["One"] = lambda agent: agent.write("a.py")
    script = 'first = await agent("backend", "One")\nfirst[99]'
    plugin.run(script)
    (plugin.crew.root / "a.py").unlink()
    plugin.run(script)
    plugin.run(script, fresh=True)
    assert plugin.roles == ["backend"] * 3


@pytest.mark.parametrize("step", ["sound", "agent", "test", "second agent"])
def test_a_killed_runner_fails_the_call_loses_nothing_and_leaves_no_process(plugin, monkeypatch, step):
    script = 'await agent("backend", "One", paths=["a.py"])\nawait test()\nawait agent("qa", "Two")'
    hear, killed = ScriptRun._hear, []

    def hear_and_kill(run, message):
        is_second = message and message.call and message.call.role == "qa"
        if message and not killed and step == ("second agent" if is_second else message.kind):
            runner = psutil.Process(run.runner.process.pid)
            killed.extend([runner, *runner.children()])
            runner.kill()
        # What the runner had already sent for later steps is dropped, so that it dies at just this one.
        if message is None or not killed or run.runner.process.pid != killed[0].pid:
            hear(run, message)

    monkeypatch.setattr(ScriptRun, "_hear", hear_and_kill)
    with pytest.raises(Refused, match="runner stopped"):
        plugin.run(script)
    wait_until(lambda: have_ended(killed))
    assert plugin.crew.status["run"]["status"] == "interrupted"
    assert result_of(plugin.run(script)) == "DONE: Finished."
    assert plugin.roles == ["backend", "qa"]


def test_the_runner_and_its_interpreter_end_when_the_guard_is_gone(plugin):
    heard = queue.SimpleQueue()
    runner = Runner(shutil.which("ocrew"), heard.put)
    runner.send(Start('await agent("backend", "One")', "", 0, ["backend"], {}))
    assert [heard.get().kind, heard.get().kind] == ["sound", "agent"]
    [interpreter] = psutil.Process(runner.process.pid).children()
    runner.process.stdin.close()
    assert heard.get() is None
    wait_until(lambda: have_ended([interpreter]))
    runner.stop()


def test_an_ocrew_that_is_too_old_or_inside_the_project_is_not_offered(plugin, monkeypatch, tmp_path):
    def offered():
        return "crew_run" in [tool["name"] for tool in plugin.lead.ask("start")["tools"]]

    assert offered()
    inside = plugin.crew.root / ".venv/bin"
    inside.mkdir(parents=True)
    shutil.copy(shutil.which("ocrew"), inside)
    others = [folder for folder in os.get_exec_path() if not shutil.which("ocrew", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, [inside, tmp_path, *others])))
    assert not offered()
    (tmp_path / "ocrew").write_text("#!/bin/sh\necho 'invalid choice' >&2; exit 2\n")
    (tmp_path / "ocrew").chmod(0o755)
    assert not offered()
    with pytest.raises(Refused, match="need ocrew to be installed"):
        plugin.run("1")
