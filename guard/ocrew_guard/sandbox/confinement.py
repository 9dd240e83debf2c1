"""What a command may reach, said once for every system's sandbox."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from ocrew_guard.core.files import real_paths
from ocrew_guard.policy.paths import covers


class Access(enum.Enum):
    WRITE = "write"
    DISCARD = "discard"  # writes succeed, and are gone when the command ends
    READ = "read"
    HIDE = "hide"


class Network(NamedTuple):
    """A host is a name or an address, with `*` for any text, and `:PORT` if only one port is meant."""

    public_hosts: tuple[str, ...] = ("*",)  # open at public addresses only
    mirrors: tuple[str, ...] = ()  # open at private addresses only
    hosts: tuple[str, ...] = ()  # open at any address
    ports: tuple[int, ...] = ()  # the person's own, on localhost


class Confinement(NamedTuple):
    """Paths are absolute. What no path covers is closed, and the longest path that covers a file decides.

    Where two fields name the same path, the later field decides. So `_replace` with one more `readable`
    path makes a part of the worktree read-only, and one more `hidden` path closes it.
    """

    role: str
    scratch: str  # the folder that the command knows as /tmp
    writable: tuple[str, ...] = ()
    disposable: tuple[str, ...] = ()  # read-only on a system that cannot discard writes
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    replaced: Mapping[str, str] = MappingProxyType({})  # a file, and the file to show in its place
    redirected: Mapping[str, str] = MappingProxyType({})  # likewise a folder, writable; only on Linux
    # A place, and where its content really is. The fields above apply to it as usual. Only on Linux.
    sources: Mapping[str, str] = MappingProxyType({})
    sockets: tuple[str, ...] = ()
    network: Network = Network()
    variables: Mapping[str, str] = MappingProxyType({})
    dropped: tuple[str, ...] = ()  # names of variables, with * and ?
    kept: tuple[str, ...] = ()  # exceptions to `dropped`

    def places(self) -> dict[str, Access]:
        """The access to each real path, with every folder before what lies in it."""
        paths: list[str] = []
        accesses: list[Access] = []
        for field, access in (
            (self.writable, Access.WRITE),
            (self.disposable, Access.DISCARD),
            (self.readable + self.sockets, Access.READ),
            (self.hidden, Access.HIDE),
        ):
            paths += field
            accesses += [access] * len(field)
        found = dict(zip(real_paths(paths), accesses))
        return dict(sorted(found.items()))

    def source_of(self, real_path: str) -> str:
        """The file that commands find at this path, or nothing if there is none."""
        source = real_path
        for place in sorted(self.sources, reverse=True):
            if covers(place, real_path):
                source = self.sources[place] + real_path.removeprefix(place)
                if real_path != place and os.path.realpath(source) != source:
                    return ""  # a symlink leads elsewhere
                break
        return source if os.path.exists(source) else ""

    def opens_socket(self, real_path: str) -> bool:
        return any(covers(os.path.realpath(opened), real_path) for opened in self.sockets)


def inherited(places: Mapping[str, Access], path: str) -> Access:
    """The access that a real path has from the folders above it."""
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        if path in places:
            return places[path]
    return Access.HIDE


def access_to(places: Mapping[str, Access], path: str) -> Access:
    return places.get(path) or inherited(places, path)
