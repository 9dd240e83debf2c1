"""The guard that stays beside OpenCode, so that a tool call starts no Python.

This process only passes requests on to its workers, so nothing that a request does can make it wait. It
forks another worker whenever all are busy, and ends when OpenCode closes its standard input.

The plugin writes lines of the form `VERB NUMBER JSON`, and reads answers of the form `NUMBER JSON`:

    ask     answer this request
    news    pass this on to the work on the request with this number
    stop    end the work on the request with this number
    rules   these are the agents' rules from now on; there is no answer
    ping    answer at once, to show that the guard is alive

Before its answer, a request that runs a plan or a script gives orders, in lines of the same form.
"""

from __future__ import annotations

import contextlib
import os
import select
import sys
from typing import BinaryIO

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.opencode.worker import ORDER, Worker, failure
from ocrew_guard.tracking import tracker

IDLE_WORKERS_KEPT = 4
BYTES_AT_A_TIME = 1 << 20


class Resident:
    def __init__(self, root: str, requests: int, answers: BinaryIO) -> None:
        self.root = root
        self.requests = requests
        self.answers = answers
        self.unfinished_line = bytearray()
        self.rules = b""
        # The one that worked last is at the end, and is used first, because its caches are the warmest.
        self.idle: list[Worker] = []
        self.busy: dict[Worker, bytes] = {}

    def serve(self) -> None:
        while True:
            sources: list[int | Worker] = [*self.idle, *self.busy, self.requests]
            ready, _, _ = select.select(sources, [], [])
            for source in ready:
                if isinstance(source, Worker):
                    self._hear_from(source)
                elif not self._read_requests():
                    return
            _reap_children()

    def close(self) -> None:
        for worker in (*self.idle, *self.busy):
            worker.dismiss()

    def _read_requests(self) -> bool:
        """False once OpenCode is gone."""
        received = os.read(self.requests, BYTES_AT_A_TIME)
        *endings, rest = received.split(b"\n")
        for ending in endings:
            line = bytes(self.unfinished_line) + ending
            self.unfinished_line.clear()
            self._obey(*line.split(b" ", 2))
        self.unfinished_line += rest
        return bool(received)

    def _obey(self, verb: bytes, number: bytes, content: bytes) -> None:
        if verb == b"ask":
            worker = self.idle.pop() if self.idle else self._new_worker()
            self.busy[worker] = number
            worker.use_rules(self.rules)
            worker.send(content)
        elif verb == b"news":
            for worker in self._working_on(number):
                worker.send(content)
        elif verb == b"stop":
            for worker in self._working_on(number):
                worker.interrupt()
        elif verb == b"rules":
            self.rules = content
        else:
            self._answer(number, b"{}\n")

    def _working_on(self, number: bytes) -> list[Worker]:
        return [worker for worker in self.busy if self.busy[worker] == number]

    def _new_worker(self) -> Worker:
        not_its_own = [self.requests, self.answers.fileno()]
        for other in (*self.idle, *self.busy):
            not_its_own += other.descriptors()
        return Worker(self.root, not_its_own)

    def _hear_from(self, worker: Worker) -> None:
        lines = worker.receive()
        if worker in self.idle:  # it was killed
            self.idle.remove(worker)
            worker.dismiss()
            return
        if lines is None:
            worker.is_spent = True
            lines = [failure("It was stopped before it answered.")]
        for line in lines:
            self._answer(self.busy[worker], line)
            if line.startswith(ORDER):
                worker.is_spent = True  # it would mistake late news for its next request
            else:
                self._release(worker)

    def _release(self, worker: Worker) -> None:
        del self.busy[worker]
        if not worker.is_spent and len(self.idle) < IDLE_WORKERS_KEPT:
            self.idle.append(worker)
        else:
            worker.dismiss()

    def _answer(self, number: bytes, answer: bytes) -> None:
        self.answers.write(number + b" " + answer)
        self.answers.flush()


def _reap_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main(crew_dir: str) -> int:
    root = os.path.dirname(crew_dir)
    # A signal to OpenCode's process group must leave the workers time to end what they started.
    with contextlib.suppress(PermissionError):
        os.setpgid(0, 0)
    # Whatever a request prints or starts must not reach the plugin's two pipes.
    requests, answers = os.dup(sys.stdin.fileno()), os.dup(sys.stdout.fileno())
    with open(os.devnull, "r+b") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
        os.dup2(nothing.fileno(), sys.stdout.fileno())
    with contextlib.suppress(BrokenPipeError, ConnectionResetError), open(answers, "wb") as stream:
        resident = Resident(root, requests, stream)
        with contextlib.closing(resident):
            resident.serve()
    # Record what background processes wrote last. Whatever changes from now on is the person's.
    with contextlib.suppress(GuardError, OSError):
        tracker.rest(Project(root))
    return 0
