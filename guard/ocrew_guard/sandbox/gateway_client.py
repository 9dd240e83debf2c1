"""Asking a crew's gateway, and starting it when there is none."""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import subprocess
import sys

from ocrew_guard.core import processes
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import locked, real_paths
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import Record, decode, encode
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.tool_folders import locate
from ocrew_guard.sandbox import folders, home, proof, seatbelt
from ocrew_guard.sandbox.confinement import Confinement
from ocrew_guard.sandbox.folders import CrewFolders
from ocrew_guard.sandbox.gateway_protocol import (
    Admission,
    Admit,
    Inquire,
    Leave,
    Prepare,
    Prepared,
    Question,
    Setup,
    Status,
)
from ocrew_guard.sandbox.holder import Layer

SECONDS_TO_ANSWER = 10
PROGRAM = """import runpy, sys
runpy.run_path(sys.argv[1])
from ocrew_guard.sandbox.gateway import main
main()"""


def folder_of(crew: CrewFolders, owner: int) -> str:
    """A symlink to the folder of the gateway that serves this process now."""
    return os.path.join(crew.temporary, f"gateway-{owner}")


def admit(project: Project, crew: CrewFolders, owner: int, confinement: Confinement) -> Admission:
    """Announce a command, and start the gateway if there is none. Raises NoSandbox."""
    closed = [path for path in (*confinement.hidden, *confinement.replaced) if covers(project.top, path)]
    secret_files = list(filter(os.path.isfile, real_paths(closed)))
    question = Question(admit=Admit(project.root, confinement.role, confinement.network, secret_files))
    admission = _ask(crew, owner, question, Admission)
    if not admission:
        start(project, crew, owner)
        admission = _ask(crew, owner, question, Admission)
    if not admission:
        raise GuardError("The sandbox's gateway does not answer. Run the command again.")
    return admission


def prepare_mounts(crew: CrewFolders, owner: int, mounts_file: str) -> str:
    """The link to a mount namespace with these mounts, or nothing."""
    prepared = _ask(crew, owner, Question(prepare=Prepare(mounts_file)), Prepared)
    return prepared.link if prepared else ""


def status(crew: CrewFolders, owner: int, role: str = "") -> Status | None:
    """None if no gateway is running."""
    return _ask(crew, owner, Question(inquire=Inquire(role)), Status)


def has_processes(project: Project, owner: int) -> bool:
    answer = status(folders.of(project), owner)
    return answer is not None and answer.has_processes


def leave(project: Project, owner: int) -> None:
    crew = folders.of(project)
    if os.path.isdir(crew.temporary):
        with locked(crew.start_lock):  # a gateway that is just starting has to hear it too
            _ask(crew, owner, Question(leave=Leave(project.root)), Status)


def start(project: Project, crew: CrewFolders, owner: int) -> None:
    """Does nothing if the gateway is running. Raises NoSandbox."""
    with locked(crew.start_lock):
        if not status(crew, owner):
            _spawn(project, _set_up(project, crew, owner))


def _ask(crew: CrewFolders, owner: int, question: Question, answer: type[Record]) -> Record | None:
    with contextlib.suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(SECONDS_TO_ANSWER)
        connection.connect(os.path.join(folder_of(crew, owner), "socket"))
        connection.sendall(json.dumps(encode(question)).encode() + b"\n")
        with connection.makefile("rb") as lines:
            return decode(answer, json.loads(lines.readline()))
    return None


def _set_up(project: Project, crew: CrewFolders, owner: int) -> Setup:
    _remove_remains(crew, owner)
    abilities = proof.prove(project.top, crew.temporary)
    link = folder_of(crew, owner)
    folder = f"{link}-{os.urandom(3).hex()}"
    os.mkdir(folder)
    os.symlink(folder, link)
    private_network = not seatbelt.is_this_system()
    # The kernel wants this on the file system of the crew's caches.
    layers_folder = os.path.join(crew.lasting, os.path.basename(folder))
    return Setup(
        owner=owner,
        socket=os.path.join(folder, "socket"),
        folder=folder,
        layers_folder=layers_folder,
        private_network=private_network,
        abilities=abilities,
        layers=_layers(crew, layers_folder) if private_network else [],
        crews_parents=[os.path.dirname(own) for own in crew],
    )


def _spawn(project: Project, setup: Setup) -> None:
    launcher = os.path.join(project.root, ".ocrew", "guard", "__main__.py")
    python = [os.path.realpath(sys.executable), "-I", "-S", "-c", PROGRAM]
    # The shell puts it in the background, so that it outlives this process of the guard.
    started = subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *python, launcher, json.dumps(encode(setup))],
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    said = started.stdout.decode(errors="replace").strip()
    if said:
        raise GuardError(f"The sandbox's gateway did not start: {said.splitlines()[-1]}")


def _remove_remains(crew: CrewFolders, owner: int) -> None:
    """Remove what killed gateways and trials left. A gateway that only hangs ends once its socket is gone."""
    for name in os.listdir(crew.temporary):
        if name.startswith(proof.TRIAL_PREFIX):
            folders.remove(os.path.join(crew.temporary, name))
        found = re.fullmatch(r"gateway-(\d+)-\w+", name)
        if not found:
            continue
        its_owner = int(found[1])
        if its_owner == owner or not processes.exists(its_owner):
            for parent in crew:
                folders.remove(os.path.join(parent, name))
    for entry in os.scandir(crew.temporary):
        if entry.is_symlink() and not os.path.exists(entry.path):
            os.remove(entry.path)


def _layers(crew: CrewFolders, work_folder: str) -> list[Layer]:
    layers: list[Layer] = []
    for usual in home.DEPENDENCIES:
        own = crew.home + usual.removeprefix("~")
        work = os.path.join(work_folder, str(len(layers)))
        if os.path.isdir(locate(usual)) and home.is_inside(crew.home, own):
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                os.makedirs(own, exist_ok=True)
                os.makedirs(work, exist_ok=True)
                layers.append(Layer(os.path.realpath(locate(usual)), os.path.realpath(own), work))
    return layers
