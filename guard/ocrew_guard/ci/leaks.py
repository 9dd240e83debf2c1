"""The secret scan: keys on added lines, and secret files, in every commit and not only the last."""

from __future__ import annotations

from collections.abc import Iterator

from ocrew_guard.ci.additions import additions
from ocrew_guard.ci.runner import Finding
from ocrew_guard.core.errors import setting
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Settings
from ocrew_guard.policy.secrets.shapes import ALLOW, is_allowed, secrets_in
from ocrew_guard.rules.wildcard import matches_path


def scan(project: Project, settings: Settings, span: tuple[str, ...]) -> Iterator[Finding]:
    yield from _keys(project, settings, span)
    yield from _secret_files(project, settings, span)


def _keys(project: Project, settings: Settings, span: tuple[str, ...]) -> Iterator[Finding]:
    """A value that is allowed in one commit is allowed in all, so a later commit can mark a false alarm."""
    places: dict[bytes, str] = {}
    allowed = set()
    for commit, path, first_line, text in additions(project, span):
        for key in secrets_in(text):
            if is_allowed(settings.secrets, path, text, key):
                allowed.add(key.value)
            number = first_line + text.count(b"\n", 0, key.offset)
            places.setdefault(key.value, f"{path}:{number} holds {key.kind}, in commit {commit}")
    for value, place in places.items():
        if value not in allowed:
            yield Finding("error", f"{place}. Revoke it and rewrite the commit, or mark the line {ALLOW}.")


def _secret_files(project: Project, settings: Settings, span: tuple[str, ...]) -> Iterator[Finding]:
    # Without -c, git lists no file for a merge, though `git add -A` after a conflict is a common slip.
    options = ("-z", "-c", "--format=", "--root", "--name-only", "--no-renames", "--diff-filter=A")
    for path in sorted(set(git(project, "log", *options, *span).split("\0"))):
        if matches_path(path, settings.secrets.files) and not matches_path(path, settings.secrets.except_):
            yield Finding("error", f"{path} is a secret file, and was committed. {setting('secrets')}")
