"""A fork of the resident guard that answers one request at a time, and keeps its caches between them."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from typing import Any, BinaryIO, Callable, NoReturn

from ocrew_guard.core import tree_events
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import decode, encode
from ocrew_guard.opencode import events, meanwhile
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.sandbox import launch
from ocrew_guard.scheduling.link import News, Order

# How long a worker may go on recording a turn's end after OpenCode has gone, or cleaning up once interrupted.
SECONDS_TO_FINISH = 10
BYTES_AT_A_TIME = 1 << 16
# How a line begins that is an order to the plugin, and not yet the answer.
ORDER = b'{"order"'
# How a line to a worker begins that holds the agents' rules, and is no request.
RULES = b"rules "


def failure(cause: str) -> bytes:
    """The answer that makes the plugin refuse the call, because the guard could not decide."""
    return json.dumps({"failure": cause}).encode() + b"\n"


class Worker:
    """The resident guard's hold on one worker process."""

    def __init__(self, root: str, not_its_own: Iterable[int]) -> None:
        """The new process closes the descriptors in `not_its_own`."""
        self.rules = b""  # what it was last told
        self.is_spent = False  # it gets no further request
        self.unfinished_line = bytearray()
        self.channel, far_channel = socket.socketpair()
        # Nothing is ever written to this pipe. Its closing tells even a busy worker that the guard is gone.
        far_lifeline, self.lifeline = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            for descriptor in (*not_its_own, *self.descriptors()):
                os.close(descriptor)
            Work(root).run(far_channel, far_lifeline)
        far_channel.close()
        os.close(far_lifeline)

    def fileno(self) -> int:
        return self.channel.fileno()

    def descriptors(self) -> list[int]:
        return [self.channel.fileno(), self.lifeline]

    def use_rules(self, rules: bytes) -> None:
        if rules != self.rules:
            self.send(RULES + rules)
        self.rules = rules

    def send(self, request: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports its death
            self.channel.sendall(request + b"\n")

    def receive(self) -> list[bytes] | None:
        """The lines that it has finished since the last call, or None if it died."""
        try:
            received = self.channel.recv(BYTES_AT_A_TIME)
        except ConnectionError:
            return None
        if not received:
            return None
        self.unfinished_line += received
        if b"\n" not in received:
            return []
        *lines, self.unfinished_line = self.unfinished_line.split(b"\n")
        return [bytes(line) + b"\n" for line in lines]

    def interrupt(self) -> None:
        self.is_spent = True
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGTERM)

    def dismiss(self) -> None:
        self.channel.close()
        os.close(self.lifeline)


class PluginLink:
    """How a plan or script gives orders to the plugin. A worker that has done so takes no other request."""

    def __init__(self, channel: socket.socket, lines: BinaryIO) -> None:
        self.channel = channel
        self.lines = lines
        self.is_taken = False

    def listen(self, hear: Callable[[News], None]) -> None:
        self.hear = hear

    def send(self, order: Order) -> None:
        if not self.is_taken:
            self.is_taken = True
            threading.Thread(target=self._pass_news_on, daemon=True).start()
        self.channel.sendall(json.dumps(encode(order)).encode() + b"\n")

    def _pass_news_on(self) -> None:
        with contextlib.suppress(ConnectionError):
            for line in self.lines:
                self.hear(decode(News, json.loads(line)))


class Work:
    """What runs inside a worker process."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.rulebook: Rulebook | None = None
        self.runs_a_tool = False

    def run(self, channel: socket.socket, lifeline: int) -> NoReturn:
        try:
            signal.signal(signal.SIGTERM, _unwind)
            threading.Thread(target=self._end_with_the_guard, args=[lifeline], daemon=True).start()
            link = PluginLink(channel, channel.makefile("rb"))
            for line in link.lines:
                if line.startswith(RULES):
                    given = json.loads(line.removeprefix(RULES))
                    self.rulebook = Rulebook.from_opencode(given["major"], given["agents"])
                    continue
                channel.sendall(self._answer(line, link))
                if link.is_taken:
                    break
                meanwhile.watch(self.root, until_readable=channel)
        finally:
            os._exit(0)  # the callers above belong to the resident guard, and must not go on here

    def _answer(self, line: bytes, link: PluginLink) -> bytes:
        try:
            request = json.loads(line)
            self.runs_a_tool = request["event"] == "tool"
            project = Project(self.root)
            tree_events.enable(project.top)
            answer = events.handle(project, {**request, "rulebook": self.rulebook, "link": link})
            if request["event"] == "prompt":
                self._start_sandbox_ahead(project, request)
            return json.dumps(answer).encode() + b"\n"
        except (GuardError, OSError) as error:
            return failure(str(error))
        except Exception:
            return failure(traceback.format_exc())

    def _start_sandbox_ahead(self, project: Project, prompt: dict[str, Any]) -> None:
        """The sandbox is slow to start, so let it start while the model thinks."""
        role = prompt.get("role", "")
        if self.rulebook and role in self.rulebook.agents and not self.rulebook.of(role).withholding("bash"):
            arguments = [project, role, prompt["pid"]]
            threading.Thread(target=launch.start_ahead, args=arguments, daemon=True).start()

    def _end_with_the_guard(self, lifeline: int) -> None:
        """Stop a tool at once, since it may run for minutes. Give any other request time to finish."""
        os.read(lifeline, 1)
        if not self.runs_a_tool:
            time.sleep(SECONDS_TO_FINISH)
        os.kill(os.getpid(), signal.SIGTERM)


def _unwind(number: int, frame: object) -> NoReturn:
    """Leave through every `finally`, so that a running test command or git ends too."""
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    signal.alarm(SECONDS_TO_FINISH)
    sys.exit(128 + number)
