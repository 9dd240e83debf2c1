"""The words that tell an agent how a person can open what the sandbox closes."""

from __future__ import annotations

from shlex import quote

from ocrew_guard.sandbox import addresses
from ocrew_guard.sandbox.addresses import Target


def open_command(kind: str, value: str, role: str) -> str:
    """The command by which a person opens a path, variable, port, host or socket."""
    command = f"ocrew guard open {kind} {quote(value)}"
    if role:
        command += f" --role {quote(role)}"
    return command


def ask_the_person(cause: str, command: str) -> str:
    return f"{cause}. If the work needs it, ask the person to run `{command}`."


def closed_host(target: Target, reason: str, role: str) -> str:
    if addresses.is_localhost(target.host):
        return ask_the_person(f"Port {target.port} {reason}", open_command("port", str(target.port), role))
    cause = f"The sandbox refused {target}, which {reason}"
    return ask_the_person(cause, open_command("host", str(target), role))
