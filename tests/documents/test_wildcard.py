import itertools
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from ocrew_guard.rules.wildcard import contains, examples, matches, overlap

PATTERNS = st.text("ab *?", max_size=4)
TEXTS = ["".join(letters) for size in range(6) for letters in itertools.product("ab ", repeat=size)]


def matched_by(pattern):
    regex = pattern.replace("?", ".").replace("*", ".*")
    regex = regex[:-3] + "( .*)?" if pattern.endswith(" *") else regex
    return {text for text in TEXTS if re.fullmatch(regex, text)}


@settings(max_examples=300)
@given(PATTERNS, PATTERNS)
def test_the_algebra_agrees_with_brute_force(left, right):
    in_left, in_right = matched_by(left), matched_by(right)
    assert {text for text in TEXTS if matches(left, text)} == in_left
    assert all(matches(left, text) for text in examples(left))
    if contains(left, right):
        assert in_right <= in_left
    shared = overlap(left, right)
    if shared is None:
        assert not in_left & in_right
    else:
        assert matches(left, shared) and matches(right, shared)


def test_containment_of_everyday_patterns():
    assert contains("git *", "git push --force*")
    assert contains("npm publish*", "npm publish *")
    assert not contains("npm publish *", "npm publish*")
    assert not contains("*.md", "docs/*")


def test_many_stars_do_not_backtrack():
    assert not matches("*a" * 200 + "?b", "a" * 5000)
