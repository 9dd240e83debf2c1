"""The pages of the manual, and the examples in them."""

import re

from tests.support.projects import CHECKOUT

TOP_PAGES = (CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md")
PAGES = {page.name: page for page in [*TOP_PAGES, *sorted(CHECKOUT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
