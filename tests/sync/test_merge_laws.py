import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrew_guard.rules.evaluation import Rule, decide
from ocrew_sync.documents.files import parse_file
from ocrew_sync.merging.files import merge_file
from ocrew_sync.merging.lines import merge_lines
from ocrew_sync.permissions.rules import flatten

PATTERNS = st.sampled_from(["*", "a*", "a *", "ab*", "a b", "a b*", "*b", "b*", "*a*", "b", "a?"])
ACTIONS = st.sampled_from(["allow", "deny", "ask"])
CALLS = ["".join(letters) for size in range(1, 5) for letters in itertools.product("ab x", repeat=size)]
STYLES = st.sampled_from(["block", "wide", "flow", "json"])


@st.composite
def edited(draw, block):
    rules = list(block.items())
    for _ in range(draw(st.integers(0, 3))):
        pattern = draw(PATTERNS)
        rules = [rule for rule in rules if rule[0] != pattern]
        if draw(st.integers(0, 3)):
            rules.insert(draw(st.integers(0, len(rules))), (pattern, draw(ACTIONS)))
    return dict(rules) or {"b": "deny"}


@st.composite
def three_versions(draw):
    base = draw(st.dictionaries(PATTERNS, ACTIONS, min_size=1, max_size=5))
    return base, draw(edited(base)), draw(edited(base))


def written(block, style):
    if style == "json":
        return json.dumps({"permission": {"*": "deny", "bash": block}}, indent=2)
    pad = "    " if style == "wide" else "  "
    rules = "".join(f'\n{pad * 2}"{pattern}": {action}' for pattern, action in block.items())
    rules = " " + json.dumps(block) if style == "flow" else rules
    return f'---\npermission:\n{pad}"*": deny\n{pad}bash:{rules}\n---\nx\n'


def files(versions, style):
    template_style = "json" if style == "json" else "block"
    base, mine, theirs = versions
    name = "opencode.json" if style == "json" else "a.md"
    return name, written(base, template_style), written(mine, style), written(theirs, template_style)


def rules_in(name, text):
    return flatten(parse_file(name, text).value["permission"])


@given(three_versions(), STYLES)
def test_one_sided_changes_give_that_side(versions, style):
    name, base, mine, theirs = files(versions, style)
    assert merge_file(name, base, mine, base).text == mine
    assert merge_file(name, base, base, theirs).text == theirs


@pytest.mark.slow
@settings(max_examples=1500)
@given(three_versions(), STYLES)
def test_the_result_parses_is_stable_and_each_new_deny_wins_or_is_reported(versions, style):
    name, base, mine, theirs = files(versions, style)
    merged = merge_file(name, base, mine, theirs)
    assert all(conflict.subject != "unreadable" for conflict in merged.conflicts)
    again = merge_file(name, merged.base, merged.text, theirs, merged.unsettled)
    assert again.text == merged.text
    assert bool(again.conflicts) == bool(merged.conflicts)

    settled = merge_file(name, merged.base, merged.text, theirs, merged.unsettled, "template")
    assert not settled.conflicts
    actual, meant = rules_in(name, settled.text), rules_in(name, theirs)
    new_denies = {Rule("bash", p, a) for p, a in versions[2].items() if a == "deny" != versions[0].get(p)}
    for call in CALLS:
        if decide(meant, "bash", call) in new_denies:
            assert decide(actual, "bash", call).action == "deny", call


@settings(max_examples=500)
@given(three_versions(), STYLES)
def test_every_rule_that_the_owner_wrote_is_still_there(versions, style):
    name, base, mine, theirs = files(versions, style)
    kept = rules_in(name, merge_file(name, base, mine, theirs).text)
    for pattern, action in versions[1].items() - versions[0].items():
        assert Rule("bash", pattern, action) in kept


LINES = st.lists(st.sampled_from("abcdef"), max_size=8).map(lambda lines: "".join(f"{x}\n" for x in lines))


@settings(max_examples=1000)
@given(LINES, LINES, LINES, st.integers(0, 8))
def test_prose_never_loses_the_owners_line_and_settles(base, mine, theirs, at):
    mine = mine[: 2 * at] + "ours\n" + mine[2 * at :]
    merged = merge_lines("f", base, mine, theirs, None)
    assert "ours\n" in merged.text
    assert merge_lines("f", base, mine, theirs, "mine").base == theirs
    again = merge_lines("f", merged.base, merged.text, theirs, None)
    assert (again.text, bool(again.conflicts)) == (merged.text, bool(merged.conflicts))
