"""The crew's network and processes, against stand-ins on loopback."""

import os
import socket
import subprocess
import threading
import time
from urllib.request import urlopen

import psutil
import pytest

from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import folders, gateway, gateway_client, proxy
from ocrew_guard.sandbox.confinement import Network
from tests.guard.driver import Agent, configure, person, put, trail
from tests.sandbox import standins
from tests.support.opencode import wait_until
from tests.support.tools import free_port

# Stands in for a host on a private network: it is private, and it is not `localhost`.
INNER = "127.0.0.9"


def fetched(url):
    try:
        with urlopen(url) as response:
            return response.read().decode()
    except OSError:
        return ""


def start_server(agent, address="127.0.0.1"):
    port = free_port()
    pid = agent.shell(f"python3 -m http.server -b {address} {port} >/dev/null 2>&1 & echo $!").strip()
    wait_until(lambda: fetched(f"http://127.0.0.1:{port}/README.md"), "the crew's server")
    return port, pid


def run_the_hint(project, said):
    words = said.split("`")[-2].split()
    assert words[:3] == ["ocrew", "guard", "open"] and "\n" not in said.partition("[ocrew]")[2]
    assert person(project, *words[2:]).returncode == 0


def holder_of(project, owner):
    crew = folders.of(Project(str(project)))
    return gateway_client.status(crew, owner).holder


@pytest.mark.slow
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_dev_server_serves_the_person_and_later_commands_until_one_stops_it(project, backend, address):
    port, pid = start_server(backend, address)
    qa = Agent(project, "qa")

    assert qa.shell(f"curl -sS localhost:{port}/README.md") == "# App\n"
    assert qa.shell(f"curl -sS --noproxy '' localhost:{port}/README.md") == "# App\n"
    assert qa.shell(f"pgrep -f 'http.server -b {address} {port}'") == f"{pid}\n"
    assert qa.shell(f"kill {pid}") == ""
    wait_until(lambda: not fetched(f"http://127.0.0.1:{port}/"), "the server's end")


@pytest.mark.slow
def test_the_persons_processes_are_out_of_sight_and_reach(backend):
    with subprocess.Popen(["sleep", "4321"]) as persons:
        said = backend.shell(f"kill {persons.pid}; pgrep -c sleep")
        survived = persons.poll() is None
        persons.kill()

    assert survived and said.endswith("No such process\n0\n")


@pytest.mark.slow
def test_a_local_port_is_closed_until_the_person_opens_it_to_a_role(project, backend):
    with standins.service() as database:
        delete = f"curl -sS -X DELETE localhost:{database.server_port}/all"
        said = backend.shell(delete)
        backend.shell(f"{delete} --noproxy ''")
        assert database.requests == []

        run_the_hint(project, said)
        assert backend.shell(delete) == "served\n"
        assert f"open port {database.server_port} --role qa" in Agent(project, "qa").shell(delete)
        assert backend.shell(f"env -i {delete}; true") == "served\n"
        assert database.requests == ["DELETE /all"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("place", ["home/docker.sock", "home/code/app/docker.sock"])
def test_a_daemons_socket_is_closed_until_the_person_opens_it(project, backend, disk, place):
    call = f"curl -s --unix-socket {disk / place} http://localhost/"
    put(project, {"Makefile": f"all:\n\t@{call} || echo Cannot connect to unix://{disk / place}\n"})
    with standins.daemon(disk / place):
        run_the_hint(project, backend.shell("make"))

        assert backend.shell("make") == "served\n"
        assert "Cannot connect" in Agent(project, "qa").shell("make")


def test_a_private_host_is_refused_and_recorded_until_the_person_opens_it(project, backend):
    with standins.service(INNER) as inner:
        target = f"{INNER}:{inner.server_port}"
        said = backend.shell(f"curl -sS -o /dev/null http://{target}/; curl -sp http://{target}/")
        assert inner.requests == []
        assert [event["tool"] for event in trail(project, "refusal")] == ["network"]

        run_the_hint(project, said)
        ways = ("-d plain", "-p -d tunnel", "--noproxy '*' -d direct")
        assert (
            backend.shell("; ".join(f"curl -sS {way} http://{target}/a?b" for way in ways)) == "served\n" * 3
        )
        assert inner.requests == ["POST /a?b plain", "POST /a?b tunnel", "POST /a?b direct"]


def test_an_opened_name_resolves_for_programs_that_know_no_proxy(project, backend):
    configure(project, needs={"*": {"hosts": ["db.test:5432"]}})
    assert backend.shell("getent hosts db.test").split()[0] == "127.77.0.1"


def test_public_hosts_go_through_the_persons_proxy_and_can_be_narrowed(project, backend, monkeypatch):
    """These addresses are reserved for documentation, and only the stand-in proxy ever sees them."""
    with standins.service() as upstream:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://me:p%40ss@127.0.0.1:{upstream.server_port}")
        backend.shell("curl -s http://192.0.2.1/a; curl -s 'https://[2001:db8::1]/'")
        configure(project, sandbox={"public_hosts": ["192.0.2.1"]})
        said = backend.shell("curl -s http://192.0.2.1/b; curl -s http://192.0.2.2/c")

    assert upstream.requests == [
        "GET http://192.0.2.1/a",
        "CONNECT [2001:db8::1]:443",
        "GET http://192.0.2.1/b",
    ]
    assert upstream.headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
    assert "open host 192.0.2.2:80 --role backend" in said
    assert backend.shell("tail -n +2 /proc/net/route") == ""  # so nothing gets past the proxy


@pytest.mark.parametrize("request_line", [b"GET /relative HTTP/1.1", b"CONNECT a:99999 HTTP/1.1", b"\xff\0"])
def test_the_proxy_answers_a_request_that_it_cannot_read(request_line):
    client, served = socket.socketpair()
    with client, served:
        threading.Thread(target=proxy.handle, args=[served, Network(), None, None]).start()
        client.sendall(request_line + b"\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")


def test_everything_ends_with_opencode(project, backend):
    with subprocess.Popen(["sleep", "4321"]) as opencode:
        port, _ = start_server(Agent(project, "backend", pid=opencode.pid))
        holder = holder_of(project, opencode.pid)
        opencode.kill()

    wait_until(lambda: not os.path.exists(f"/proc/{holder}"), "the holder's end")
    assert fetched(f"http://127.0.0.1:{port}/") == ""


def test_a_server_ends_once_an_editor_uncovers_a_secret_file_and_not_for_other_saves(project, backend):
    put(project, {".env": "TOKEN=first-value-123\n"})
    port, _ = start_server(backend)
    put(project, {".env": "TOKEN=written-in-place-456\n"})
    write_atomically(f"{project}/AGENTS.md", "# Ours\n")
    time.sleep(3 * gateway.SECONDS_BETWEEN_CHECKS)
    assert fetched(f"http://127.0.0.1:{port}/.env").startswith("TOKEN=")

    write_atomically(f"{project}/.env", "TOKEN=third-value-789\n")

    wait_until(lambda: not gateway_client.has_processes(Project(str(project)), os.getpid()), "its end")
    assert "The person saved .env anew" in backend.shell("true")
    start_server(backend)


def test_the_sandbox_of_a_closed_project_lasts_only_as_long_as_its_servers(project, backend):
    port, _ = start_server(backend)
    holder = psutil.Process(holder_of(project, os.getpid()))

    backend.ask("close")
    time.sleep(3 * gateway.SECONDS_BETWEEN_CHECKS)
    assert fetched(f"http://127.0.0.1:{port}/README.md")

    for server in holder.children():
        server.kill()
    wait_until(lambda: not holder.is_running(), "the holder's end")
    assert backend.shell("echo back") == "back\n"
