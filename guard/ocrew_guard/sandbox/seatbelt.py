"""The sandbox on macOS: a Seatbelt profile, in which the last rule that matches decides."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from shlex import join

from ocrew_guard.sandbox.confinement import Access, Confinement

PROGRAM = "/usr/bin/sandbox-exec"
# The profile allows by default, because denying by default breaks ordinary programs, such as Go's TLS.
OPENING = """(version 1)
(allow default)
(deny file-read* file-write*)
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/(ttys[0-9]+|stdout|stderr)$"))
(deny appleevent-send lsopen)
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound)
(allow network-outbound (remote ip "localhost:*"))"""
# On reading, and on writing. Seatbelt cannot discard writes.
VERDICTS = {
    Access.WRITE: ("allow", "allow"),
    Access.DISCARD: ("allow", "deny"),
    Access.READ: ("allow", "deny"),
    Access.HIDE: ("deny", "deny"),
}
LEFT_OPEN = (
    "your local ports, the shared temporary folders, the Keychain, and the names and sizes of closed files"
)


def is_this_system() -> bool:
    return sys.platform == "darwin"


def temporary_folders() -> list[str]:
    """Apple's tools ignore TMPDIR, and use the folder around the one that macOS set it to."""
    own = os.path.realpath(os.environ.get("TMPDIR", "/tmp"))
    return ["/tmp", os.path.dirname(own)] if own.startswith("/private/var/folders/") else ["/tmp"]


def script(confinement: Confinement, run: Sequence[str]) -> str:
    """Shell code that becomes `run`, confined, with the shell's own arguments added."""
    return f'exec {join([PROGRAM, *arguments(confinement), *run])} "$@"'


def arguments(confinement: Confinement) -> list[str]:
    """The profile, and its parameters."""
    # Seatbelt cannot show one file in place of another.
    places = confinement._replace(hidden=(*confinement.hidden, *confinement.replaced)).places()
    parameters: dict[str, str] = {}

    def named(path: str) -> str:
        """Paths travel as parameters, so no character in one can change the profile."""
        name = parameters.setdefault(path, f"P{len(parameters)}")
        return f'(param "{name}")'

    rules = [OPENING]
    for path, access in places.items():
        where = f"(literal {named(path)}) (subpath {named(path)})"
        reading, writing = VERDICTS[access]
        rules += [f"({reading} file-read* {where})", f"({writing} file-write* {where})"]
    # Programs look at each folder on the way to a file.
    rules.append("(allow file-read-metadata)")
    for folder in _folders_above_closed_paths(places):
        rules.append(f"(deny file-write-unlink (literal {named(folder)}))")
    for path in (confinement.scratch, *confinement.sockets):
        rules.append(
            f"(allow network-outbound (remote unix-socket (subpath {named(os.path.realpath(path))})))"
        )
    definitions = [f"-D{name}={path}" for path, name in parameters.items()]
    return ["-p", "\n".join(rules), *definitions]


def _folders_above_closed_paths(places: dict[str, Access]) -> list[str]:
    """A rule holds for a path, so renaming one of these would free what lies in it."""
    writable = tuple(path + "/" for path, access in places.items() if access is Access.WRITE)
    folders = set()
    for path, access in places.items():
        while access is not Access.WRITE and path.startswith(writable):
            path = os.path.dirname(path)
            folders.add(path)
    return sorted(folders)
