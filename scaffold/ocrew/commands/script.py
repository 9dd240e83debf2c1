"""`ocrew script`: the workflow scripts of a project. Monty loads slowly, so only actions that need it do."""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from ocrew.scripts import examples
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import Mismatch, encode
from ocrew_guard.scheduling import saved
from ocrew_guard.scheduling.messages import PROTOCOL, Installed, Start
from ocrew_sync.core.errors import OcrewError

# A script awaits at the top and uses names that it is given, which a project's linters would flag.
FOR_LINTERS = "# flake8: noqa\n# mypy: ignore-errors\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", dest="directory", type=Path, default=Path(), metavar="DIR", help="the project")
    parser.set_defaults(action=_list)
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    actions.add_parser("list", help="list the saved scripts and the examples").set_defaults(action=_list)
    show = actions.add_parser("show", help="print a script")
    show.add_argument("name", nargs="?", help="default: the one that ran last")
    show.set_defaults(action=_show)
    save = actions.add_parser("save", help="keep the script that ran last")
    save.add_argument("name", help="it becomes the command /NAME")
    save.set_defaults(action=_save)
    check = actions.add_parser("check", help="look for mistakes, and start no subagent")
    check.add_argument("names", nargs="*", metavar="NAME", help="default: every script")
    check.set_defaults(action=_check)
    # The guard calls these two.
    actions.add_parser("describe").set_defaults(action=_describe)
    actions.add_parser("serve").set_defaults(action=_serve)


def run(args: argparse.Namespace) -> int:
    try:
        status: int = args.action(args)
    except Refusal as refusal:
        raise OcrewError(str(refusal)) from None
    return status


def _project(args: argparse.Namespace) -> Project:
    from ocrew import handover

    return Project(str(handover.find_root(args.directory)))


def _last_script(project: Project) -> str:
    return saved.last(project).text.rstrip() + "\n"


def _list(args: argparse.Namespace) -> int:
    scripts = saved.available(_project(args), examples.load())
    width = max(map(len, scripts))
    for script in scripts.values():
        print(f"/{script.name:<{width}}  {'saved  ' if script.file else 'example'}  {script.summary}")
    return 0


def _show(args: argparse.Namespace) -> int:
    project = _project(args)
    if args.name:
        print(saved.named(saved.available(project, examples.load()), args.name).text, end="")
    else:
        print(_last_script(project), end="")
    return 0


def _save(args: argparse.Namespace) -> int:
    project = _project(args)
    if not saved.is_name(args.name):
        raise OcrewError("a script's name has only letters, digits, - and _, and is not `last`")
    file = f"{saved.FOLDER}/{args.name}.py"
    if os.path.lexists(project.absolute(file)):
        raise OcrewError("this script exists; remove it, or choose another name", file)
    write_atomically(project.absolute(file), FOR_LINTERS + _last_script(project))
    print(f"Saved {file}. Restart OpenCode, and run it with /{args.name}.")
    return 0


def _check(args: argparse.Namespace) -> int:
    import asyncio

    from ocrew.scripts import interpreter

    project = _project(args)
    scripts = saved.available(project, examples.load())
    status = 0
    for script in [saved.named(scripts, name) for name in args.names or scripts]:
        start = Start(script.text, "", time.time(), project.settings.roles, saved.roles_by_duty(project))
        try:
            asyncio.run(interpreter.check(start))
            print(f"{script.file or script.name}: no mistake found")
        except interpreter.Mistaken as found:
            status = 1
            for mistake in str(found).splitlines():
                print(f"{script.file or script.name}: {mistake}")
    sys.stdout.flush()
    os._exit(status)  # Monty's threads can abort Python while it shuts down


def _describe(args: argparse.Namespace) -> int:
    print(json.dumps(encode(Installed(PROTOCOL, examples.load()))))
    return 0


def _serve(args: argparse.Namespace) -> int:
    from ocrew.scripts import serving

    try:
        serving.serve()
    except (json.JSONDecodeError, Mismatch):
        raise OcrewError("this action is for the guard; in OpenCode, run a script as /NAME") from None
    return 0
