"""A repair never lets an agent do more, unless the person asks for that."""

from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_sync.checks import repair
from ocrew_sync.permissions.layers import Agent
from ocrew_sync.permissions.widening import find_widening
from tests.check.repos import AGENT, agent, put, report, run

CLOSED = {"opencode.json": {"permission": "deny"}}
FROZEN = 'permission:\n  bash:\n    "ls *": allow\n    "*": deny  # frozen'
WIDENING = {
    "a closing deny": {AGENT: agent(FROZEN)},
    "a closing deny of all tools": {AGENT: agent('permission:\n  edit: allow\n  "*": deny')},
    "deny to ask": {AGENT: agent(FROZEN.replace("allow", "ask"))},
    "a misspelt key": CLOSED | {AGENT: agent("permissions:\n  bash: allow")},
    "a late header": CLOSED | {AGENT: "\n" + agent("permission:\n  bash: allow")},
    "a misspelt action": CLOSED | {AGENT: agent("permission:\n  bash: Allow")},
    "a default question": {AGENT: agent("permission:\n  *: allow")},
}


@pytest.mark.parametrize("files", WIDENING.values(), ids=WIDENING)
def test_a_repair_that_widens_waits_for_the_word(tmp_path, files):
    put(tmp_path, files)
    assert not any(finding["fixable"] for finding in report(tmp_path, "check")["findings"])
    result = run(tmp_path, "check", "--fix")
    assert result.status == 1 and "--widen" in result.out
    assert (tmp_path / AGENT).read_text() == files[AGENT]
    assert report(tmp_path, "check", "--fix", "--widen")["fixed"]


def test_the_safe_repairs_beside_it_are_made(tmp_path):
    safe = '\n  edit:\n    "*.lock": deny\n    "*": allow'
    put(tmp_path, {AGENT: agent(FROZEN + safe), ".opencode/agents/b.md": agent(f"permission:{safe}")})
    result = report(tmp_path, "check", "--fix")
    assert (len(result["fixed"]), [held["line"] for held in result["held"]]) == (2, [4])
    assert (tmp_path / AGENT).read_text() == agent(f'{FROZEN}\n  edit:\n    "*": allow\n    "*.lock": deny')


TEXTS = ["".join(letters) for length in range(5) for letters in product("abx", repeat=length)]
RULES = st.lists(
    st.builds(Rule, st.just("t"), st.text("ab*?", max_size=3), st.sampled_from(ACTIONS)), max_size=4
)


def strictness(rules, text):
    return ACTIONS.index([rule.action for rule in rules if fnmatchcase(text, rule.pattern)][-1])


@given(RULES, RULES)
def test_the_search_agrees_with_trying_every_short_text(old, new):
    old, new = ([Rule("t", "*", "ask"), *rules] for rules in (old, new))
    found = find_widening(1, Agent("a", "all", old, []), Agent("a", "all", new, []))
    texts = [found.text] if found else TEXTS
    assert any(strictness(new, text) < strictness(old, text) for text in texts) == bool(found)


def test_many_slips_take_no_more_rounds_than_few(tmp_path, monkeypatch):
    rounds, check_project = [], repair.check_project
    monkeypatch.setattr(repair, "check_project", lambda *given: rounds.append(1) or check_project(*given))
    lines = "".join(f'\n    "./a{number}": Deny' for number in range(250))
    result = report(put(tmp_path, {AGENT: agent(f"permission:\n  read:{lines}")}), "check", "--fix")
    assert (len(result["fixed"]), len(rounds)) == (500, 2)
