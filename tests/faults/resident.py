"""A project's real resident guard, driven as by the plugin, with a fuse that kills it at a chosen step."""

import contextlib
import itertools
import json
import os
import subprocess
import sys

import psutil

# A step is anything that lasts or that others see: a write, a lock, a program, a connection.
WITH_A_FUSE = """
import json, os, runpy, sys
fuse = [0, 0]
def burn(event, details):
    if event in ("os.rename", "os.remove", "fcntl.flock", "subprocess.Popen", "socket.connect"):
        fuse[0] -= 1
        if fuse[0] == 0:
            os.kill(fuse[1], 9)
def loads(text, real=json.loads, **options):
    value = real(text, **options)
    if isinstance(value, dict) and "fuse" in value:
        steps, victim = value["fuse"]
        fuse[:] = steps, os.getpid() if victim == "worker" else os.getppid()
    return value
json.loads = loads
sys.addaudithook(burn)
runpy.run_path(sys.argv[1])["run"](["serve"])
"""
NO_FUSE = (0, "")
NUMBERS = itertools.count()


class Failed(Exception):
    """The guard did not let the call go on."""


class Resident:
    def __init__(self, project):
        self.project = project
        self.process = None
        self.unanswered = []
        self.opencode = subprocess.Popen(["cat"], stdin=subprocess.PIPE)  # stands in for its process

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.opencode.communicate()

    def stop(self):
        if self.process:
            self.process.communicate()
        self.process = None

    def restart_opencode(self):
        self.opencode.communicate()
        self.opencode = subprocess.Popen(["cat"], stdin=subprocess.PIPE)

    def send(self, event, actor, fuse=NO_FUSE, **fields):
        if self.process is None:
            command = [
                sys.executable,
                "-I",
                "-S",
                "-c",
                WITH_A_FUSE,
                self.project / ".ocrew/guard/__main__.py",
            ]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen(command, cwd=self.project, bufsize=0, **pipes)
        request = {"event": event, "pid": self.opencode.pid, "fuse": fuse, "unanswered": self.unanswered}
        self.process.stdin.write(f"ask 1 {json.dumps(request | actor | fields)}\n".encode())

    def ask(self, event, actor, fuse=NO_FUSE, **fields):
        self.send(event, actor, fuse, **fields)
        line = self.process.stdout.readline()
        if not line:
            self.stop()
        answer = json.loads(line[2:] or '{"failure": "killed"}')
        if "failure" not in answer:
            self.unanswered = []
        elif "id" in fields:
            self.unanswered.append(f"{actor['session']} {fields['id']}")
        if "failure" in answer or "refuse" in answer:
            assert "Traceback" not in str(answer), answer["failure"]
            raise Failed(answer)
        return answer

    def conversation(self):
        lead = {"role": "orchestrator", "session": f"s{next(NUMBERS)}"}
        self.ask("prompt", lead, text="Go.")
        return lead

    def subagent(self):
        actor = {"role": "backend", "session": f"s{next(NUMBERS)}", "parent": self.conversation()["session"]}
        self.ask("prompt", actor, text="Do it.")
        return actor

    def begin_shell(self, actor, command, fuse=NO_FUSE):
        """Returns a function that starts the command, and one that reports its end."""
        call = {"id": f"c{next(NUMBERS)}", "tool": "shell", "args": {"command": command}}
        decision = self.ask("before", actor, fuse, **call)

        def start():
            arguments = ["/bin/sh", "-c", decision["launch"], "sh", "-c", command]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            return subprocess.Popen(arguments, cwd=self.project, text=True, **pipes)

        def end(fuse=NO_FUSE):
            return self.ask("after", actor, fuse, memo=decision["memo"], texts=[""], **call)["note"]

        return start, end

    def shell(self, actor, command):
        start, end = self.begin_shell(actor, command)
        return start().communicate()[0] + end()


def processes_of(project):
    """The guards, gateways and commands of this project that are alive."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and str(project) in " ".join([*process.cmdline(), process.cwd()]):
                found.append(process)
    return found
