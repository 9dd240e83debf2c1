"""Faults in the files themselves, which stop a commit and cannot be overridden."""

from __future__ import annotations

import os
import re

from ocrew_guard.core.errors import setting
from ocrew_guard.core.files import read_bytes
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import trees
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import secrets
from ocrew_guard.policy.paths import is_protected, is_secret
from ocrew_guard.policy.secrets import shapes

CONFLICT_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)
LARGEST_SEARCHED = 20_000_000


def of(project: Project, state: State, status: dict[str, str], paths: list[str]) -> list[str]:
    authors = state.worktree(project.worktree).authors
    known = secrets.known(project)
    found = []
    for path in paths:
        is_unresolved = "U" in status[path] or status[path] in ("AA", "DD")
        if path not in authors and not is_unresolved:
            continue  # it came from the other side of a merge
        full = project.absolute(path)
        text = b"" if os.path.islink(full) else read_bytes(full, LARGEST_SEARCHED)
        if is_protected(project, path) or is_secret(project, path):
            found.append(f"{path} is protected or secret, so a person must commit it. {setting('protected')}")
        elif is_unresolved and CONFLICT_MARKER.search(text):
            found.append(f"{path} still has conflict markers. It goes back to its authors.")
        else:
            found += _new_secrets(project, path, text, known)[:1]
    return found


def _new_secrets(project: Project, path: str, text: bytes, known: secrets.Known) -> list[str]:
    """What CI's scan would find, and the person's own secrets, unless the file already held them."""
    suspects = {}
    for value in map(os.fsencode, known.private):
        if value in text and not known.is_published(os.fsdecode(value)):
            suspects[value] = f"{_place(path, text, text.index(value))} holds the value of a secret."
    for key in shapes.secrets_in(text):
        if not shapes.is_allowed(project.settings.secrets, path, text, key):
            way_on = f"If it is made up, mark the line with the comment {shapes.ALLOW}."
            suspects.setdefault(key.value, f"{_place(path, text, key.offset)} holds {key.kind}. {way_on}")
    if not suspects:
        return []
    before = trees.content(project, "HEAD", path) + trees.content(project, "MERGE_HEAD", path)
    faults = []
    for value, fault in suspects.items():
        if value not in before:
            faults.append(f"{fault} Have its author read a real one from the environment.")
    return faults


def _place(path: str, text: bytes, offset: int) -> str:
    number = text.count(b"\n", 0, offset) + 1
    return f"{path}:{number}"
