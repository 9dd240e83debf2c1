"""A merge changes neither what the template's values mean to other programs, nor the owner's words."""

import pytest

from ocrew_sync.merging.files import merge_file

STEPS = "steps:\n  - run: one\n"
NEW_STEP = "  - uses: setup\n    with:\n      version: 3.10\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("v: 3.9\n", "v: 3.10\n"),
        ("v: [3.8, 3.9]\n", "v: [3.9, 3.10]\n"),
        ("v: 'text'\n", "v: !Ref name\n"),
        ("", "mode: 0644\nwhen: on\nday: 2020-01-01\nv:\n  - 3.10\n"),
        ("", "job:\n  run: |\n    one\n    two\n"),
        (STEPS, STEPS + NEW_STEP),
        ("", STEPS + NEW_STEP),
    ],
)
def test_a_value_that_merges_by_key_arrives_as_the_template_spells_it(old, new):
    base, mine, theirs = f"---\na: 1\n{old}---\n", f"---\na: 2\n{old}---\n", f"---\na: 1\n{new}---\n"
    assert merge_file("skill.md", base, mine, theirs).text == f"---\na: 2\n{new}---\n"


def test_an_alias_whose_anchor_the_owner_deleted_arrives_as_its_value():
    base = "---\na: &x one\nb: 1\n---\n"
    merged = merge_file("skill.md", base, "---\nb: 2\n---\n", base.replace("b: 1", "b: 1\nc: *x"))
    assert (merged.text, merged.conflicts) == ("---\nb: 2\nc: one\n---\n", ())


@pytest.mark.parametrize("text", ['{"args": ["serve", "N"]}', '{"flags": ["--port", "N"]}'])
def test_the_words_of_a_command_are_not_mixed(text):
    base, mine, theirs = (text.replace("N", number) for number in "123")
    merged = merge_file("tool.json", base, mine, theirs)
    assert (merged.text, len(merged.conflicts)) == (mine, 1)


@pytest.mark.parametrize(
    ("mine", "is_an_edit"),
    [
        ("* _Never_ delete\n  `*.py` or old\\_data.\n", False),
        ("- **Never** delete `*.py` or old_data.\n", True),
        ("- *Never* delete `.py` or old_data.\n", True),
        ("- *Never* delete `*.py` or olddata.\n", True),
    ],
)
def test_only_a_formatters_change_to_a_line_gives_way_to_the_templates(mine, is_an_edit):
    base = "- *Never* delete `*.py` or old_data.\n"
    theirs = base.replace("delete", "remove")
    assert merge_file("AGENTS.md", base, mine, theirs).text == (mine if is_an_edit else theirs)
