"""`ocrew promote`: show a project's hand edits, and lift some into a house file."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from ocrew.output import count, paint, print_json
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.staging import replace_file
from ocrew_sync.core.text import decode, encode, read_bytes
from ocrew_sync.planning.syncer import Options, Syncer
from ocrew_sync.project.discovery import enclosing_project
from ocrew_sync.promotion.edit import Edit
from ocrew_sync.promotion.edits import find_edits
from ocrew_sync.promotion.lifting import lift
from ocrew_sync.promotion.project import Project

NEW_FILE = b"# House rules. Roll them out with: ocrew sync PATH --data-file THIS_FILE\n"
NOT_ONE_PROJECT = (
    "no project with a crew here; promote takes one project, "
    "and `ocrew sync FOLDER --check` lists those with hand edits"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: .")
    parser.add_argument("--to", type=Path, metavar="FILE", help="the house file to add the edits to")
    parser.add_argument("--pick", type=numbers, metavar="N,N", help="only these edits (default: all)")
    parser.add_argument("--every-agent", action="store_true", help="make the rules hold for the whole crew")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def numbers(text: str) -> list[int]:
    return sorted({int(number) for number in text.split(",")})


def run(args: argparse.Namespace) -> int:
    root = enclosing_project(args.folder) if args.folder.is_dir() else None
    if root is None:
        raise OcrewError(NOT_ONE_PROJECT, args.folder)
    if args.to is None and (args.pick or args.every_agent):
        raise OcrewError("name the house file with --to FILE")
    with Syncer(Options({})) as syncer:
        project = Project(syncer, root)
        edits = dict(enumerate(find_edits(project), 1))
        lifted = chosen(edits, args.pick) if args.to else {}
        if lifted:
            old = read_bytes(args.to) if args.to.exists() else NEW_FILE
            text = lift(project, lifted.values(), args.to, decode(old), args.every_agent)
            replace_file(args.to, encode(text, like=old))

    if args.json:
        print_json({"edits": [as_json(number, edit, number in lifted) for number, edit in edits.items()]})
        return 0
    for number, edit in (lifted or edits).items():
        print_edit(number, edit)
    if lifted:
        print(f"\n{args.to} now has {count(len(lifted), 'edit')} of this project. Roll out with:")
        if project.follows(args.to):
            print("  ocrew sync PATH")
        else:
            print(f"  ocrew sync PATH --data-file {shlex.quote(str(args.to))}")
        for edit in lifted.values():
            if edit.additions[0].answer == "roles":
                print(f"In this project, add: --resolve template --file {shlex.quote(edit.file)}")
    elif any(edit.additions for edit in edits.values()):
        print("\nLift numbered edits with: ocrew promote --to house.yml [--pick N,N]")
    else:
        print("\nNone of these fits a house file." if edits else "The project is as its template made it.")
    return 0


def chosen(edits: dict[int, Edit], picked: list[int] | None) -> dict[int, Edit]:
    liftable = {number: edit for number, edit in edits.items() if edit.additions}
    for number in picked or ():
        if number not in liftable:
            raise OcrewError(f"there is no edit {number} to lift; ocrew promote lists them")
    return {number: liftable[number] for number in picked or liftable}


def as_json(number: int, edit: Edit, lifted: bool) -> dict[str, Any]:
    return {
        "number": number,
        **edit._asdict(),
        "entry": edit.additions[0].entry if edit.additions else None,
        "additions": [addition._asdict() for addition in edit.additions],
        "lifted": lifted,
    }


def print_edit(number: int, edit: Edit) -> None:
    who = f"{', '.join(edit.agents)}: " if edit.agents else f"{edit.file}: "
    print(f"{number if edit.additions else '-':>3}  {who}{edit.summary}")
    if edit.obstacle:
        print(f"     {edit.obstacle}")
    if edit.agents:
        print("     " + paint(f"{edit.file}:{edit.line}", "dim"))
