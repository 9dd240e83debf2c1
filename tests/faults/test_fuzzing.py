"""Seeded damage to good input: each reader gives a result or its own clear error, and never a traceback."""

import contextlib
import errno
import os
import random
import socket

import pytest

from ocrew_guard.core import jsonedit, jsonfile, settings
from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.workflow_events import Assignment, Plan
from ocrew_guard.policy.secrets import texts
from ocrew_guard.rules import shell
from ocrew_guard.rules.syntax import UnreadableCommand
from ocrew_guard.sandbox import proxy, relay
from ocrew_guard.sandbox.confinement import Network
from ocrew_guard.tracking import commands
from ocrew_guard.workflow import planfile

# For a longer search: FUZZ_ROUNDS=20000
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 400))
PIECES = [
    *"\"'`\\$(){}[]<>|&;#*?~=:,/@%!- \t\r\n\0\ufeff\u2028\u00a0éİ²😀\udcff",
    *("\r\n", "\\u0000", "\\ud800", "/*", "*/", "//", "$(", "${", "$((", "$'", "\\x", "\\U99999999"),
    *("<<", "<<<", "9" * 5000, "-1", "1e999", "NaN", "null", "[]", "{}"),
]
COMMANDS = (
    'cd src && A=1 timeout -s KILL 5 env -u B -S "x y" sh -c \'rm -r "$A"/{a,b}*\'',
    "ls 2>&1 | xargs -I{} cp {} ~/x",
    "cat <<-EOF > f\n\t$(git -C . log) `id` ${x:-y}\nEOF",
    "for f in *; do case $f in a|b) sed -i s/a/b/ $f;; esac; done",
    "f() { eval $'a\\x41\\n'; }; diff <(a) >(b) $((1+2))",
    "[[ a < b ]] && find . -exec rm {} \\; & x=(a b)",
    'python3 -c \'open("a", "w")\'; uv run --with x pytest',
    "git diff -- a | git apply -R; nohup sudo -u a npx b",
)
SECRET_FILES = (
    "export API_KEY='q7Lm2Vx9Rb4Tq7Lm2Vx9' # mine\nURL=postgres://me:Zk3vQ9w1Lr8s@db/x\nq7Lm2Vx9Rb4Tq7Lm2Vx9Rb4T\n",
    '{"token": "ghp_'
    + "q7Lm2Vx9Rb4T" * 3
    + '"} <password>Zk3vQ9w1Lr8s</password> key="secret" value="Zk3vQ9w1"',
    "-----BEGIN PRIVATE KEY-----\n" + "q7Lm2Vx9Rb4T" * 5 + "\n-----END PRIVATE KEY-----\n",
)
PERSONAL = """{ // mine
  "needs": {"qa": {"ports": [80, 443,], "env": ["A"]}, /* later */ },
  "sandbox": {"mode": "auto", "public_hosts": ["a.example"], "writable": [
    "~/a" // for now
  ]},
  "budgets": {"lean": {"minutes": 1.5}}, "direct_models": {"fast": "a/b"}, "test_timeout": 5
}"""


def damaged(*samples):
    rng = random.Random(1)
    for _ in range(ROUNDS):
        text = rng.choice(samples)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text) + 1)
            end = start + rng.choice((0, 0, 1, 1, 2, 6, 30, 200))
            elsewhere = rng.randrange(len(text) + 1)
            put_in = rng.choice(
                ("", rng.choice(PIECES), rng.choice(PIECES), text[elsewhere : elsewhere + 12])
            )
            text = text[:start] + put_in + text[end:]
        yield text


def test_commands(pristine):
    project, read = Project(str(pristine)), 0
    for source in damaged(*COMMANDS):
        with contextlib.suppress(UnreadableCommand):
            shell.split(source, 1)
            shell.split(source, 2)
            assert all(
                not os.path.isabs(path) for path in commands.of_command(project, source, project.root).written
            )
            read += 1
    assert read > ROUNDS / 4


@pytest.mark.parametrize("form", texts.Form)
def test_files_with_secrets(form):
    for text in damaged(*SECRET_FILES):
        found = texts.find(text, form)
        assert all(text[secret.start : secret.end] == secret.value for secret in found), text
        blanked = texts.blanked(text, found)
        for secret in found:
            assert len(secret.value) < 12 or blanked.count(secret.value) < text.count(secret.value), text


def test_settings(pristine):
    shared = (pristine / settings.SHARED).read_text()
    pairs = [*((text, "") for text in damaged(shared)), *((shared, text) for text in damaged(PERSONAL))]
    for pair in pairs:
        try:
            loaded = settings.parse(*pair)
        except GuardError as error:
            assert str(error).startswith(settings.PERSONAL if pair[1] else settings.SHARED)
        else:
            assert "\\x00" not in repr(loaded), "no path, variable or command can hold a NUL"


@pytest.mark.parametrize("escape", ["\\u0000", "\\ud800"])
def test_a_character_that_no_path_can_hold_is_refused_with_its_line(escape):
    with pytest.raises(GuardError, match=r"^f:2: "):
        jsonfile.parse("f", '{"fine": "\\ud83d\\ude00",\n"a": "' + escape + '"}')


def test_the_json_editor_changes_one_value_of_any_file_that_is_valid():
    edited = 0
    for text in damaged(PERSONAL):
        try:
            value = jsonfile.parse("f", text).value
        except GuardError:
            continue
        if not value or "NaN" in text:
            continue
        expected = value | {"new": {"list": ["é"]}, next(iter(value)): 1}
        text = jsonedit.assign(jsonedit.append(text, ["new", "list"], "é"), [next(iter(value))], 1)
        assert jsonfile.parse("f", text).value == expected, text
        edited += 1
    assert edited > ROUNDS / 20


def test_plans():
    tasks = [
        Assignment("T1", "backend", "One", paths=("a b", "c")),
        Assignment("T2", "qa", "Two", needs=("T1",)),
    ]
    plan = Plan("p1", "A goal", "serial", "Why", epic=3, issue=4)
    for text in damaged(planfile.render("", plan, tasks, {"target": "A design"})):
        try:
            parsed = planfile.parse(text, "plan.md")
        except Refusal as refusal:
            assert str(refusal).startswith("plan.md")
            continue
        if parsed[0].strategy:
            again = planfile.parse(planfile.render(text, *parsed, {}), "plan.md")
            assert [task.id for task in again[1]] == [task.id for task in parsed[1]], text


@pytest.mark.parametrize("has_upstream", [False, True])
def test_the_proxy_answers_or_passes_on_one_request_for_the_host_that_it_judged(monkeypatch, has_upstream):
    """Every connection that it makes is one end of a socket pair, so nothing leaves this process."""
    passed_on = []

    def connect(*_):
        near, far = socket.socketpair()
        far.shutdown(socket.SHUT_WR)
        passed_on.append(far)
        return near

    monkeypatch.setattr(proxy, "resolve", lambda host: [host.encode("idna") and "127.0.0.9"])
    monkeypatch.setattr(proxy, "is_this_machine", lambda address: False)
    monkeypatch.setattr(
        proxy, "getproxies", lambda: {"http": "up:1", "https": "up:1"} if has_upstream else {}
    )
    monkeypatch.setattr(proxy, "proxy_bypass", lambda host: False)
    monkeypatch.setattr(proxy.socket, "create_connection", connect)
    monkeypatch.setattr(proxy.relay, "join", lambda one, other: None)
    heads = (
        "GET http://me:pw@open.test:81/a?b HTTP/1.1\r\nHost: open.test",
        "CONNECT open.test:443 HTTP/1.1\r\nA: b",
    )
    for head in damaged(*heads, "CONNECT [::1]:81 HTTP/1.1"):
        client, served = socket.socketpair()
        with client, served:
            client.sendall(os.fsencode(head) + b"\r\n\r\n")
            proxy.handle(served, Network((), (), ("open.test",)), connect, lambda target, reason: reason)
            if not passed_on:
                assert client.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 403", b"HTTP/1.1 502"), head
                continue
            with passed_on.pop() as server:
                sent = server.recv(1 << 16).partition(b"\r\n\r\n")[0]
        assert not set(sent.replace(b"\r\n", b"")) & set(b"\r\n\0"), head
        if has_upstream and sent.startswith(b"GET http"):
            assert b"\\" not in sent.split(b"/")[2], head


def test_a_listener_outlasts_a_shortage_of_descriptors():
    class ShortOnce(socket.socket):
        def accept(self):
            self.accept = super().accept
            raise OSError(errno.EMFILE, "Too many open files")

    listener = ShortOnce()
    listener.bind(("127.0.0.1", 0))
    relay.serve(listener, lambda client: client.sendall(b"served"))
    with socket.create_connection(listener.getsockname()) as client:
        assert client.recv(6) == b"served"
    relay.stop(listener)
