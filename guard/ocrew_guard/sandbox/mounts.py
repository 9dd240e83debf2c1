"""The bubblewrap arguments that build a command's file system, starting from an empty one."""

from __future__ import annotations

import os

from ocrew_guard.core.files import read_text
from ocrew_guard.policy.paths import covers
from ocrew_guard.sandbox.confinement import Access, Confinement, inherited

TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")
MOST_LINKS_FOLLOWED = 40


def arguments(confinement: Confinement, empty_file: str, can_discard: bool) -> list[str]:
    """A hidden file is covered with `empty_file`, and a hidden folder with an empty one."""
    places = _with_sockets_closed(confinement)
    mounts = ["--dev", "/dev", "--proc", "/proc"]
    for folder in TEMPORARY_FOLDERS:
        mounts += ["--bind", confinement.scratch, folder]
    empty_folders = ["/"]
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
            empty_folders.append(path)
        else:
            mounts += ["--ro-bind", empty_file, path]
    for path, substitute in confinement.replaced.items():
        real = os.path.realpath(path)
        if os.path.isfile(confinement.source_of(real)):
            mounts += ["--ro-bind", substitute, real]
    for path, substitute in confinement.redirected.items():
        mounts += ["--bind", substitute, path]
    mounts += _symlinks(confinement, places)
    # Otherwise a write there would seem to succeed, and be lost.
    for path in empty_folders:
        mounts += ["--remount-ro", path]
    return mounts


def persons_sockets() -> set[str]:
    """The paths at which programs outside the crew's network listen."""
    bound = set()
    for line in read_text("/proc/net/unix").splitlines():
        _, separator, path = line.partition(" /")  # the last column, which most sockets lack
        if separator:
            bound.add(f"/{path}")
    return {os.path.realpath(path) for path in bound if os.path.exists(path)}


def scratch_path(scratch: str, path: str) -> str:
    """Where a command's /tmp/NAME really is. Any other path comes back as it is."""
    for folder in TEMPORARY_FOLDERS:
        if covers(folder, path):
            return scratch + path.removeprefix(folder)
    return path


def _with_sockets_closed(confinement: Confinement) -> dict[str, Access]:
    """A socket takes connections even on a read-only mount, so each one has to be hidden."""
    places = confinement.places()
    for path in persons_sockets():
        if not confinement.opens_socket(path):
            places[path] = Access.HIDE
    return dict(sorted(places.items()))


def _symlinks(confinement: Confinement, places: dict[str, Access]) -> list[str]:
    """Real paths are mounted, so each symlink on the way to one, such as /bin, has to be made again."""
    links: dict[str, str] = {}
    for path in (*confinement.writable, *confinement.disposable, *confinement.readable, *confinement.sockets):
        if path not in places:
            links.update(_links_on_the_way(path))
    mounts = []
    for link, target in links.items():
        is_visible = inherited(places, link) is not Access.HIDE or link in TEMPORARY_FOLDERS
        # A link under /tmp is made in scratch space, where it is still there for the next command.
        in_scratch = scratch_path(confinement.scratch, link)
        was_made_earlier = in_scratch != link and os.path.lexists(in_scratch)
        if not (is_visible or was_made_earlier):
            mounts += ["--symlink", target, link]
    return mounts


def _links_on_the_way(path: str) -> dict[str, str]:
    """Each symlink that the kernel follows to reach this path, with its target."""
    links: dict[str, str] = {}
    reached, ahead = "/", path.split("/")
    followed = 0
    while ahead and followed < MOST_LINKS_FOLLOWED:
        step = os.path.normpath(os.path.join(reached, ahead.pop(0)))
        if os.path.islink(step):
            links[step] = os.readlink(step)
            ahead = os.path.join(reached, links[step]).split("/") + ahead
            reached = "/"
            followed += 1
        else:
            reached = step
    return links
