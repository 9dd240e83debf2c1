"""The sandbox on Linux: the shell code that starts a program in bubblewrap."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from shlex import join, quote

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import write_atomically

# With a user namespace of its own, a command cannot look into another role's through /proc.
UNPRIVILEGED = ("--unshare-user", "--cap-drop", "ALL")
# The command travels in variables. On bubblewrap's command line, `pkill -f` would match it.
ARGUMENTS_TO_VARIABLES = r'''ocrew_n=0 ocrew_words= ocrew_names=OCREW_RUN
for ocrew_word; do ocrew_n=$((ocrew_n + 1)); export "OCREW_$ocrew_n=$ocrew_word"
ocrew_words="$ocrew_words \"\$OCREW_$ocrew_n\"" ocrew_names="$ocrew_names OCREW_$ocrew_n"; done
export OCREW_RUN="set -- $ocrew_words; unset $ocrew_names; exec \"\$@\""'''
RUN_FROM_VARIABLES = """--chdir "$PWD" /bin/sh -c 'eval "$OCREW_RUN"'"""


def program(name: str) -> str:
    """A program of the system comes first, because agents can write to folders on PATH such as .venv/bin."""
    path = shutil.which(name, path="/usr/bin:/bin") or shutil.which(name)
    if not path:
        raise GuardError(f"{name} is not installed")
    return path


def write_mounts_file(folder: str, role: str, mounts: Sequence[str]) -> str:
    """Store bubblewrap's mount arguments, and return the file. The same role and mounts get the same file."""
    content = "".join(f"{word}\0" for word in mounts)
    digest = hashlib.sha256(os.fsencode(f"{role}\0{content}")).hexdigest()
    path = os.path.join(folder, digest[:16])
    if not os.path.exists(path):
        write_atomically(path, content)
    return path


def script(holder: int, mounts_file: str, run: Sequence[str], prepared: str = "") -> str:
    """Shell code that becomes `run`, confined, with the shell's own arguments added.

    It joins the network and the process list of `holder`. `prepared` is a link to a mount namespace that has
    these mounts already (see prepared_mounts.py). If that link is gone by then, the mounts are made anew.
    """
    nsenter = [program("nsenter"), f"--target={holder}", "--preserve-credentials"]
    nsenter += ["--user", "--net", "--pid", "--ipc"]
    bwrap = [program("bwrap"), *UNPRIVILEGED]
    lines = [f'set -- {join(run)} "$@"', ARGUMENTS_TO_VARIABLES]
    if prepared:
        copy_mounts = join([*nsenter, f"--mount={prepared}", *bwrap, "--dev-bind", "/", "/"])
        lines.append(f"[ -e {quote(prepared)} ] && exec {copy_mounts} {RUN_FROM_VARIABLES}")
    make_mounts = join([*nsenter, "--mount", *bwrap, "--args", "9"])
    lines.append(f"exec {make_mounts} {RUN_FROM_VARIABLES} 9<{quote(mounts_file)}")
    return "\n".join(lines)
