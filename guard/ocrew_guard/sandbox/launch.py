"""Starting a command under a `Confinement`, in this system's sandbox."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Sequence
from shlex import join, quote
from typing import NamedTuple

from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.files import keep_current, read_text
from ocrew_guard.core.people import AGENT_VARIABLE
from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import (
    bubblewrap,
    environment,
    folders,
    gateway_client,
    git_locks,
    home,
    mounts,
    pnpm,
    proof,
    reach,
    seatbelt,
)
from ocrew_guard.sandbox.confinement import Confinement
from ocrew_guard.sandbox.folders import CrewFolders
from ocrew_guard.sandbox.gateway_protocol import Admission

WRAPPER = """#!/bin/sh
# Written by ocrew. A command that a person types comes without OCREW_LAUNCH, and runs as it is.
[ -n "$OCREW_LAUNCH" ] || exec {shell} "$@"
eval "$OCREW_LAUNCH"
"""
# Unsets each exported variable whose name matches `dropped` and not `kept`. It starts no program.
DROP_VARIABLES = """unset OCREW_LAUNCH; set -f; IFS='
'
for ocrew_line in $(export -p); do ocrew_name=${ocrew_line%%%%=*}; ocrew_name=${ocrew_name##* }
case $ocrew_name in %(kept)s) ;; %(dropped)s) unset "$ocrew_name" ;; esac; done; unset IFS"""
# A value can have several lines, so not every line that `export -p` prints begins with a name.
NOT_NAMES = ("''", "*[!A-Za-z0-9_]*", "[0-9]*")


class Launch(NamedTuple):
    script: str  # for /bin/sh: it replaces its own process with the program, and passes its arguments on
    sandboxed: bool

    def command(self, *arguments: str) -> list[str]:
        return ["/bin/sh", "-c", self.script, "sh", *arguments]


def wrapper(project: Project) -> str:
    """The program that OpenCode starts as its shell. OpenCode tells bash from zsh by this file's name."""
    shell = os.environ.get("SHELL", "")
    if os.path.basename(shell) != "zsh":
        shell = _bash()
    path = os.path.join(project.shared_dir, "bin", os.path.basename(shell))
    keep_current(path, WRAPPER.format(shell=quote(shell)), 0o755)
    return path


def prepare(project: Project, confinement: Confinement, owner: int, program: Sequence[str] = ()) -> Launch:
    """How to run `program`, by default a shell. Raises a Refusal where there is no sandbox for this role.

    Commands with the same `owner`, a process id, share their network and their processes, which end with it.
    """
    program = program or [_bash()]
    mode = project.settings.sandbox.mode
    if mode != "off":
        try:
            return Launch(_in_the_sandbox(project, confinement, owner, program), sandboxed=True)
        except proof.NoSandbox as cause:
            if mode == "required" or confinement.role not in PERSONAL_AGENTS:
                raise Refusal(
                    f"No command runs, because the sandbox does not work here ({cause}). Stop, and tell the "
                    f"person: {proof.way_on(cause)}"
                ) from None
    return Launch(_script(project, confinement, f'exec {join(program)} "$@"'), sandboxed=False)


def start_ahead(project: Project, role: str, owner: int) -> None:
    """Start the sandbox before the first command needs it. That command will report any failure."""
    if project.settings.sandbox.mode != "off":
        with contextlib.suppress(GuardError, OSError):
            gateway_client.start(project, folders.create(project), owner)
            reach.around_the_worktree(project, role)  # the first search for toolchains is the slow one


def _in_the_sandbox(project: Project, confinement: Confinement, owner: int, program: Sequence[str]) -> str:
    crew = folders.create(project)
    opened = reach.opened(project, confinement.role)
    for path in opened.writable:
        with contextlib.suppress(OSError):
            os.makedirs(path)
    linked = [*opened.readable, *opened.writable, *confinement.sockets, *reach.skills(), project.top]
    home.furnish(crew.home, linked)
    admission = gateway_client.admit(project, crew, owner, confinement)
    confinement = _with_variables(confinement, crew, admission)
    gateways_folder = gateway_client.folder_of(crew, owner)
    if not admission.holder:
        # On macOS, a command leaves a file named after its process group, by which the gateway ends it.
        run = f": > {quote(gateways_folder)}/$$\n{seatbelt.script(confinement, program)}"
        return _script(project, confinement, run)

    confinement = _with_host_names(confinement, admission.host_lines, gateways_folder)
    confinement = pnpm.with_store(project, confinement, crew.home)
    arguments = mounts.arguments(confinement, crew.empty_file, admission.abilities.can_discard)
    mounts_file = bubblewrap.write_mounts_file(gateways_folder, confinement.role, arguments)
    prepared = ""
    # Writes that are to be discarded would stay in prepared mounts, and `sources` serve only one command.
    if admission.abilities.can_prepare_mounts and not (confinement.disposable or confinement.sources):
        prepared = gateway_client.prepare_mounts(crew, owner, mounts_file)
    run = bubblewrap.script(admission.holder, mounts_file, program, prepared)
    return _script(project, confinement, run)


def _with_variables(confinement: Confinement, crew: CrewFolders, admission: Admission) -> Confinement:
    temporary = "/tmp" if admission.holder else confinement.scratch
    variables = {"TMPDIR": temporary, **home.variables(crew.home)}
    variables.update(environment.for_network(admission.proxy_port))
    variables.update(environment.for_java(admission.proxy_port, crew.home))
    if confinement.disposable and not admission.abilities.can_discard:
        variables.update(environment.for_a_read_only_worktree(temporary))
    return confinement._replace(
        variables={**variables, **confinement.variables},
        dropped=(*confinement.dropped, *home.DROPPED_VARIABLES, *environment.DROPPED),
    )


def _with_host_names(confinement: Confinement, lines: str, folder: str) -> Confinement:
    """Commands have no DNS, so /etc/hosts must name the opened hosts, and this machine for Java."""
    usual, machine = read_text("/etc/hosts"), os.uname().nodename
    if machine not in usual.split():
        lines += f"127.0.0.1 {machine}\n"
    if not lines:
        return confinement
    keep_current(os.path.join(folder, "hosts"), f"{usual}\n{lines}")
    return confinement._replace(
        replaced={**confinement.replaced, "/etc/hosts": os.path.join(folder, "hosts")}
    )


def _script(project: Project, confinement: Confinement, run: str) -> str:
    """Shell code that sets the command's variables, and goes on with `run`."""
    kept = "|".join((*NOT_NAMES, *confinement.kept))
    dropped = "|".join(confinement.dropped) or "''"
    lines = [DROP_VARIABLES % {"kept": kept, "dropped": dropped}]
    variables = {AGENT_VARIABLE: confinement.role, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    for name, value in {**variables, **confinement.variables}.items():
        lines.append(f"export {name}={quote(value)}")
    lines.append("ocrew_n=${GIT_CONFIG_COUNT:-0}")
    for key, value in git_locks.config(project).items():
        lines.append(
            f'export "GIT_CONFIG_KEY_$ocrew_n"={quote(key)} "GIT_CONFIG_VALUE_$ocrew_n"={quote(value)}'
        )
        lines.append("ocrew_n=$((ocrew_n + 1))")
    return "\n".join([*lines, 'export GIT_CONFIG_COUNT="$ocrew_n"', run])


def _bash() -> str:
    return shutil.which("bash") or "/bin/sh"
