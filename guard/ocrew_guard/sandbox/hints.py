"""The line that follows a command which ran into the sandbox, and names the way on."""

from __future__ import annotations

import os
import re
import shutil
import stat

from ocrew_guard import ledger
from ocrew_guard.core.errors import listed, setting
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.events import CallRefused
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import covers
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox import folders, gateway_client, git_locks, mounts, ports, reach
from ocrew_guard.sandbox.advice import ask_the_person, open_command
from ocrew_guard.sandbox.confinement import Access, Confinement, access_to
from ocrew_guard.sandbox.gateway_protocol import Status

# Failures are reported at the end of a command's output.
CHARACTERS_SEARCHED = 20_000
MOST_PATHS_TRIED = 50
NOT_WRITTEN = re.compile(r"(?i)read-only file system|EROFS|resource busy|operation not permitted")
NOT_CREATED = re.compile(r"(?i)(cannot|could not|failed to|unable to) (create|touch|write)")
NOT_FOUND = re.compile(
    r"(?i)no such file|ENOENT|not found|not exist|cannot (open|access|find)|permission denied"
    r"|operation not permitted|connect|dial unix"
)
NOT_CONNECTED = re.compile(
    r"(?i)connection refused|ECONNREFUSED|(couldn't|could not|failed to|can't) connect"
)
NO_ROUTE = re.compile(
    r"(?i)network is unreachable|ENETUNREACH|EAI_AGAIN|failure in name resolution|could not resolve host"
    r"|could not translate host name|UnknownHostException"
)
PATH = re.compile(r"""(?:(?<=unix://)|(?<![\w.:/~-]))[\w.~-]*/[^\s'"`:,;()<>\[\]\0\u2018\u2019]+""")
VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]{3,}\b")
NOT_SET = re.compile(r"(?i)not set|unset|unbound|missing|required|undefined|not defined|KeyError|must be set")


def after_command(project: Project, actor: Actor, command: str, output: str) -> str:
    """Nothing, unless the sandbox probably caused a failure. Refused connections go into the ledger."""
    gateway = gateway_client.status(folders.of(project), actor.pid, actor.role)
    if not gateway or project.settings.sandbox.mode == "off":
        return _about_git(output)
    for reason in gateway.refused:
        ledger.log(project, CallRefused(actor.role, actor.session, "network", reason))
    if gateway.uncovered:
        return (
            f"The person saved {listed(map(project.relative, gateway.uncovered))} anew, so the sandbox ended "
            "the commands and servers that could have read its secrets. Start again what you still need."
        )
    return _about_git(output) or _about_the_sandbox(project, actor.role, command, output, gateway)


def _about_git(output: str) -> str:
    if git_locks.MESSAGE in output or ("/.git/" in output and ".lock': Read-only file system" in output):
        return (
            "No agent's shell writes to git or discards changes through it. To undo your own edit, edit the "
            "file. Leave the commit to the committing role, which uses crew_git. " + setting("committer")
        )
    return ""


def _about_the_sandbox(project: Project, role: str, command: str, output: str, gateway: Status) -> str:
    if gateway.refused:
        return gateway.refused[0]
    output = output[-CHARACTERS_SEARCHED:]
    signs = (NOT_WRITTEN, NOT_FOUND, NOT_CONNECTED, NO_ROUTE, NOT_SET)
    if not any(sign.search(output) for sign in signs):
        return ""
    confinement = reach.confinement(project, role, scan.recent(project))
    return (
        _about_paths(project, confinement, command, output)
        or _about_ports(confinement, f"{output}\n{command}", gateway)
        or _about_variables(confinement, output)
        or _in_general(role, output)
    )


def _about_paths(project: Project, confinement: Confinement, command: str, output: str) -> str:
    places, role = confinement.places(), confinement.role
    closed_sockets = {path for path in mounts.persons_sockets() if not confinement.opens_socket(path)}
    for line, spelt in _paths_in(output):
        path = _as_the_person_knows_it(project, spelt.rstrip("."))
        real = os.path.realpath(path)
        if covers(project.top, path):  # it may be a symlink that leads out
            path = real
        if real in closed_sockets and NOT_FOUND.search(line):
            return ask_the_person(f"The sandbox closes {path}", open_command("socket", path, role))
        if covers(project.top, real) or covers("/proc", real) or covers("/dev", real):
            continue
        access = access_to(places, real)
        if access in (Access.HIDE, Access.READ) and _is_failed_write(line, command, spelt):
            if os.path.exists(os.path.dirname(real)) and not covers(real, os.path.expanduser("~")):
                cure = open_command("path", _to_open_for_writing(path), role) + " --write"
                return ask_the_person(f"The sandbox lets nothing write to {path}", cure)
        elif access is Access.HIDE and os.path.exists(real) and NOT_FOUND.search(line):
            kind = "socket" if stat.S_ISSOCK(os.stat(real).st_mode) else "path"
            return ask_the_person(f"The sandbox closes {path}", open_command(kind, path, role))
    return ""


def _paths_in(output: str) -> list[tuple[str, str]]:
    """The last paths in the output, each after its line. A program that names itself does not count."""
    named = []
    for line in output.splitlines():
        for path in PATH.findall(line):
            if not (line.startswith(f"{path}: ") and shutil.which(path)):
                named.append((line, path))
    return named[-MOST_PATHS_TRIED:]


def _is_failed_write(line: str, command: str, path: str) -> bool:
    is_redirected_to = re.search(rf"> *['\"]?{re.escape(path)}", command)
    return bool(is_redirected_to or NOT_WRITTEN.search(line) or NOT_CREATED.search(line))


def _to_open_for_writing(path: str) -> str:
    """A new file needs its folder, but the whole home folder is too much to suggest."""
    folder = os.path.dirname(path)
    return path if os.path.exists(path) or covers(folder, os.path.expanduser("~")) else folder


def _as_the_person_knows_it(project: Project, path: str) -> str:
    home = folders.of(project).home
    if covers(home, path):
        path = "~" + path.removeprefix(home)
    return project.absolute(os.path.expanduser(path))


def _about_ports(confinement: Confinement, text: str, gateway: Status) -> str:
    if not NOT_CONNECTED.search(text):
        return ""
    persons = {found.port for found in ports.tcp_sockets(os.getpid()) if found.listening}
    closed = persons - {*gateway.crews_ports, *confinement.network.ports}
    for number in re.findall(r"(?<![\w.])\d{2,5}\b", text):
        if int(number) in closed:
            cause = f"Port {number} belongs to a service of the person's, which the sandbox closes"
            return ask_the_person(cause, open_command("port", number, confinement.role))
    return ""


def _about_variables(confinement: Confinement, output: str) -> str:
    for line in filter(NOT_SET.search, output.splitlines()):
        for name in VARIABLE.findall(line):
            is_dropped = matches_path(name, confinement.dropped) and not matches_path(name, confinement.kept)
            if is_dropped and name in os.environ:
                cure = open_command("variable", name, confinement.role)
                return ask_the_person(f"Commands do not get {name}", cure)
    return ""


def _in_general(role: str, output: str) -> str:
    if NO_ROUTE.search(output):
        cause = "Commands reach other hosts only through the proxy in HTTPS_PROXY, which this one did not use"
        return ask_the_person(cause, open_command("host", "HOST:PORT", role))
    if re.search(r"Read-only file system|EROFS|Device or resource busy", output):
        return (
            "The sandbox keeps git's files, protected files and paths that others have claimed read-only. "
            "Give a formatter only the paths that you changed. For a path outside the project, ask the "
            f"person to run `{open_command('path', 'PATH', role)} --write`."
        )
    return ""
