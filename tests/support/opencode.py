"""Real OpenCode 1 and 2, each in its own HOME, talking to the scripted model."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import pytest

from tests.support import tools
from tests.support.model import Model

TIMEOUT = 240
PASSWORD = "only-for-tests"
SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")


def provider_config(model):
    """What the opencode.json of a project without a crew needs to reach the scripted model."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "unused"},
        "models": {"scripted": {}},
    }
    return {"model": "test/scripted", "enabled_providers": ["test"], "provider": {"test": provider}}


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return value


def kill_group(process):
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class OpenCode:
    """`run` starts a process for one prompt. `session` uses a server, which starts at first use."""

    def __init__(self, major, home, model, env=None):
        self.major, self.home, self.model = major, Path(home), model
        self.program = tools.opencode(major)
        self.log = self.home / "server.log"
        self._server = self._client = None
        self._opened = set()
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        first = [self.program.parent, Path(sys.executable).parent]
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, [*first, tools.ENVIRONMENT["PATH"], tools.ripgrep().parent])),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "OMNIROUTE_API_KEY": "router-key-for-tests",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in SWITCHED_OFF},
            "HTTP_PROXY": model.url,
            "HTTPS_PROXY": model.url,
            "NO_PROXY": "127.0.0.1,localhost",
            # OpenCode 1 tries to install its plugin package, and would retry for over a minute.
            "npm_config_offline": "true",
            "npm_config_fetch_retries": "0",
            # Bun's last compiler tier and its collector's threads never pay off in a short run.
            "BUN_JSC_useFTLJIT": "0",
            "BUN_JSC_numberOfGCMarkers": "1",
            **(env or {}),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def spawn(self, project, *arguments, env=None, **streams):
        variables = self.env | {"PWD": str(project)} | (env or {})
        return subprocess.Popen(
            [self.program, *arguments],
            cwd=project,
            env={name: value for name, value in variables.items() if value is not None},
            stdin=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
            **streams,
        )

    def cli(self, project, *arguments, env=None):
        process = self.spawn(project, *arguments, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        try:
            stdout, stderr = process.communicate(timeout=TIMEOUT)
        finally:
            kill_group(process)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, project, prompt="Go.", *flags, agent=None, env=None):
        flags += ("--standalone",) if self.major == 2 else ()
        flags += ("--agent", agent) if agent else ()
        return self.cli(project, "run", "--title", "Test", *flags, prompt, env=env)

    def _start(self):
        secret = {"OPENCODE_SERVER_PASSWORD": PASSWORD, "OPENCODE_PASSWORD": PASSWORD}
        arguments = ("serve", "--hostname", "127.0.0.1", "--port", "0", "--print-logs")
        with self.log.open("w") as log:
            self._server = self.spawn(self.home, *arguments, env=secret, stdout=log, stderr=log)

        def address():
            assert self._server.poll() is None, self.log.read_text()
            return re.search(r"listening on (http://[\d.:]+)\s", self.log.read_text())

        url = wait_until(address, "OpenCode's server")[1]
        self._client = httpx.Client(
            base_url=url, auth=("opencode", PASSWORD), timeout=TIMEOUT, trust_env=False
        )

    def api(self, project, method, path, body=None, **query):
        if self._server is None:
            self._start()
        self._opened.add(project)
        query["directory" if self.major == 1 else "location[directory]"] = str(project)
        response = self._client.request(method, path, json=body, params=query)
        if response.is_error:
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text}")
        value = response.json() if response.content else None
        return value["data"] if self.major == 2 and isinstance(value, dict) and "data" in value else value

    def session(self, project, agent=None):
        body = {"title": "Test"}
        if self.major == 1:
            return Session(self, project, self.api(project, "POST", "/session", body)["id"], agent)
        body |= {"location": {"directory": str(project)}} | ({"agent": agent} if agent else {})
        return Session(self, project, self.api(project, "POST", "/api/session", body)["id"], agent)

    def prompt(self, project, text="Go.", agent=None):
        return self.session(project, agent).prompt(text)

    def forget(self, project):
        """Unload a project, so that its files and plugins are read again at the next use."""
        if self.major == 1:
            # This unloads all projects. The call for only one answers before it is done.
            self.api(project, "POST", "/global/dispose")
        else:
            self.api(project, "DELETE", "/api/debug/location")
        self._opened.discard(project)

    def reset(self):
        self.model.reset()
        for project in list(self._opened):
            with contextlib.suppress(RuntimeError):  # a project with a broken config was never loaded
                self.forget(project)
        self._opened.clear()

    def kill(self):
        """End the server as a crash would. The next use starts another, with the same sessions."""
        if self._server is not None:
            kill_group(self._server)
        self._server = None
        self._opened.clear()


@dataclass
class Session:
    """Each step returns the session once it is idle again."""

    opencode: OpenCode
    project: Path
    id: str
    agent: str | None = None
    answer: str = "reject"  # the person's reply to a permission question: reject, once or always
    asked: list = field(default_factory=list)

    def prompt(self, text="Go.", agent=None):
        if agent and self.opencode.major == 2:
            self._post("agent", {"agent": agent})
        self.agent = agent or self.agent
        if self.opencode.major == 1:
            return self._step("message", {"parts": [{"type": "text", "text": text}], **self._named()})
        return self._step("prompt", {"text": text})

    def command(self, name, arguments=""):
        if self.opencode.major == 1:
            return self._step("command", {"command": name, "arguments": arguments, **self._named()})
        return self._step("command", {"name": name, "text": arguments})

    def shell(self, command):
        """Run a command as the person does with `!`."""
        if self.opencode.major == 1:
            agent = self.agent or self._api("GET", "/config").get("default_agent", "build")
            return self._step("shell", {"command": command, "agent": agent})
        return self._step("shell", {"command": command})

    def abort(self):
        self._post("abort" if self.opencode.major == 1 else "interrupt")

    def messages(self):
        if self.opencode.major == 1:
            return self._api("GET", f"/session/{self.id}/message")
        return self._api("GET", f"/api/session/{self.id}/message", order="asc", limit=200)

    def _named(self):
        return {"agent": self.agent} if self.agent else {}

    def _api(self, method, path, body=None, **query):
        return self.opencode.api(self.project, method, path, body, **query)

    def _post(self, action, body=None):
        prefix = "" if self.opencode.major == 1 else "/api"
        return self._api("POST", f"{prefix}/session/{self.id}/{action}", body)

    def _step(self, action, body):
        def work():
            self._post(action, body)
            if self.opencode.major == 2:
                self._api("POST", f"/api/experimental/session/{self.id}/wait")

        self._api("GET", f"{'' if self.opencode.major == 1 else '/api'}/session/{self.id}")
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(work)
            while not wait([running], timeout=0.2).done:
                self._answer_questions()
            running.result()
        return self

    def _answer_questions(self):
        major = self.opencode.major
        if self.opencode._server is None:
            return
        for question in self._api("GET", "/permission" if major == 1 else "/api/permission/request"):
            self.asked.append(question)
            path = f"/permission/{question['id']}/reply"
            # A refusal with a message lets the agent carry on.
            body = {"reply" if major == 1 else "decision": self.answer, "message": "The person said no."}
            with contextlib.suppress(RuntimeError):  # one refusal also settles the session's other questions
                self._api("POST", path if major == 1 else f"/api/session/{question['sessionID']}{path}", body)


@pytest.fixture(scope="session")
def warm_opencodes(tmp_path_factory):
    """A function from the major version to its one shared OpenCode."""
    started = {}
    with contextlib.ExitStack() as stack:

        def get(major):
            if major not in started:
                home = tmp_path_factory.mktemp(f"opencode{major}")
                started[major] = stack.enter_context(OpenCode(major, home, stack.enter_context(Model(major))))
            return started[major]

        yield get


@pytest.fixture(params=[1, 2], ids=["opencode1", "opencode2"])
def opencode(request, warm_opencodes):
    shared = warm_opencodes(request.param)
    yield shared
    shared.reset()
