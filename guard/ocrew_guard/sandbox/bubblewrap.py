"""The sandbox on Linux: an empty file system, into which bubblewrap mounts what a command may reach."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from shlex import join, quote
from typing import NamedTuple

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.sandbox.confinement import Access, Confinement, inherited

TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")
MOST_LINKS_FOLLOWED = 40
ENTER = ("--preserve-credentials", "--user", "--mount", "--net", "--pid", "--ipc")
ARGUMENTS_TO_VARIABLES = r'''ocrew_n=0 ocrew_words= ocrew_names=OCREW_RUN
for ocrew_word; do ocrew_n=$((ocrew_n + 1)); export "OCREW_$ocrew_n=$ocrew_word"
ocrew_words="$ocrew_words \"\$OCREW_$ocrew_n\"" ocrew_names="$ocrew_names OCREW_$ocrew_n"; done
export OCREW_RUN="set -- $ocrew_words; unset $ocrew_names; exec \"\$@\""'''


class Site(NamedTuple):
    """Where commands start."""

    holder: int  # the process whose network and process list they join
    folder: str  # for files that their start needs
    empty_file: str
    can_discard: bool


def program(name: str) -> str:
    """A program of the system comes first, because agents can write to folders on PATH such as .venv/bin."""
    path = shutil.which(name, path="/usr/bin:/bin") or shutil.which(name)
    if not path:
        raise GuardError(f"{name} is not installed")
    return path


def script(confinement: Confinement, site: Site, run: Sequence[str]) -> str:
    """Shell code that becomes `run`, confined, with the shell's own arguments added.

    Neither the mounts nor the command are on bubblewrap's command line, where `pkill -f` would match them.
    """
    mounts = "".join(f"{word}\0" for word in _mounts(confinement, site.empty_file, site.can_discard))
    listing = os.path.join(site.folder, hashlib.sha256(os.fsencode(mounts)).hexdigest()[:16])
    if not os.path.exists(listing):
        write_atomically(listing, mounts)
    enter = join([program("nsenter"), f"--target={site.holder}", *ENTER])
    # With a user namespace of its own, a command cannot look into another role's through /proc.
    confine = join([program("bwrap"), "--unshare-user", "--cap-drop", "ALL", "--args", "9"])
    return (
        f'set -- {join(run)} "$@"\n{ARGUMENTS_TO_VARIABLES}\n'
        f'exec {enter} {confine} --chdir "$PWD" /bin/sh -c \'eval "$OCREW_RUN"\' 9<{quote(listing)}'
    )


def _mounts(confinement: Confinement, empty_file: str, can_discard: bool) -> list[str]:
    places = _with_sockets_closed(confinement)
    mounts = ["--dev", "/dev", "--proc", "/proc"]
    for folder in TEMPORARY_FOLDERS:
        mounts += ["--bind", confinement.scratch, folder]
    emptied = ["/"]
    for path, access in places.items():
        if access is inherited(places, path) and path not in confinement.sources:
            continue
        source = confinement.source_of(path)
        if not source:
            continue
        if access is Access.WRITE:
            mounts += ["--bind-try", source, path]
        elif access is Access.DISCARD and can_discard:
            mounts += ["--overlay-src", source, "--tmp-overlay", path]
        elif access is not Access.HIDE:
            mounts += ["--ro-bind-try", source, path]
        elif os.path.isdir(source):
            mounts += ["--tmpfs", path]
            emptied.append(path)
        else:
            mounts += ["--ro-bind", empty_file, path]
    for path, substitute in confinement.replaced.items():
        if os.path.isfile(confinement.source_of(os.path.realpath(path))):
            mounts += ["--ro-bind", substitute, os.path.realpath(path)]
    for path, substitute in confinement.redirected.items():
        mounts += ["--bind", substitute, path]
    mounts += _links(confinement, places)
    # Otherwise a write there would seem to succeed, and be lost.
    for path in emptied:
        mounts += ["--remount-ro", path]
    return mounts


def persons_sockets() -> set[str]:
    """The paths at which programs outside the crew's network listen."""
    rows = (line.split(None, 7) for line in read_text("/proc/net/unix").splitlines())
    bound = {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}
    return {os.path.realpath(path) for path in bound if os.path.exists(path)}


def _with_sockets_closed(confinement: Confinement) -> dict[str, Access]:
    """A socket takes connections even on a read-only mount."""
    places = confinement.places()
    for path in persons_sockets():
        if not confinement.opens_socket(path):
            places[path] = Access.HIDE
    return dict(sorted(places.items()))


def _links(confinement: Confinement, places: dict[str, Access]) -> list[str]:
    """Real paths are mounted, so each symlink on the way to one, such as /bin, has to be made again."""
    links: dict[str, str] = {}
    for path in (*confinement.writable, *confinement.disposable, *confinement.readable, *confinement.sockets):
        if path not in places:
            links.update(_links_on_the_way(path))
    arguments = []
    for link, target in links.items():
        if inherited(places, link) is not Access.HIDE or link in TEMPORARY_FOLDERS:
            continue
        in_scratch = scratch_path(confinement.scratch, link)
        if in_scratch == link or not os.path.lexists(in_scratch):  # scratch space keeps an earlier one
            arguments += ["--symlink", target, link]
    return arguments


def _links_on_the_way(path: str) -> dict[str, str]:
    links: dict[str, str] = {}
    reached, ahead = "/", path.split("/")
    followed = 0
    while ahead and followed < MOST_LINKS_FOLLOWED:
        step = os.path.normpath(os.path.join(reached, ahead.pop(0)))
        if os.path.islink(step):
            links[step] = os.readlink(step)
            reached, ahead = "/", os.path.join(reached, links[step]).split("/") + ahead
            followed += 1
        else:
            reached = step
    return links


def scratch_path(scratch: str, path: str) -> str:
    """Where a command's /tmp/NAME really is. Any other path comes back as it is."""
    for folder in TEMPORARY_FOLDERS:
        if path == folder or path.startswith(folder + "/"):
            return scratch + path.removeprefix(folder)
    return path
