"""Asking a crew's gateway, and starting it when there is none."""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from typing import NamedTuple

from ocrew_guard.core import processes
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import locked
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import decode, encode
from ocrew_guard.policy.tool_folders import locate
from ocrew_guard.sandbox import folders, home, proof, seatbelt
from ocrew_guard.sandbox.confinement import Network
from ocrew_guard.sandbox.folders import CrewFolders
from ocrew_guard.sandbox.holder import Layer

SECONDS_TO_ANSWER = 10
PROGRAM = """import runpy, sys
launcher = runpy.run_path(sys.argv[1])
from ocrew_guard.sandbox.gateway import main
main()"""


class Orders(NamedTuple):
    owner: int  # the process with which the gateway ends
    socket: str
    folder: str  # the gateway's own
    work: str  # for the layers; both folders are removed when the gateway ends
    private_network: bool
    can_discard: bool
    layers: list[Layer]
    all_crews: list[str]


class Question(NamedTuple):
    """With a network, a command of this role is about to start. Without one, it has ended."""

    role: str
    network: Network | None = None


class Answer(NamedTuple):
    holder: int
    can_discard: bool
    proxy_port: int
    host_lines: str
    crews_ports: list[int]  # on the person's localhost
    refused: list[str]  # the reasons, since a command of this role last ended
    has_processes: bool = False  # of commands, which may have ended


def folder_of(crew: CrewFolders, owner: int) -> str:
    """A symlink to the folder of the gateway that serves this process now."""
    return os.path.join(crew.temporary, f"gateway-{owner}")


def ask(crew: CrewFolders, owner: int, question: Question) -> Answer | None:
    with contextlib.suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as line:
        line.settimeout(SECONDS_TO_ANSWER)
        line.connect(os.path.join(folder_of(crew, owner), "socket"))
        line.sendall(json.dumps(encode(question)).encode() + b"\n")
        with line.makefile("rb") as answer:
            return decode(Answer, json.load(answer))
    return None


def has_processes(project: Project, owner: int) -> bool:
    answer = ask(folders.of(project), owner, Question(role=""))
    return answer is not None and answer.has_processes


def admit(project: Project, crew: CrewFolders, owner: int, question: Question) -> Answer:
    """Raises NoSandbox."""
    answer = ask(crew, owner, question)
    if answer:
        return answer
    with locked(os.path.join(crew.temporary, "lock")):
        answer = ask(crew, owner, question)
        if not answer:
            _start(project, crew, owner)
            answer = ask(crew, owner, question)
    if not answer:
        raise GuardError("The sandbox's gateway does not answer. Run the command again.")
    return answer


def _start(project: Project, crew: CrewFolders, owner: int) -> None:
    can_discard = proof.prove(project.top, crew.temporary)
    link = folder_of(crew, owner)
    _remove_remains(crew, owner)
    folder = f"{link}-{os.urandom(3).hex()}"
    os.mkdir(folder)
    os.symlink(folder, link)
    private_network = not seatbelt.is_this_system()
    # The kernel wants this on the file system of the crew's caches.
    work = os.path.join(crew.lasting, os.path.basename(folder))
    orders = Orders(
        owner=owner,
        socket=os.path.join(folder, "socket"),
        folder=folder,
        work=work,
        private_network=private_network,
        can_discard=can_discard,
        layers=_layers(crew, work) if private_network else [],
        all_crews=[os.path.dirname(own) for own in crew],
    )
    launcher = os.path.join(project.root, ".ocrew", "guard", "__main__.py")
    python = [os.path.realpath(sys.executable), "-I", "-S", "-c", PROGRAM]
    # The shell leaves it behind, so that it outlives this process of the guard.
    started = subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *python, launcher, json.dumps(encode(orders))],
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
    """What killed gateways left. One that only hangs ends when it wakes and finds its socket gone."""
    for name in os.listdir(crew.temporary):
        found = re.fullmatch(r"gateway-(\d+)-\w+", name)
        if found and (int(found[1]) == owner or not processes.alive(processes.identify(int(found[1])))):
            for parent in crew:
                folders.remove(os.path.join(parent, name))
    for entry in os.scandir(crew.temporary):
        if entry.is_symlink() and not os.path.exists(entry.path):
            os.remove(entry.path)


def _layers(crew: CrewFolders, work_folder: str) -> list[Layer]:
    layers: list[Layer] = []
    for usual in home.DEPENDENCIES:
        own = crew.home + usual[1:]
        work = os.path.join(work_folder, str(len(layers)))
        if os.path.isdir(locate(usual)) and home.is_inside(crew.home, own):
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                os.makedirs(own, exist_ok=True)
                os.makedirs(work, exist_ok=True)
                layers.append(Layer(os.path.realpath(locate(usual)), os.path.realpath(own), work))
    return layers
