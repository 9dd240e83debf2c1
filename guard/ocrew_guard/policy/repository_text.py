"""Whether the repository's open files hold a text. If they do, it is no secret from an agent."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection

from ocrew_guard.core import git
from ocrew_guard.core.project import Project

# Git's search takes time for each text. The longest beyond this many count as not held.
MOST_TEXTS = 500
SEARCH = (
    *("grep", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "--full-name"),
    *("-I", "-z", "--only-matching", "--fixed-strings", "-f", "-"),
)
THE_GUARD = ":(exclude,glob)**/.ocrew/**"
# A new file with such a name may be a command's saved output.
SAVED_OUTPUT = tuple(f":(exclude)*.{ending}" for ending in ("diff", "patch", "log", "out", "txt", "tmp"))


def held(
    project: Project, texts: Collection[str], is_closed: Callable[[str], bool] | None = None
) -> set[str]:
    """Those of the texts that are in a tracked file, or in a new one that git does not ignore."""
    missing = sorted((text for text in texts if "\n" not in text and "\0" not in text), key=len)[:MOST_TEXTS]
    found: set[str] = set()
    # With --untracked, git skips tracked files that an ignore pattern matches, so it takes two searches.
    for scope in (("--", THE_GUARD), ("--untracked", "--", THE_GUARD, *SAVED_OUTPUT)):
        if missing:
            matches = "\n".join(_matches(project, missing, scope, is_closed))
            found.update(text for text in missing if text in matches)
            missing = [text for text in missing if text not in found]
    return found


def is_in_the_index(project: Project, text: str, is_closed: Callable[[str], bool]) -> bool:
    """Stricter than `held`: an edit that nobody has staged does not count."""
    return "\n" not in text and bool(_matches(project, [text], ("--cached", "--", THE_GUARD), is_closed))


def _matches(
    project: Project, texts: list[str], scope: tuple[str, ...], is_closed: Callable[[str], bool] | None
) -> set[str]:
    patterns = "\n".join(texts).encode(errors="replace")
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    listing = git.run(project, *SEARCH, *scope, stdin=patterns, env=env, cwd=project.top).stdout
    matches = set()
    for row in os.fsdecode(listing).split("\n"):
        name, _, match = row.partition("\0")
        if match and not (is_closed and is_closed(git.from_top(project, name))):
            matches.add(match)
    return matches
