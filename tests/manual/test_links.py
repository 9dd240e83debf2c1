"""The manual names only pages, headings and files that exist."""

import re

import pytest

from tests.manual.pages import PAGES
from tests.support.projects import CHECKOUT, git


def test_the_architecture_names_files_that_exist():
    tracked = "".join(f"/{path}\n" for path in git(CHECKOUT, "ls-files").split("\n"))
    named = re.findall(r"`([a-z_./\d]+(?:/|\.(?:py|js|yml|jinja)))`", PAGES["architecture.md"].read_text())
    assert named
    assert [path for path in named if f"/{path}" not in tracked] == []


def test_no_page_holds_the_marks_of_a_merge():
    assert [name for name, page in PAGES.items() if "\n<<<<<<< " in page.read_text()] == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text()))
    assert set(PAGES) - linked == {"README.md", "CHANGELOG.md"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / path if path else PAGES[page]
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
        ]
