"""The process that runs a script. It belongs to the installed ocrew, since it needs more than Python."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
from typing import Any, Callable

from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import Mismatch, decode, encode
from ocrew_guard.core.wording import one_line
from ocrew_guard.policy.paths import covers
from ocrew_guard.scheduling.messages import PROTOCOL, FromRunner, Installed, Start, ToRunner

SECONDS_TO_ANSWER = 60
VARIABLES_PASSED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR")


def program(project: Project) -> str | None:
    """An ocrew inside the project does not count: agents can change it, and it runs outside the sandbox."""
    tops = project.worktrees().values()
    for folder in filter(os.path.isabs, os.get_exec_path()):
        found = shutil.which("ocrew", path=folder)
        if found and not any(covers(top, os.path.realpath(found)) for top in tops):
            return os.path.realpath(found)
    return None


def installed(project: Project) -> Installed | None:
    """None if there is no ocrew that can run this guard's scripts."""
    path = program(project)
    if path is None:
        return None
    stamp = (path, os.stat(path).st_mtime_ns)
    cache = project.cache("script-runner")
    try:
        printed = load_cache(cache, stamp)
        if printed is None:
            command = [path, "script", "describe"]
            printed = subprocess.run(
                command, cwd="/", env=_environment(), capture_output=True, timeout=SECONDS_TO_ANSWER
            ).stdout
        found = decode(Installed, json.loads(printed))
    except (OSError, subprocess.TimeoutExpired, ValueError, Mismatch):
        return None
    save_cache(cache, stamp, printed)
    return found if found.protocol == PROTOCOL else None


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in VARIABLES_PASSED if name in os.environ}


class RunnerDied(GuardError):
    pass


class Runner:
    """`hear` is called from another thread with each message, and at last with None."""

    def __init__(self, path: str, hear: Callable[[FromRunner | None], None]) -> None:
        self.last_words = tempfile.TemporaryFile()  # noqa: SIM115 (`stop` closes it)
        self.process = subprocess.Popen(
            [path, "script", "serve"],
            cwd="/",
            env=_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.last_words,
            start_new_session=True,
        )
        self.verdicts: queue.SimpleQueue[FromRunner | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=[hear], daemon=True).start()

    def send(self, message: Start | ToRunner) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # `_read` reports its death
            self.process.stdin.write(json.dumps(encode(message)).encode() + b"\n")
            self.process.stdin.flush()

    def check(self, schema: Any, value: Any) -> Any:
        """The value as it counts. Raises a Refusal if it does not fit the schema."""
        self.send(ToRunner("check", value=value, schema=schema))
        try:
            verdict = self.verdicts.get(timeout=SECONDS_TO_ANSWER)
        except queue.Empty:
            verdict = None
        if verdict is None:
            raise self.death()
        if verdict.text:
            raise Refusal(f"The value does not fit the schema: {verdict.text} Correct it and call again.")
        return verdict.value

    def death(self) -> RunnerDied:
        self.last_words.seek(0)
        last_line = self.last_words.read().decode(errors="replace").strip().rpartition("\n")[2]
        return RunnerDied(
            "The script's runner stopped, and so did its subagents. What had finished is kept: call crew_run "
            f"again with the same script to go on. {one_line(last_line)}".rstrip()
        )

    def stop(self) -> None:
        """Its process group holds the interpreter too."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.last_words.close()

    def _read(self, hear: Callable[[FromRunner | None], None]) -> None:
        assert self.process.stdout
        with self.process.stdout as lines, contextlib.suppress(ValueError, Mismatch):
            for line in lines:
                message = decode(FromRunner, json.loads(line))
                if message.kind == "checked":
                    self.verdicts.put(message)
                else:
                    hear(message)
        self.verdicts.put(None)
        hear(None)
