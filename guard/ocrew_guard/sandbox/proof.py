"""Trying the sandbox before it is trusted, and what a person can do where it does not work."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.sandbox import bubblewrap, mounts, seatbelt, toolchains
from ocrew_guard.sandbox.confinement import Confinement
from ocrew_guard.sandbox.gateway_protocol import Abilities
from ocrew_guard.sandbox.holder import Holder
from ocrew_guard.sandbox.prepared_mounts import Namespace

SHELL = ("/bin/sh", "-c")
TRIAL = 'cd "$0"; echo new > open/file; echo new > open/kept; cat open/secret closed; echo new > closed'
TRIAL_PREFIX = "ocrew-trial-"
BYTES_FOR_A_TRIAL = 1 << 20
APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
MARKS_OF_A_CONTAINER = ("/.dockerenv", "/run/.containerenv")
INSTALLERS = {
    "/usr/bin/apt-get": "apt-get install",
    "/usr/bin/dnf": "dnf install",
    "/usr/bin/pacman": "pacman -S",
    "/usr/bin/zypper": "zypper install",
    "/sbin/apk": "apk add",
}


class NoSandbox(GuardError):
    """The text is the cause, in one line."""


def prove(worktree: str, folder: str) -> Abilities:
    """Raises NoSandbox, or says what the sandbox can do. The trial's files are made in `folder`."""
    with tempfile.TemporaryDirectory(prefix=TRIAL_PREFIX, dir=folder) as trial:
        for name in ("open/kept", "open/secret", "closed"):
            write_atomically(os.path.join(trial, name), "old")
        write_atomically(f"{trial}/empty", "")
        os.mkdir(f"{trial}/scratch")
        confinement = Confinement(
            role="",
            scratch=f"{trial}/scratch",
            writable=(f"{trial}/open",),
            readable=(*toolchains.system(), f"{trial}/open/kept"),
            hidden=(f"{trial}/open/secret",),
        )
        try:
            if seatbelt.is_this_system():
                _try(seatbelt.script(confinement, SHELL), trial)
                return Abilities()
            return _prove_bubblewrap(confinement, trial, worktree)
        except (GuardError, OSError) as error:
            # A full disk must not count as a missing sandbox, or the person's own agent would run unconfined.
            if shutil.disk_usage(folder).free < BYTES_FOR_A_TRIAL:
                raise GuardError(f"The disk that holds {folder} is full. Make room, and try again.") from None
            raise NoSandbox(str(error)) from None


def _prove_bubblewrap(confinement: Confinement, trial: str, worktree: str) -> Abilities:
    def mounts_file(wanted: Confinement) -> str:
        arguments = mounts.arguments(wanted, f"{trial}/empty", can_discard=True)
        return bubblewrap.write_mounts_file(trial, wanted.role, arguments)

    holder = Holder()
    try:
        usual = mounts_file(confinement)
        _try(bubblewrap.script(holder.pid, usual, SHELL), trial)
        overlaid = mounts_file(confinement._replace(disposable=(worktree,)))
        can_discard = _run(bubblewrap.script(holder.pid, overlaid, SHELL), ":").returncode == 0
        return Abilities(can_discard, _can_prepare_mounts(holder, usual, trial))
    finally:
        holder.end()


def _can_prepare_mounts(holder: Holder, mounts_file: str, trial: str) -> bool:
    """That takes a bwrap which commands can see, and so one that is installed in the system's folders."""
    try:
        with contextlib.closing(Namespace(holder.pid, mounts_file)) as namespace:
            _try(bubblewrap.script(holder.pid, mounts_file, SHELL, namespace.link), trial)
    except (GuardError, OSError):
        return False
    return True


def _try(script: str, trial: str) -> None:
    write_atomically(f"{trial}/open/file", "old")
    done = _run(script, TRIAL, trial)
    if read_text(f"{trial}/open/file") != "new\n":
        raise GuardError(done.stderr.strip().partition("\n")[0] or "the sandbox stopped an allowed write")
    if read_text(f"{trial}/open/kept") != "old" or read_text(f"{trial}/closed") != "old":
        raise GuardError("the sandbox let a forbidden write through")
    if "old" in done.stdout:
        raise GuardError("the sandbox let a forbidden read through")


def _run(script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [*SHELL, script, "sh", *arguments]
    return subprocess.run(
        command, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


def way_on(cause: NoSandbox) -> str:
    return f"{_cure(str(cause))} Or go on without a sandbox: `ocrew guard sandbox off`."


def _cure(cause: str) -> str:
    """What makes the sandbox work on this system."""
    if seatbelt.is_this_system():
        return "Start OpenCode from a terminal that is not in a sandbox itself: macOS does not nest them."
    if cause.endswith("is not installed"):
        for program, install in INSTALLERS.items():
            if os.path.exists(program):
                return f"Run `sudo {install} bubblewrap util-linux`."
        return "Install the packages bubblewrap and util-linux."
    if any(map(os.path.exists, MARKS_OF_A_CONTAINER)):
        return (
            "Start this container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined`."
        )
    if read_text(APPARMOR_SWITCH).strip() == "1":
        return (
            "AppArmor stops it, as on Ubuntu 24.04. Run `sudo apt-get install apparmor-profiles && sudo cp "
            "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
            "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
        )
    return (
        "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`, and on older Debian "
        "`sudo sysctl kernel.unprivileged_userns_clone=1`."
    )
