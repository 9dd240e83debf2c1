import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ocrew_sync.documents.frontmatter import parse_header
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import same
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.yaml_nodes import parse_yaml

KEYS = st.sampled_from(["a", "b", "*", "git *", "ż", "no", "1", "a: b", "#", "'", '"', "😀", "{", "a,b"])
SCALARS = KEYS | st.sampled_from(["", "allow", "two\nlines", "\x85", None, True, 1, 0.5, "a // b"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
MAPS = st.dictionaries(KEYS, VALUES, min_size=1, max_size=5)


@pytest.mark.slow
@settings(max_examples=400)
@given(MAPS, MAPS, st.sampled_from([2, 4]), st.sampled_from([False, True, None]), st.booleans())
def test_any_yaml_can_be_given_any_value(old, new, indent, flow, commented):
    text = yaml.safe_dump(
        old, indent=indent, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=999
    )
    if commented and "\x85" not in text and "two" not in text:
        text = text.replace("\n", "  # mine\n")
    edited = rewrite(parse_yaml(text, "f"), new)
    assert same(yaml.safe_load(edited.text), new)


@pytest.mark.slow
@settings(max_examples=400)
@given(MAPS, MAPS, st.sampled_from([None, 2, "\t"]), st.sampled_from(["", " // c", " /* , */"]))
def test_any_jsonc_can_be_given_any_value(old, new, indent, comment):
    text = json.dumps(old, indent=indent, ensure_ascii=False).replace("\n", comment + "\n")
    edited = rewrite(parse_jsonc(text, "f"), new)
    assert same(edited.value, new)
    if not comment:
        assert same(json.loads(edited.text), new)


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("a:   1  # why\nb: 2\n", {"a": 3, "b": 2}, "a:   3  # why\nb: 2\n"),
        ("# top\na: 1\n# on b\nb: 2\n", {"b": 2, "a": 1}, "# top\n# on b\nb: 2\na: 1\n"),
        ("a: 1\n# mine\nb: 2 # also\nc: 3\n", {"a": 1, "c": 3}, "a: 1\n# mine\n# also\nc: 3\n"),
        ("a: 1\rb: 2\r", {"a": 1, "b": 3}, "a: 1\nb: 3\n"),
        ("a: 'x'\n", {"a": "it's"}, "a: 'it''s'\n"),
        ("a: { x: 1 }\n", {"a": {"x": 1, "*": 2}}, 'a: { x: 1, "*": 2 }\n'),
        ("p:\n    a: on # c\n", {"p": {"a": {"x": 1}}}, "p:\n    a: # c\n        x: 1\n"),
        ("a:\n- x # c\n- y\n", {"a": ["x", "z"]}, "a:\n- x # c\n- z\n"),
        ("a: []\n", {"a": [{"k": "v"}]}, "a:\n  - {k: v}\n"),
        ("a:\nb: 1", {"a": 2, "b": 1}, "a: 2\nb: 1"),
        ("# only a comment\n", {"a": 1}, "# only a comment\na: 1\n"),
        ("a: |\n  x\n\nb: 1\n", {"a": "x\n", "c": 2, "b": 1}, "a: |\n  x\nc: 2\n\nb: 1\n"),
        (
            "a: &r\n  x: 1\nb: *r\n",
            {"a": {"x": 1, "y": 2}, "b": {"x": 1}},
            "a: &r\n  x: 1\n  y: 2\nb:\n  x: 1\n",
        ),
        (
            "a: &r {x: 1}\nb:\n  <<: *r\n",
            {"a": {"x": 1}, "b": {"x": 1, "y": 2}},
            "a: &r {x: 1}\nb:\n  <<: *r\n  y: 2\n",
        ),
    ],
)
def test_yaml_edits_are_small(text, value, expected):
    assert rewrite(parse_yaml(text, "f"), value).text == expected


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        (
            '{\n\t"a": 1 // c\n}\n',
            {"a": 1, "b": {"c": 2}},
            '{\n\t"a": 1, // c\n\t"b": {\n\t\t"c": 2\n\t}\n}\n',
        ),
        ('{\n  "a": 1,\n}', {"a": 1, "b": 2}, '{\n  "a": 1,\n  "b": 2,\n}'),
        ('{\n  "a": 1,\n  // c\n  "b": 2\n}', {"a": 1}, '{\n  "a": 1\n  // c\n}'),
        ('{"a":[1,2]}', {"a": [0, 1]}, '{"a":[0, 1]}'),
        ("{ // c\n}", {"a": 1}, '{ // c\n  "a": 1\n}'),
        ("// c", {"a": 1}, '// c\n{\n  "a": 1\n}\n'),
    ],
)
def test_jsonc_edits_are_small(text, value, expected):
    assert rewrite(parse_jsonc(text, "f"), value).text == expected


def test_an_unquoted_colon_in_a_header_is_text_and_stays():
    document = parse_header("description: Use when: żółć \nmode: all\n", "f")
    assert document.value["description"] == "Use when: żółć"
    edited = rewrite(document, {**document.value, "mode": "primary"})
    assert edited.text == "description: Use when: żółć \nmode: primary\n"


GROUPED = "p:\n  z: 0\n  # Group\n  a: 1\n  b: 2\n"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (GROUPED.replace("  a:", "  new: 0\n  a:"), "  # Group\n  new: 0\n  b: 2\n"),
        (GROUPED.replace("Group", "Renamed"), "  # Renamed\n  b: 2\n"),
        (GROUPED.replace("  a: 1\n", ""), "  # Group\n  b: 2\n"),
        (GROUPED.replace("  a: 1\n", "").replace("  # Group\n", ""), "  b: 2\n"),
        (GROUPED + "  c: 3\n", "  # Group\n  b: 2\n  c: 3\n"),
    ],
)
def test_a_group_s_comment_follows_the_template_after_the_owner_deleted_its_first_rule(template, expected):
    mine, old, new = (parse_yaml(text, "f") for text in (GROUPED.replace("  a: 1\n", ""), GROUPED, template))
    value = {"p": {key: item for key, item in new.value["p"].items() if key != "a"}}
    assert rewrite(mine, value, old, new).text == "p:\n  z: 0\n" + expected
