"""Neither layer's allow lifts the other's deny, whatever exceptions both make."""

from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from ocrew_sync.house.entries import entries_of
from ocrew_sync.house.rule_order import interleave
from ocrew_sync.rendering.answers import Given
from tests.house.samples import write_house
from tests.support.fleet import BACKEND, action, house, rule, sync

CALLS = ("a", "aa", "aab", "ab", "b", "ba")
RULES = st.lists(
    st.builds(
        rule, st.sampled_from(("*", "a*", "aa*", "ab*", "*b", "b*")), st.sampled_from(("allow", "deny"))
    ),
    max_size=4,
    unique_by=lambda one: one["pattern"],
)


def verdict(rules, call):
    actions = [one["action"] for one in rules if fnmatchcase(call, one["pattern"])]
    return actions[-1] if actions else None


def joined(houses, own):
    layers = [entries_of("house_rules", Given(rules)) for rules in (houses, own)]
    return [entry.value for entry in interleave(*layers)]


@given(RULES, RULES)
def test_what_either_layer_denies_is_denied(houses, own):
    rules = joined(houses, own)
    for call in CALLS:
        if "deny" in (verdict(houses, call), verdict(own, call)):
            assert verdict(rules, call) == "deny"


def test_an_exception_stays_where_the_other_layer_has_nothing_against_it():
    rules = joined([rule("a*"), rule("aa*", "allow")], [rule("*b"), rule("bb", "allow")])
    assert [verdict(rules, call) for call in ("aa", "bb", "aab", "a")] == ["allow", "allow", "deny", "deny"]


def test_the_houses_exception_does_not_lift_the_projects_deny(project, tmp_path):
    sync(project, house(rule("psql *"), rule("psql -l*", "allow")))
    file = write_house(tmp_path / "house.yml", house_rules=[rule("psql *"), rule("psql -c*", "allow")])
    assert sync(project, "--house", file)[0] == 0
    assert [action(project / BACKEND, "bash", call) for call in ("psql -c x", "psql -l")] == ["deny", "deny"]
    assert sync(project)[1]["status"] == "current"
