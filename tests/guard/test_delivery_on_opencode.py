"""The whole chain, from a bare delegation to a remote that wants a login."""

import base64
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.guard.driver import configure, need_sandbox, person, put, state, trail
from tests.support.model import call, delegate, shell, write
from tests.support.projects import git

PASSWORD = "correct-horse-7-battery"


@pytest.fixture
def remote(tmp_path):
    """`git http-backend` on loopback, behind a password."""
    git(tmp_path, "init", "-q", "--bare", "remote.git")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (
                self.headers["Authorization"]
                != "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            ):
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            env = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(tmp_path),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "me",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_backend_qa_reviewer_devops_and_a_push(opencode, routed, remote, tmp_path):
    configure(routed, test_command="python3 -m pytest -q")
    git(routed, "remote", "add", "origin", f"http://{remote}/remote.git")
    git(routed, "config", "credential.helper", "store")
    put(opencode.home, {".git-credentials": f"http://me:{PASSWORD}@{remote}\n"})
    put(routed, {"README.md": "# My own edit\n"})
    git(routed, "add", "README.md")
    model = opencode.model
    backend = routed / ".opencode/agents/backend.md"
    backend.write_text(
        backend.read_text().replace("  crew_claim:", "  crew_request_commit: allow\n  crew_claim:")
    )
    git(routed, "commit", "--quiet", "--message=Let backend request commits", backend)
    request = call("crew_request_commit", message="Add the sum")
    model.script("backend", write("src/total.py", "def total(a, b):\n    return a + b\n"), request)
    test = "from src.total import total\n\n\ndef test_total():\n    assert total(1, 2) == 3\n"
    qa = model.script("qa", write("tests/test_total.py", test), call("crew_test"))
    commit = call("crew_git", action="commit", message="Add the sum")
    early = model.script("#early", commit, shell("cat ~/.git-credentials"))
    reviewer = model.script("reviewer", call("crew_review", verdict="approve", summary="Sound."))
    tag, push = call("crew_git", action="tag", name="v1.0.0"), call("crew_git", action="push")
    devops = model.script("devops", commit, tag, push, call("crew_git", action="push", name="v1.0.0"))
    steps = [
        ("backend", "Add a sum."),
        ("qa", "Test."),
        ("devops", "#early"),
        ("reviewer", "Go."),
        ("devops", "Go."),
    ]
    model.script("orchestrator", *(delegate(*step) for step in steps))

    person(routed, "override", "publish", "--reason", "The remote is new")
    opencode.prompt(routed)
    (opencode.home / ".git-credentials").unlink()

    assert trail(routed, "prompt")[0]["role"] == "orchestrator"
    assert "Tests passed" in qa.results[1]
    assert "reviewer has given no verdict" in early.results[0]
    assert "src/total.py (new; backend)" in reviewer.requests[0].prompt
    pushed = tmp_path / "remote.git"
    assert git(pushed, "rev-parse", "main", "v1.0.0^{}").split() == [git(routed, "rev-parse", "HEAD")] * 2, (
        devops.results
    )
    assert git(pushed, "show", "--name-only", "--format=", "main").split() == [
        "src/total.py",
        "tests/test_total.py",
    ]
    trailers = git(pushed, "log", "-1", "--format=%(trailers)", "main")
    for line in ("Authors: backend, qa", "Tests: passed", "Review: approved", "Requested-By: backend"):
        assert f"Crew-{line}\n" in trailers
    assert git(routed, "status", "--short") == "M  README.md"
    assert PASSWORD not in json.dumps([request.body for request in model.requests])
    assert state(routed).claims == [] and state(routed).turns == {}
    offered = {"qa": qa.tools, "devops": devops.tools}
    assert [role for role, tools in offered.items() if "crew_git" in tools] == ["devops"]


def test_parallel_agents_collide_on_a_claim_and_leave_a_message(opencode, routed):
    need_sandbox()
    claimed, refused = threading.Event(), threading.Event()

    def then(wait, turn, signal=None):
        def step(request):
            if signal:
                signal.set()
            assert wait.wait(120)
            return turn

        return step

    backend = opencode.model.script(
        "backend",
        call("crew_claim", paths=["src"], task="the login"),
        then(refused, write("src/login.py", "a = 1\n"), claimed),
    )
    frontend = opencode.model.script(
        "frontend",
        then(claimed, write("src/page.js", "x")),
        shell("touch src/page.js"),
        call("crew_claim", paths=["src/page.js"], message="I need page.js"),
        then(claimed, "Blocked.", refused),
    )
    opencode.model.script("orchestrator", [delegate("backend", "One."), delegate("frontend", "Two.")])

    opencode.prompt(routed)

    assert not (routed / "src/page.js").exists() and (routed / "src/login.py").exists()
    assert "src is claimed by backend" in frontend.results[0] and "the login" in frontend.results[0]
    assert "Message from frontend about your claim: I need page.js" in backend.results[1]
    assert state(routed).claims == []
