"""The README that a new project starts with."""

import re

from ocrew_sync.planning.draft import Draft

README = "README.md"
ABOUT_THE_CREW = re.compile(
    r"\nThis repository has a crew of OpenCode agents:[^\[]*"
    r"\[\.ocrew/README\.md\][^\n]*\s+how\s+to\s+work\s+with\s+it\.\n"
)
REST_OF_THE_STUB = re.compile(r"# .*\n(\nRun the tests with:\n\n    .*\n)?")
OTHER_SUFFIXES = ("", ".md", ".markdown", ".rst", ".rdoc", ".adoc", ".asciidoc", ".txt", ".org", ".textile")


def is_stub(text: str) -> bool:
    rest, removed = ABOUT_THE_CREW.subn("", text)
    return bool(removed and REST_OF_THE_STUB.fullmatch(rest))


def remove_needless_stub(draft: Draft) -> None:
    """0.1.0 added it beside a README of another name, and a forge would show it in that one's place."""
    others = [f"docs/{README}", f".github/{README}"]
    for stem in ("README", "Readme", "readme"):
        others += [stem + suffix for suffix in OTHER_SUFFIXES]
    stub = draft.files.look(README)
    if stub is None or not is_stub(draft.text(README) or ""):
        return
    # On a file system that ignores case, several of these names are the stub itself.
    if any(draft.files.look(name) not in (None, stub) for name in others):
        draft.write(README, None)
