"""A short list of the project's files, with which the lead can name a task's paths without a search."""

from __future__ import annotations

from collections import Counter

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import one_line

LONGEST = 1200
DEEPEST = 4


def of(project: Project) -> str:
    """The tracked files, hidden ones apart. Below the depth that fits, a folder gives only its count."""
    listing = git.git(project, "ls-files", "-z", check=False)
    files = [path.split("/") for path in listing.split("\0") if path and not path.startswith(".")]
    if not files:
        return ""
    text = _down_to(files, 1)
    for depth in range(2, DEEPEST + 1):
        deeper = _down_to(files, depth)
        if len(deeper) > LONGEST:
            break
        text = deeper
    return f"[ocrew] The project's files: {one_line(text, LONGEST)}"


def _down_to(files: list[list[str]], depth: int) -> str:
    names = []
    in_folder: Counter[str] = Counter()
    for parts in files:
        if len(parts) <= depth:
            names.append("/".join(parts))
        else:
            in_folder["/".join(parts[:depth])] += 1
    folders = [f"{folder}/ ({count})" for folder, count in in_folder.items()]
    return " ".join([*folders, *names])
