"""What the guard and a gateway say to each other. Each message is one line of JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.sandbox.confinement import Network
from ocrew_guard.sandbox.holder import Layer


class Abilities(NamedTuple):
    """What this system's sandbox can do besides confining."""

    can_discard: bool = False  # it can let a command write to the worktree, and drop the writes afterwards
    can_prepare_mounts: bool = False


class Setup(NamedTuple):
    """A gateway's one argument."""

    owner: int  # the process with which the gateway ends
    socket: str
    folder: str  # the gateway's own
    layers_folder: str  # for the layers' work folders; both folders are removed when the gateway ends
    private_network: bool
    abilities: Abilities
    layers: list[Layer]
    crews_parents: list[str]  # the folders that hold those of all crews


class Admit(NamedTuple):
    """A command of this role is about to start. The answer is an Admission."""

    root: str  # of its project
    role: str
    network: Network
    secret_files: list[str]  # in the worktree, hidden from this command


class Admission(NamedTuple):
    holder: int  # 0 on macOS, which has none
    abilities: Abilities
    proxy_port: int
    host_lines: str  # to add to /etc/hosts


class Prepare(NamedTuple):
    """A command is about to start with these mounts. The answer is a Prepared."""

    mounts_file: str


class Prepared(NamedTuple):
    link: str  # empty if the command has to make the mounts itself


class Inquire(NamedTuple):
    """A command of this role has ended, or with no role, a turn begins or ends. The answer is a Status."""

    role: str = ""


class Status(NamedTuple):
    holder: int
    crews_ports: list[int]  # on the person's localhost
    refused: list[str]  # why connections were refused, since a command of this role last ended
    has_processes: bool  # commands are running, or have left processes behind
    uncovered: Sequence[str] = ()  # the secret files because of which commands were ended; see uncovered.py


class Leave(NamedTuple):
    """OpenCode has closed this project. The answer is a Status."""

    root: str


class Question(NamedTuple):
    """Exactly one field is given."""

    admit: Admit | None = None
    prepare: Prepare | None = None
    inquire: Inquire | None = None
    leave: Leave | None = None
