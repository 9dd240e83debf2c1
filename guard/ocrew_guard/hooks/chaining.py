"""Putting the check of claims into .git/hooks beside the person's own pre-commit hook, and taking it out.

A hook manager rewrites its hook from time to time, so the check goes where that manager leaves it alone or
overwrites it without an error.
"""

from __future__ import annotations

import contextlib
import os

from ocrew_guard.core.files import keep_current, read_bytes, read_text, write_atomically
from ocrew_guard.hooks.scripts import CHECK_LINE, IN_FRONT, is_ours

HOOK = "pre-commit"
HOOKS_OF_0_1_0 = ("commit-msg", "pre-push", "reference-transaction")
# What pre-commit and lefthook rename a hook to when they find it in their way. pre-commit goes on running it.
LEGACY, OLD = ".legacy", ".old"
MANAGER_MARKS = {"pre-commit": "https://pre-commit.com", "lefthook": "call_lefthook"}


def manager_of(path: str) -> str:
    """The hook manager that wrote this file, if one did."""
    text = "" if os.path.islink(path) else read_text(path, 20_000)
    return next((name for name, mark in MANAGER_MARKS.items() if mark in text), "")


def has_others(folder: str) -> bool:
    """Whether the clone has a pre-commit hook of the person's, in front or behind ours."""
    front = os.path.join(folder, HOOK)
    if os.path.lexists(front) and not is_ours(front):
        return True
    return os.path.lexists(f"{folder}-chained/{HOOK}")


def has_old_hooks(folder: str) -> bool:
    return any(is_ours(os.path.join(folder, hook)) for hook in HOOKS_OF_0_1_0)


def is_in_place(folder: str) -> bool:
    front = os.path.join(folder, HOOK)
    if has_old_hooks(folder) or not os.access(front, os.X_OK):
        return False
    if manager_of(front) == "lefthook":
        return CHECK_LINE in read_text(front)
    place = _our_place(front)
    return read_text(place) == IN_FRONT and os.access(place, os.X_OK)


def _our_place(front: str) -> str:
    """pre-commit's hook runs the file with the ending .legacy, unless that hook is switched off."""
    if manager_of(front) == "pre-commit" and os.access(front, os.X_OK):
        return front + LEGACY
    return front


def put_in(folder: str) -> None:
    if is_in_place(folder):
        return
    take_out(folder)
    front = os.path.join(folder, HOOK)
    if manager_of(front) == "lefthook" and os.access(front, os.X_OK):
        # Its hook stays where it is: lefthook overwrites only its own, and knip looks for lefthook there.
        first_line, _, rest = read_text(front).partition("\n")
        _rewrite(front, f"{first_line}\n{CHECK_LINE}{rest}")
        return
    place = _our_place(front)
    if os.path.lexists(place):
        _move_aside(folder, place)
    keep_current(place, IN_FRONT, 0o755)


def _rewrite(path: str, text: str) -> None:
    write_atomically(path, text, os.stat(path).st_mode & 0o777)


def _move_aside(folder: str, path: str) -> None:
    """The hook keeps its name, depth and neighbours, since many find their helpers by their own path."""
    aside = f"{folder}-chained"
    os.makedirs(aside, exist_ok=True)
    os.replace(path, os.path.join(aside, HOOK))
    for name in os.listdir(folder):
        helper = os.path.join(aside, name)
        if not name.endswith(".sample") and not os.path.lexists(helper):
            os.symlink(f"../hooks/{name}", helper)


def take_out(folder: str) -> None:
    """Leave the folder as it would be if ocrew had never been there."""
    aside = f"{folder}-chained"
    for name in os.listdir(aside) if os.path.isdir(aside) else ():
        helper = os.path.join(aside, name)
        if os.path.islink(helper) and os.readlink(helper) == f"../hooks/{name}":
            os.remove(helper)
    for hook in (HOOK, *HOOKS_OF_0_1_0):
        _give_back(os.path.join(folder, hook), os.path.join(aside, hook))
    with contextlib.suppress(OSError):
        os.rmdir(aside)


def _give_back(front: str, moved: str) -> None:
    """Remove our hook or our line, and put the person's hook, which is at `moved`, back in its place."""
    place = front
    for path in (front + OLD, front + LEGACY, front):
        if is_ours(path):
            os.remove(path)
            place = path
        elif CHECK_LINE in read_text(path):
            _rewrite(path, read_text(path).replace(CHECK_LINE, ""))
    if not os.path.lexists(moved):
        return
    is_same_manager = bool(manager_of(moved)) and manager_of(moved) == manager_of(front)
    if is_same_manager or (os.path.exists(front) and read_bytes(moved) == read_bytes(front)):
        os.remove(moved)  # its manager has written it again since it was moved
    elif os.path.lexists(place):  # the person has written another hook since, so both are kept
        os.replace(moved, f"{moved}.replaced-{os.urandom(2).hex()}")
    else:
        os.makedirs(os.path.dirname(place), exist_ok=True)
        os.replace(moved, place)
