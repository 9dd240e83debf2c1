"""The line that follows a command which ran into the sandbox, and names the way on."""

from __future__ import annotations

import os
import re
import shutil
import stat
from shlex import quote

from ocrew_guard import ledger
from ocrew_guard.core.errors import setting
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.events import CallRefused
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import covers
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.sandbox import addresses, bubblewrap, folders, gateway_client, git_locks, ports, reach
from ocrew_guard.sandbox.addresses import Target
from ocrew_guard.sandbox.confinement import Access, Confinement, access_to
from ocrew_guard.sandbox.gateway_client import Answer, Question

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


def opening(kind: str, value: str, role: str) -> str:
    """The command by which a person opens a path, variable, port, host or socket."""
    command = f"ocrew guard open {kind} {quote(value)}"
    return f"{command} --role {quote(role)}" if role else command


def closed_host(target: Target, reason: str, role: str) -> str:
    if addresses.is_localhost(target.host):
        return _ask(f"Port {target.port} {reason}", opening("port", str(target.port), role))
    return _ask(f"The sandbox refused {target}, which {reason}", opening("host", str(target), role))


def after_command(project: Project, actor: Actor, command: str, output: str) -> str:
    """Nothing, unless the sandbox probably caused a failure. Refused connections go into the ledger."""
    gateway = gateway_client.ask(folders.of(project), actor.pid, Question(actor.role))
    if not gateway or project.settings.sandbox.mode == "off":
        return _about_git(output)
    for reason in gateway.refused:
        ledger.log(project, CallRefused(actor.role, actor.session, "network", reason))
    return _about_git(output) or _about_the_sandbox(project, actor.role, command, output, gateway)


def _about_git(output: str) -> str:
    if git_locks.MESSAGE in output or ("/.git/" in output and ".lock': Read-only file system" in output):
        return (
            "No agent's shell writes to git or discards changes through it. To undo your own edit, edit the "
            "file. Leave the commit to the committing role, which uses crew_git. " + setting("committer")
        )
    return ""


def _about_the_sandbox(project: Project, role: str, command: str, output: str, gateway: Answer) -> str:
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


def _ask(cause: str, command: str) -> str:
    return f"{cause}. If the work needs it, ask the person to run `{command}`."


def _about_paths(project: Project, confinement: Confinement, command: str, output: str) -> str:
    places, role = confinement.places(), confinement.role
    sockets = bubblewrap.persons_sockets()
    named = [(line, path) for line in output.splitlines() for path in PATH.findall(line)]
    for line, spelt in named[-MOST_PATHS_TRIED:]:
        if line.startswith(f"{spelt}: ") and shutil.which(spelt):
            continue  # the program that complains
        path = _as_the_person_knows_it(project, spelt.rstrip("."))
        real = os.path.realpath(path)
        if covers(project.top, path):  # it may be a symlink that leads out
            path = real
        if real in sockets and not confinement.opens_socket(real) and NOT_FOUND.search(line):
            return _ask(f"The sandbox closes {path}", opening("socket", path, role))
        if covers(project.top, real) or covers("/proc", real) or covers("/dev", real):
            continue
        access = access_to(places, real)
        is_write = NOT_CREATED.search(line) or re.search(rf"> *['\"]?{re.escape(spelt)}", command)
        if access in (Access.HIDE, Access.READ) and (NOT_WRITTEN.search(line) or is_write):
            if os.path.exists(os.path.dirname(real)) and not covers(real, os.path.expanduser("~")):
                cure = opening("path", _to_open_for_writing(path), role) + " --write"
                return _ask(f"The sandbox lets nothing write to {path}", cure)
        elif access is Access.HIDE and os.path.exists(real) and NOT_FOUND.search(line):
            kind = "socket" if stat.S_ISSOCK(os.stat(real).st_mode) else "path"
            return _ask(f"The sandbox closes {path}", opening(kind, path, role))
    return ""


def _to_open_for_writing(path: str) -> str:
    """A new file needs its folder, but the whole home folder is too much to suggest."""
    folder = os.path.dirname(path)
    return path if os.path.exists(path) or covers(folder, os.path.expanduser("~")) else folder


def _as_the_person_knows_it(project: Project, path: str) -> str:
    home = folders.of(project).home
    if covers(home, path):
        path = "~" + path.removeprefix(home)
    return project.absolute(os.path.expanduser(path))


def _about_ports(confinement: Confinement, text: str, gateway: Answer) -> str:
    if not NOT_CONNECTED.search(text):
        return ""
    persons = {found.port for found in ports.tcp_sockets(os.getpid()) if found.listening}
    closed = persons - {*gateway.crews_ports, *confinement.network.ports}
    for number in re.findall(r"(?<![\w.])\d{2,5}\b", text):
        if int(number) in closed:
            cause = f"Port {number} belongs to a service of the person's, which the sandbox closes"
            return _ask(cause, opening("port", number, confinement.role))
    return ""


def _about_variables(confinement: Confinement, output: str) -> str:
    for line in filter(NOT_SET.search, output.splitlines()):
        for name in VARIABLE.findall(line):
            if (
                name in os.environ
                and matches_path(name, confinement.dropped)
                and not matches_path(name, confinement.kept)
            ):
                return _ask(f"Commands do not get {name}", opening("variable", name, confinement.role))
    return ""


def _in_general(role: str, output: str) -> str:
    if NO_ROUTE.search(output):
        cause = "Commands reach other hosts only through the proxy in HTTPS_PROXY, which this one did not use"
        return _ask(cause, opening("host", "HOST:PORT", role))
    if re.search(r"Read-only file system|EROFS|Device or resource busy", output):
        return (
            "The sandbox keeps git's files, protected files and paths that others have claimed read-only. "
            "Give a formatter only the paths that you changed. For a path outside the project, ask the "
            f"person to run `{opening('path', 'PATH', role)} --write`."
        )
    return ""
