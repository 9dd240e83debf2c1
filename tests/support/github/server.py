"""The server: logins, the contract's checks around each call, and git over HTTP."""

import base64
import gzip
import json
import os
import re
import secrets
import subprocess
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.github import actions, issues, pulls, repositories  # noqa: F401
from tests.support.github.contract import CLOUD, ENTERPRISE, contract
from tests.support.github.state import HANDLERS, Account, Call, Login, Refused, Repository, found

PRE_RECEIVE = """#!/bin/sh
while read old new ref; do
  if [ "$ref" = "$PROTECTED_REF" ]; then
    echo "GH013: Repository rule violations found for $ref, a protected branch." >&2; exit 1
  fi
  if [ -z "$MAY_PUSH_WORKFLOWS" ] && git rev-list "$new" --not --all -- .github/workflows | grep -q .; then
    echo "refusing to allow a Personal Access Token to create or update a workflow" >&2; exit 1
  fi
done
"""


class Hub:
    """`breaches` lists each call that broke the contract. Such a call is answered with 500."""

    def __init__(self, url, folder, is_enterprise):
        self.url = url
        self.folder = folder
        self.is_enterprise = is_enterprise
        self.contract = contract(ENTERPRISE if is_enterprise else CLOUD)
        self.accounts, self.logins, self.repos, self.files = {}, {}, {}, {}
        self.breaches = []
        self.lock = threading.Lock()
        (folder / "hooks").mkdir()
        (folder / "hooks/pre-receive").write_text(PRE_RECEIVE)
        (folder / "hooks/pre-receive").chmod(0o755)

    def add_account(self, login, **fields):
        self.accounts[login] = Account(login, **fields)
        return self.accounts[login]

    def add_token(self, login, scopes):
        token = ("github_pat_" if scopes is None else "ghp_") + secrets.token_hex(10)
        self.logins[token] = Login(self.accounts[login], scopes)
        return token

    def add_repository(self, owner, name, private):
        full_name = f"{owner.login}/{name}"
        if full_name.lower() in self.repos:
            raise Refused(
                422, "Repository creation failed.", [{"code": "custom", "message": "name already exists"}]
            )
        folder = self.folder / f"{full_name}.git"
        subprocess.run(["git", "init", "-q", "--bare", "--template=", "-b", "main", folder], check=True)
        self.repos[full_name.lower()] = Repository(owner, name, private, folder, f"{self.url}/{full_name}")
        return self.repos[full_name.lower()]

    def login_of(self, headers):
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if token not in self.logins:
            raise Refused(401, "Bad credentials")
        return self.logins[token]

    def visible(self, login, name):
        repo = found(self.repos.get(name.lower()))
        return found(None if repo.access_of(login.account.login) == "none" else repo)

    def answer(self, method, address, headers, content):
        path, query = unquote(urlsplit(address).path), urlsplit(address).query
        try:
            if path in self.files:
                assert "Authorization" not in headers, "the token was sent to the store of files"
                return 200, {}, self.files[path]
            if git := re.fullmatch(r"/([^/]+/[^/]+)\.git/.+", path):
                login = self.login_of(headers)
                return self.serve_git(login, self.visible(login, git[1]), method, address, headers, content)
            assert path.startswith("/api/v3/"), "this is no path of the API"
            with self.lock:
                return self.serve_api(method, path.removeprefix("/api/v3"), query, headers, content)
        except Refused as refusal:
            return refusal.status, {}, json.dumps(refusal.fields).encode()
        except Exception:
            self.breaches.append(f"{method} {address}\n{traceback.format_exc(-2)}")
            return 500, {}, json.dumps({"message": self.breaches[-1]}).encode()

    def serve_api(self, method, path, query, headers, content):
        operation = self.contract.operation(method, path)
        parameters = dict(parse_qsl(query, keep_blank_values=True))
        body = json.loads(content) if content else None
        self.contract.check_request(operation, parameters, body)
        reply_headers = {"Content-Type": "application/json"}
        if self.is_enterprise:
            reply_headers["X-GitHub-Enterprise-Version"] = "3.19.0"
        try:
            login, names = self.login_of(headers), operation.arguments
            if login.scopes is not None:
                reply_headers["X-OAuth-Scopes"] = ", ".join(login.scopes)
            repo = self.visible(login, f"{names['owner']}/{names['repo']}") if "repo" in names else None
            call = Call(
                self, login, repo, names, parameters, body or {}, headers.get("Accept"), reply_headers
            )
            status, fields = HANDLERS[operation.id](call)
        except Refused as refusal:
            status, fields = refusal.status, refusal.fields
        if isinstance(fields, bytes):
            return status, reply_headers | {"Content-Type": "text/plain; charset=utf-8"}, fields
        reply = self.contract.reply(operation, status, fields)
        return status, reply_headers, b"" if reply is None else json.dumps(reply).encode()

    def serve_git(self, login, repo, method, address, headers, content):
        is_push = "git-receive-pack" in address
        if is_push and repo.access_of(login.account.login) == "read":
            raise Refused(403, "Write access to repository not granted.")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
            "REMOTE_USER": login.account.login,
            "REQUEST_METHOD": method,
            "PATH_INFO": urlsplit(address).path,
            "QUERY_STRING": urlsplit(address).query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
        }
        if repo.rulesets_on(repo.default_branch):
            env["PROTECTED_REF"] = f"refs/heads/{repo.default_branch}"
        if login.scopes is None or "workflow" in login.scopes:
            env["MAY_PUSH_WORKFLOWS"] = "1"
        if headers.get("Content-Encoding") == "gzip":
            content = gzip.decompress(content)
        settings = ["-c", f"core.hooksPath={self.folder}/hooks", "-c", "receive.autogc=false"]
        done = subprocess.run(["git", *settings, "http-backend"], input=content, env=env, capture_output=True)
        if is_push and method == "POST":
            with self.lock:
                repo.after_push()
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        reply_headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(reply_headers.pop("Status", "200")[:3]), reply_headers, body


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.hub.answer(self.command, self.path, self.headers, content)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def running_hub(folder, is_enterprise=False):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.hub = Hub(f"http://127.0.0.1:{server.server_port}", folder, is_enterprise)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.hub
        finally:
            server.shutdown()
    assert server.hub.breaches == []
