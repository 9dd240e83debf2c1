"""The guard's verdict on a turn's readings, and what the status shows of them."""

import pytest

from ocrew_guard.cli import status
from ocrew_guard.core import settings
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.workflow import overview
from tests.guard.driver import Refused, configure, person, state
from tests.support.fleet import sync
from tests.support.projects import git
from tests.support.released import project_from_0_1_0


def spend(agent, tokens, cost=0):
    usage = {"a/model": {"input": tokens - 1, "cache_read": 1, "cost": cost}}
    return agent.ask("meter", usage=usage, tokens=tokens)["stop"]


def shown(crew):
    return status.render(overview.build(Project(str(crew.root)), state(crew.root)))


@pytest.mark.parametrize("budget", ["lean", "standard", "thorough"])
def test_a_long_and_costly_turn_passes_the_defaults(crew, boss, budget):
    configure(crew.root, budget=budget)
    author = boss.delegate("backend")
    assert not spend(author, 20_000_000)
    assert not author.ask("meter", seconds=90 * 60, repeats=10, call="shell")["stop"]
    assert "same failing shell call 30 times" in author.ask("meter", repeats=30, call="shell")["stop"]


@pytest.mark.slow
def test_subagents_share_the_tokens_and_a_person_can_add_to_them(crew, boss):
    configure(crew.root, budgets={"standard": {"tokens": 1000}})
    one, other = boss.delegate("backend"), boss.delegate("frontend")
    assert not spend(one, 600)
    assert "allows 1,000 tokens and 1,200 are used" in spend(other, 600)
    one.end("done"), other.end()
    assert list(crew.tasks.values()) == ["done", "partial"]
    assert "Next: stop, and tell the person" in boss.ask("outcome", child=other.session)["text"]
    assert not spend(boss, 100), "the lead must be able to tell the person"
    with pytest.raises(Refused, match="ocrew guard raise --tokens"):
        boss.delegate("reviewer")
    assert "Ended by a cap" in shown(crew)

    raised = person(crew.root, "raise", "--tokens", 1000, "--minutes", 20).stdout
    assert "1,300 of 2,000" in raised and "each turn: 200." in raised
    again = boss.delegate("frontend", resume=other)
    assert not again.ask("meter", seconds=190 * 60)["stop"]
    assert "Ended by a cap" not in shown(crew)


def test_a_persons_own_agent_and_its_subagents_have_no_caps(crew):
    build = crew.conversation(role="build")
    assert not spend(build, 10**12) and not spend(build.delegate("general"), 10**12)


def test_the_status_shows_each_subagents_tokens_and_a_cost_only_where_one_is_known(crew, boss):
    spend(boss.delegate("backend"), 1500)
    assert "backend +1 1,500" in " ".join(shown(crew).split()) and "COST" not in shown(crew)
    priced = boss.delegate("backend")
    spend(priced, 2000, cost=1.25)
    priced.end(usage={"a/model": {"output": 500, "cost": 0.5}})
    assert "backend +1 1,500 - backend +2 2,500 $1.75" in " ".join(shown(crew).split())
    assert (crew.status["spending"]["tokens"], crew.status["spending"]["cost"]) == (4000, 1.75)


@pytest.mark.parametrize("cap", [{"tokens": 0}, {"minutes": -1}, {"minutes": float("nan")}, {"repeats": "9"}])
def test_a_cap_that_is_no_positive_number_is_refused(crew, cap):
    configure(crew.root, budgets={"standard": cap})
    with pytest.raises(GuardError, match=r"local/settings\.json:1: "):
        settings.load(str(crew.root))


def test_a_project_from_0_1_0_gains_the_caps_and_keeps_its_own_numbers(tmp_path):
    old = project_from_0_1_0(tmp_path)
    file = old / settings.SHARED
    file.write_text(file.read_text().replace('"subagents": 10', '"subagents": 12'))
    git(old, "commit", "-qm", "Allow more", "--no-verify", "--", settings.SHARED)
    sync(old, "--commit")
    assert settings.load(str(old)).budgets["lean"] == (12, 1, 40_000_000, 120, 15)
    assert "Tokens of each agent" in person(old, "status").stdout
