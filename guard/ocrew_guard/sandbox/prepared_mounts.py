"""Mounts that are made once, and copied for each command.

bubblewrap takes about 10 ms for the forty mounts of a small project, and the time grows with the square of
their number. Most commands need the same mounts as the one before, and copying a finished mount namespace
takes 2 ms. So the gateway keeps the latest namespaces open, each with a symlink by which nsenter finds it.

Mounts can go out of date: when a file is replaced or deleted, as by an editor that saves, the kernel removes
the mount that covered it. Every such change shows in the namespace's mount table. So a namespace is used
only while its table reads as it did at first.
"""

from __future__ import annotations

import contextlib
import os
import subprocess

from ocrew_guard.sandbox import bubblewrap

MOST_KEPT = 8
REPORT_ID_AND_WAIT = ("/bin/sh", "-c", "echo $$; read -r _")


class Namespace:
    """An open file keeps a namespace alive after its last process has ended."""

    def __init__(self, holder: int, mounts_file: str) -> None:
        """Raises OSError if bubblewrap fails."""
        self.link = f"{mounts_file}.namespace"
        script = bubblewrap.script(holder, mounts_file, REPORT_ID_AND_WAIT)
        pipe = subprocess.PIPE
        with contextlib.ExitStack() as opened:
            with subprocess.Popen(script, shell=True, cwd="/", stdin=pipe, stdout=pipe, text=True) as shell:
                assert shell.stdout
                pid = shell.stdout.readline().strip()
                process = f"/proc/{holder}/root/proc/{pid}"
                namespace = opened.enter_context(open(f"{process}/ns/mnt", "rb"))
                self._table_file = opened.enter_context(open(f"{process}/mountinfo", "rb", buffering=0))
                self._first_table = self._table_file.read()
            os.symlink(f"/proc/{os.getpid()}/fd/{namespace.fileno()}", self.link)
            self._opened = opened.pop_all()

    def is_current(self) -> bool:
        self._table_file.seek(0)
        return self._table_file.read() == self._first_table

    def close(self) -> None:
        # The link goes first, because another namespace may get the same descriptor.
        with contextlib.suppress(FileNotFoundError):
            os.remove(self.link)
        self._opened.close()


class PreparedMounts:
    def __init__(self, holder: int) -> None:
        self.holder = holder
        self.namespaces: dict[str, Namespace] = {}  # by mounts file, with the latest used at the end

    def link_for(self, mounts_file: str) -> str:
        """The link to a current namespace with these mounts, or nothing if they cannot be made."""
        namespace = self.namespaces.pop(mounts_file, None)
        if namespace and not namespace.is_current():
            namespace.close()
            namespace = None
        try:
            self.namespaces[mounts_file] = namespace or Namespace(self.holder, mounts_file)
        except OSError:
            return ""  # the command tries for itself, and shows bubblewrap's error
        if len(self.namespaces) > MOST_KEPT:
            oldest = next(iter(self.namespaces))
            self.namespaces.pop(oldest).close()
        return self.namespaces[mounts_file].link

    def close_outdated(self) -> None:
        """A command may start long after it got its link, if OpenCode first asks the person's permission."""
        for mounts_file, namespace in list(self.namespaces.items()):
            if not namespace.is_current():
                self.namespaces.pop(mounts_file).close()
