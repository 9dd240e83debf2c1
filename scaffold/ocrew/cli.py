"""Parse the arguments, run the command, and report its errors. Only that command's module is imported."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Collection

from ocrew_guard.core.errors import GuardError
from ocrew_sync import __version__
from ocrew_sync.core.errors import OcrewError, describe
from ocrew_sync.core.interrupts import interruptible_once

COMMANDS = {
    "new": "create a project with a crew",
    "adopt": "add the crew to an existing repository",
    "remove": "take the crew out of a repository",
    "sync": "apply the template to projects, keeping hand edits",
    "check": "find faults in OpenCode agents and configuration",
    "explain": "say whether a call is allowed, and which rule decides",
    "promote": "lift hand edits into a house file",
    "doctor": "test that OpenCode, the guard and the hooks work",
    "status": "show tasks, gates, claims and budget",
    "work": "start, list and finish units of work",
    "claim": "list, take and release claims on files",
    "guard": "decide what the guard leaves to a person",
    "script": "list, check and save workflow scripts",
    "router": "compare and apply the OmniRoute profiles",
    "forge": "set up the repository on Forgejo or GitHub",
    "mcp": "serve the forge tools to OpenCode",
    "completion": "print a shell completion script",
}


def build_parser(loaded: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ocrew",
        description="Give repositories a crew of OpenCode agents, and keep their rules in sync.",
        epilog="Exit status: 0 fine; 1 findings, drift, a conflict or a failed repo; "
        "2 a wrong call or unusable input.",
    )
    parser.add_argument("--version", action="version", version=f"ocrew {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # The other commands are needed only to list them: in the help, or in the error for an unknown one.
    known = [name for name in loaded if name in COMMANDS]
    for name in known or COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in loaded:
            module = importlib.import_module(f"ocrew.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, whole_parser=build_parser)
    return parser


def main(argv: list[str] | None = None) -> int:
    """Without `argv`, this is the program itself, and the process ends with the status that it returns."""
    if argv is not None:
        return _run(argv)
    status = _run(sys.argv[1:])
    # The output is flushed, and Python would now spend milliseconds on freeing every object one by one.
    atexit.register(os._exit, status)
    return status


def _run(argv: list[str]) -> int:
    # A run is short and its parse trees hold no cycles, so collecting garbage often only costs time.
    gc.set_threshold(500_000)
    # Owners' files may hold bytes that this terminal cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            args = build_parser(argv[:1]).parse_args(argv or ["--help"])
            with interruptible_once():
                status: int = args.run(args)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Without this, Python complains again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OcrewError, OSError) as error:
        print(f"ocrew: {describe(error)}", file=sys.stderr)
        return 2
    except GuardError as error:
        print(f"ocrew: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("ocrew: interrupted", file=sys.stderr)
        return 130
    return status
