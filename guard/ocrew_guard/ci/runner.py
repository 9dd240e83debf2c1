"""Talking to the Actions runner: commands in its log, annotations and variables."""

from __future__ import annotations

import os
import shlex
import subprocess
from typing import NamedTuple

from ocrew_guard.core.errors import GuardError


class Failed(Exception):
    """The step is red."""


class Finding(NamedTuple):
    severity: str  # error or notice
    message: str


def annotate(finding: Finding) -> None:
    # A line break in a file's name must not start a command of its own.
    text = "".join(character if character.isprintable() else "?" for character in finding.message)
    print(f"::{finding.severity}::{text.replace('%', '%25')}", flush=True)


def execute(*command: str, cwd: str = ".", stdin: str = "") -> None:
    shown = shlex.join(command)
    if cwd != ".":
        shown += f"  # in {cwd}"
    print(f"$ {shown}", flush=True)
    try:
        done = subprocess.run(command, cwd=cwd, input=stdin, text=True)
    except FileNotFoundError:
        raise Failed(
            f"this runner has no {command[0]}. Install it in an earlier step of the workflow."
        ) from None
    if done.returncode:
        raise Failed(f"exit status {done.returncode} from: {shown}")


def add_to_path(folder: str) -> None:
    """For this step and the following ones."""
    os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]
    if "GITHUB_PATH" in os.environ:
        with open(os.environ["GITHUB_PATH"], "a") as file:
            print(folder, file=file)


def variable(name: str, remedy: str = "This step runs in the release workflow.") -> str:
    if not os.environ.get(name):
        raise GuardError(f"{name} is not set. {remedy}")
    return os.environ[name]
