"""Put a staged file in place without losing what an editor saves at that very moment.

If the file were compared first and then replaced, a save between those steps would be lost. So the two
files trade places first, and the old one is compared afterwards, when no editor can reach it any more.
"""

import ctypes
import os
import sys
from contextlib import suppress

from ocrew_sync.core.staging import staging_path
from ocrew_sync.core.text import read_bytes

AT_FDCWD = -100
# RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS.
EXCHANGE = 2

_libc = ctypes.CDLL(None)


def swap_in(place: str, expected: bytes | None, is_staged: bool) -> bool:
    """Put the staged file at `place`, or delete the file there if none is staged.

    Returns False, and leaves the file as it is, if it did not have the `expected` content.
    """
    staged = staging_path(place)
    if expected is None:
        return _add(staged, place)
    if not is_staged:
        os.replace(place, staged)
    elif not _exchange(staged, place):
        return _replace(staged, place, expected)
    if read_bytes(staged) != expected:
        os.replace(staged, place)
        return False
    os.unlink(staged)
    return True


def _add(staged: str, place: str) -> bool:
    """Move a file to a free name. A hard link fails if the name is taken, where a rename would overwrite."""
    with suppress(OSError):
        os.link(staged, place)
        os.unlink(staged)
        return True
    if os.path.lexists(place):
        return False
    # This file system has no hard links.
    os.replace(staged, place)
    return True


def _exchange(left: str, right: str) -> bool:
    """False where the system or the file system cannot do it."""
    # Audit hooks learn of this rename as they do of those that Python makes.
    sys.audit("os.rename", left, right, -1, -1)
    if hasattr(_libc, "renameat2"):
        return not _libc.renameat2(AT_FDCWD, os.fsencode(left), AT_FDCWD, os.fsencode(right), EXCHANGE)
    if hasattr(_libc, "renamex_np"):
        return not _libc.renamex_np(os.fsencode(left), os.fsencode(right), EXCHANGE)
    return False


def _replace(staged: str, place: str, expected: bytes) -> bool:
    """Where files cannot trade places, as on a network file system, the old one is moved aside first."""
    aside = _aside_path(place)
    os.replace(place, aside)
    is_swapped = read_bytes(aside) == expected and _add(staged, place)
    restore_moved_aside(place)
    return is_swapped


def restore_moved_aside(place: str) -> None:
    """Put back a file that `_replace` moved aside, or delete it if a newer one has taken its place."""
    aside = _aside_path(place)
    if os.path.lexists(aside) and not _add(aside, place):
        os.unlink(aside)


def _aside_path(place: str) -> str:
    return f"{staging_path(place)}.old"
