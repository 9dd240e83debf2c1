"""The versions in git's history of secret files and of files under a read deny, deleted ones too."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.files import change_time, load_cache, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.policy.secrets.files import LARGEST_FILE_BYTES

MOST_COMMITS = 20_000
MOST_BYTES = 20_000_000
# In a partial clone, git would download each missing version.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "0"}


class Version(NamedTuple):
    path: str
    blob: str


class History(NamedTuple):
    tips: list[str]  # the commits whose ancestors have been searched
    versions: list[Version]  # the newest first


def listed(project: Project, denied: Sequence[str]) -> list[Version]:
    """As of the last `update`. `denied` are the patterns of the owner's read denies."""
    return _history(project, denied).versions


def update(project: Project, denied: Sequence[str]) -> None:
    """Search the commits that are new since the last time."""
    patterns, earlier = _patterns(project, denied), _history(project, denied)
    tips = git.git(project, "rev-parse", "--all", "HEAD", check=False).split()
    tips = sorted(set(tips) - {"HEAD"})  # git repeats that word if there is no commit yet
    if tips == earlier.tips or not patterns:
        return
    revisions = "\n".join([*tips, *(f"^{tip}" for tip in earlier.tips)]).encode()
    commits = git.run(
        project, "rev-list", "--ignore-missing", f"--max-count={MOST_COMMITS}", "--stdin", stdin=revisions
    )
    options = ("--stdin", "-r", "-z", "--root", "--no-commit-id", "--no-renames", "--no-abbrev")
    pathspecs = [f":(icase){pattern}" for pattern in patterns]
    changes = git.git(
        project, "diff-tree", *options, "--", *pathspecs, stdin=commits.stdout, env=OFFLINE, check=False
    )
    versions = dict.fromkeys([*_versions_in(project, changes), *earlier.versions])
    save_cache(project.cache("old-versions"), patterns, (tips, [tuple(version) for version in versions]))
    _load.cache_clear()


def texts(project: Project, versions: Sequence[Version]) -> Iterator[str]:
    """The content of as many of these versions as MOST_BYTES allows, without those that are no text."""
    if not versions:
        return
    asked = "".join(f"{version.blob}\n" for version in versions).encode()
    listing = git.git(project, "cat-file", "--batch-check", stdin=asked, env=OFFLINE, check=False)
    sizes, total = {}, 0
    for row in listing.split("\n"):
        blob, _, digits = row.partition(" blob ")
        if digits and int(digits) <= min(LARGEST_FILE_BYTES, MOST_BYTES - total):
            sizes[blob] = int(digits)
            total += sizes[blob]
    asked = "".join(f"{blob}\n" for blob in sizes).encode()
    contents, position = git.run(project, "cat-file", "--batch", stdin=asked, env=OFFLINE).stdout, 0
    for size in sizes.values():
        start = contents.find(b"\n", position) + 1
        position = start + size + 1
        if b"\0" not in contents[start:position]:
            yield os.fsdecode(contents[start:position])


def _versions_in(project: Project, changes: str) -> Iterator[Version]:
    """Each change is `:MODE MODE BLOB BLOB STATUS` and then its path. A blob of zeros stands for no file."""
    fields = changes.split("\0")
    for change, path in zip(fields[::2], fields[1::2]):
        for blob in change.split()[2:4]:
            if blob.strip("0"):
                yield Version(git.from_top(project, path), blob)


def _patterns(project: Project, denied: Sequence[str]) -> tuple[str, ...]:
    """A pattern for files outside the project matches nothing in git, which would refuse it."""
    patterns = (*project.settings.secrets.files, *denied)
    return tuple(pattern for pattern in patterns if pattern and not pattern.startswith(("/", "~", "..")))


def _history(project: Project, denied: Sequence[str]) -> History:
    path = project.cache("old-versions")
    return _load(path, _patterns(project, denied), change_time(path))


@lru_cache(maxsize=2)
def _load(path: str, patterns: tuple[str, ...], changed: int) -> History:
    tips, versions = load_cache(path, patterns) or ([], [])
    return History(tips, [Version(*version) for version in versions])
