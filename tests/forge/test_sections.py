from hypothesis import given
from hypothesis import strategies as st

from ocrew.forge import sections, views

PIECES = ["a", " ", "\n", "\r\n", "- [ ] ", "- [x] ", "<!-- /ocrew:k -->", "<!-- ocrew:k 0 -->", "\\1", "é"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(texts, texts)
def test_a_section_is_replaced_whatever_it_holds_and_the_rest_stays(first, second):
    body = sections.rewritten("Above.", "k", first) + "\nBelow."
    changed = sections.rewritten(body, "k", second)
    assert changed.startswith("Above.\n") and changed.endswith("\nBelow.")
    assert changed.count("<!-- ocrew:k ") == 1
    assert sections.has(changed, "k", second)
    assert sections.rewritten(changed, "k", second) == changed


def test_a_browser_s_line_ends_and_ticked_boxes_are_no_edit():
    body = sections.marked("k", "- [ ] one\n- [ ] two").replace("[ ] one", "[x] one").replace("\n", "\r\n")
    changed = sections.rewritten(body, "k", "- [ ] zero\n- [ ] one\n- [ ] two")
    assert sections.visible(changed) == "- [ ] zero\n- [x] one\n- [ ] two"


def test_an_edited_or_half_deleted_section_is_not_replaced():
    body = sections.marked("k", "ours")
    assert sections.rewritten(body.replace("ours", "theirs"), "k", "new") is None
    assert sections.rewritten(body.replace("<!-- /ocrew:k -->", "theirs"), "k", "new") is None


@given(st.lists(st.integers(0, 40_000), max_size=5))
def test_pages_are_bounded_and_lose_nothing(lengths):
    text = "\n".join("x" * length for length in lengths)
    pages = list(views.pages(text))
    assert "".join(pages) == text
    assert max(map(len, pages)) <= views.PAGE_CHARACTERS
