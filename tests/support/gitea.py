"""Gitea on loopback, standing in for Forgejo, and a proxy that puts faults in front of it."""

import os
import secrets
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.forge_driver import ForgeDriver
from tests.support.tools import conda, free_port

CONFIG = """\
WORK_PATH = {folder}
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea(ForgeDriver):
    kind = "forgejo"
    token_variable = "FORGEJO_TOKEN"
    crew_scopes = ("write:repository", "write:issue")
    fleet_scopes = (*crew_scopes, "read:organization")
    user_fleet_scopes = (*crew_scopes, "read:user")
    owner_scopes = (*crew_scopes, "write:user", "write:organization")

    def __init__(self, url, folder):
        super().__init__(url, "/api/v1")
        self.folder = folder

    def user(self, scopes=("all",)):
        """A new account's name and token."""
        name, password = f"user{next(self._numbers)}", secrets.token_hex(12)
        fields = {"username": name, "email": f"{name}@example.com", "password": password}
        self.api("POST", "/admin/users", must_change_password=False, **fields)
        return name, self.new_token(name, password, scopes)

    def new_token(self, name, password, scopes=("all",)):
        fields = {"name": "tests", "scopes": list(scopes)}
        response = self.http.post(f"/users/{name}/tokens", auth=(name, password), json=fields)
        return response.raise_for_status().json()["sha1"]

    def organisation(self, visibility="private"):
        name = f"org{next(self._numbers)}"
        self.api("POST", "/orgs", username=name, visibility=visibility)
        return name

    def create_for_user(self, user, token, name):
        self.api("POST", f"/admin/users/{user}/repos", name=name, private=True)

    @contextmanager
    def first_push(self, name):
        """Each hook starts a whole Gitea. `update` guards only refs/pull/, and no branch is protected yet."""
        hooks = self.folder / f"data/gitea-repositories/{name.lower()}.git/hooks"
        (hooks / "update").unlink()
        (hooks / "pre-receive").chmod(0o644)
        yield
        (hooks / "pre-receive").chmod(0o755)
        while self.api("GET", f"/repos/{name}")["empty"]:
            time.sleep(0.05)

    def issues(self, name):
        return self.api("GET", f"/repos/{name}/issues?state=all&limit=50")

    def blockers(self, name, number):
        return self.api("GET", f"/repos/{name}/issues/{number}/dependencies")

    def add_writer(self, name, user):
        self.api("PUT", f"/repos/{name}/collaborators/{user}", permission="write")

    def accept_invitations(self, name):
        """Gitea asks nobody."""

    def add_owner(self, organisation, user):
        (owners,) = self.api("GET", f"/orgs/{organisation}/teams")
        self.api("PUT", f"/teams/{owners['id']}/members/{user}")

    def set_topic(self, name, topic):
        self.api("PUT", f"/repos/{name}/topics/{topic}")

    def close_and_delete_branch(self, name, number, branch):
        """Gitea closes the branch's pull requests in the background, and would close a later one too."""
        self.api("DELETE", f"/repos/{name}/branches/{branch}")
        deadline = time.monotonic() + 60
        while self.api("GET", f"/repos/{name}/pulls/{number}")["state"] == "open":
            assert time.monotonic() < deadline, "the pull request stayed open"
            time.sleep(0.05)

    def protect(self, name, branch):
        self.api("POST", f"/repos/{name}/branch_protections", rule_name=branch)

    def required_checks(self, name):
        rule = self.api("GET", f"/repos/{name}/branch_protections/main")
        return rule["status_check_contexts"] if rule["enable_status_check"] else []

    def turn_actions_off(self, name):
        self.api("PATCH", f"/repos/{name}", has_actions=False)

    def approve(self, name, number):
        self.api("POST", f"/repos/{name}/pulls/{number}/reviews", event="APPROVED")

    def merge(self, name, number, style, token, **fields):
        """The forge's answer, once it has checked the pull request."""
        path = f"/repos/{name}/pulls/{number}/merge"
        while "try again" in (answer := self.call("POST", path, token, Do=style, **fields)).text.lower():
            time.sleep(0.1)
        return answer

    def merge_as_owner(self, name, number):
        """With no approval, as the only person on a project does."""
        return self.merge(name, number, "merge", None, force_merge=True)

    @contextmanager
    def runner(self, owner):
        """Yields `run(name, number, failures)`, which finishes the jobs of a pull request."""
        runner = Runner(self, owner)
        try:
            yield runner.run
        finally:
            self.api("DELETE", f"/orgs/{owner}/actions/runners/{runner.id}")


class Runner:
    """Takes jobs by the runners' protocol, so that Gitea itself names the checks. It runs no step."""

    def __init__(self, gitea, owner):
        self.gitea = gitea
        self.headers = {}
        token = gitea.api("POST", f"/orgs/{owner}/actions/runners/registration-token")["token"]
        runner = self.call("Register", name="tests", token=token, labels=["docker"], version="1")["runner"]
        self.id = runner["id"]
        self.headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def call(self, procedure, **fields):
        address = f"{self.gitea.url}/api/actions/runner.v1.RunnerService/{procedure}"
        response = self.gitea.http.post(address, headers=self.headers, json=fields)
        assert response.is_success, response.text
        return response.json()

    def run(self, name, number, failures=None):
        """`failures` has the log of each job that is to fail."""
        branch = self.gitea.api("GET", f"/repos/{name}/pulls/{number}")["head"]["ref"]
        commit = self.gitea.api("GET", f"/repos/{name}/branches/{branch}")["commit"]["id"]
        deadline = time.monotonic() + 60
        while self.gitea.api("GET", f"/repos/{name}/commits/{commit}/status")["state"] in ("", "pending"):
            assert time.monotonic() < deadline, "no job started"
            while task := self.call("FetchTask").get("task"):
                self.finish(task, (failures or {}).get(task["context"]["job"]))
            time.sleep(0.1)

    def finish(self, task, failure):
        rows = [{"content": line, "time": "2027-01-01T00:00:00Z"} for line in (failure or "ok").splitlines()]
        self.call("UpdateLog", taskId=task["id"], rows=rows, noMore=True)
        self.call(
            "UpdateTask",
            state={"id": task["id"], "result": "RESULT_FAILURE" if failure else "RESULT_SUCCESS"},
        )


@contextmanager
def running_gitea(folder):
    programs = conda("gitea", "gitea=1.25.5")
    port = free_port()
    (folder / "app.ini").write_text(CONFIG.format(folder=folder, port=port))
    command = [programs / "gitea", "--config", folder / "app.ini"]
    # Every push starts Gitea three times as a git hook; less garbage collection makes that quicker.
    env = {"GOGC": "400", "HOME": str(folder), "PATH": f"{programs}{os.pathsep}{os.defpath}"}

    def admin(arguments):
        done = subprocess.run([*command, *arguments.split()], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    gitea = Gitea(f"http://127.0.0.1:{port}", folder)
    password = secrets.token_hex(12)
    admin("migrate")
    admin(
        "admin user create --admin --username owner --email owner@example.com "
        f"--password {password} --must-change-password=false"
    )
    with open(folder / "web.log", "w") as log:
        server = subprocess.Popen([*command, "web"], env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while True:
            try:
                gitea.http.get("/version")
                break
            except httpx.TransportError:
                assert server.poll() is None and time.monotonic() < deadline, (folder / "web.log").read_text()
                time.sleep(0.1)
        # Not from the command line, whose log lines may come before or after the token that it prints.
        gitea.token = gitea.new_token("owner", password)
        yield gitea
    finally:
        server.kill()
        server.wait()


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers.get("Authorization")))

        def forward():
            url = self.server.target + self.path
            headers = {name: value for name, value in self.headers.items() if name != "Accept-Encoding"}
            answer = self.server.client.request(self.command, url, headers=headers, content=content)
            own = ("content-length", "transfer-encoding", "content-encoding", "connection", "date", "server")
            kept = {name: value for name, value in answer.headers.items() if name not in own}
            return answer.status_code, kept, answer.content

        status, headers, body = self.server.fault(self.command, self.path, forward) or forward()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def running_proxy(target):
    """Set `fault(method, path, forward)` to answer with `(status, headers, body)`; None passes it on."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy, httpx.Client(timeout=120) as client:
        proxy.target, proxy.client, proxy.requests, proxy.fault = target, client, [], lambda *_: None
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
