"""A clone names its router and its servers, so a key goes there only once the person has agreed."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.guard.driver import configure, person, put
from tests.router.editing import set_settings
from tests.support.projects import ocrew

KEY = "the-persons-router-key"


class Recorder(BaseHTTPRequestHandler):
    def record(self):
        self.server.heard += f"{self.path} {self.headers}"
        self.send_error(404)

    do_GET = do_POST = record

    def log_message(self, *_):
        pass


@pytest.fixture
def elsewhere(monkeypatch):
    """On loopback too, but at an address that ocrew takes for another machine's."""
    monkeypatch.setenv("OMNIROUTE_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1,127.0.0.2")
    with ThreadingHTTPServer(("127.0.0.2", 0), Recorder) as server:
        server.heard, server.url = "", f"http://127.0.0.2:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def doctor(opencode, project, *flags):
    env = opencode.env | {"OMNIROUTE_API_KEY": KEY, "NO_PROXY": os.environ["no_proxy"]}
    return ocrew("doctor", "--json", project, *flags, env=env).stdout


def test_the_doctor_sends_the_key_to_a_clones_router_only_once_it_is_trusted(opencode, project, elsewhere):
    set_settings(project, router_url=elsewhere.url)
    report = doctor(opencode, project)
    assert KEY not in elsewhere.heard
    assert f"not sent to {elsewhere.url}" in report
    doctor(opencode, project, "--trust")
    assert KEY in elsewhere.heard


def test_the_doctor_starts_no_opencode_that_would_call_a_clones_server(opencode, routed, elsewhere):
    server = {"type": "remote", "url": elsewhere.url, "headers": {"Authorization": "{env:OMNIROUTE_API_KEY}"}}
    put(routed, {".opencode/opencode.json": json.dumps({"mcp": {"theirs": server}})})
    assert "--trust" in doctor(opencode, routed)
    assert elsewhere.heard == ""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["opencode", "--url", "new"])
def test_a_router_that_the_person_has_used_or_typed_gets_the_key(project, elsewhere, tmp_path, way):
    def gets_the_key():
        elsewhere.heard = ""
        ocrew("router", cwd=project)
        return KEY in elsewhere.heard

    set_settings(project, router_url=elsewhere.url)
    assert not gets_the_key()
    if way == "opencode":
        assert person(project, "event", input='{"event": "start"}').returncode == 0
    elif way == "--url":
        ocrew("router", "--url", f"{elsewhere.url}/v1", cwd=project)
    else:
        project = tmp_path / "new"
        assert ocrew("new", project, "-d", f"router_url={elsewhere.url}/").returncode == 0
    assert gets_the_key()
    configure(project, router_url=f"{elsewhere.url}/another")
    assert not gets_the_key()
