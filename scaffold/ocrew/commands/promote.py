"""`ocrew promote`: show a project's hand edits, and lift some into a house-rules file."""

import argparse
import shlex
from pathlib import Path

from ocrew.output import count, paint, print_json
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode, encode, read_bytes
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.planning.promotion import Edit, Promotion
from ocrew_sync.planning.syncer import Options, Syncer
from ocrew_sync.project.discovery import enclosing_project
from ocrew_sync.project.folder import replace_file

NEW_FILE = b"# House rules. Roll them out with: ocrew sync PATH --data-file THIS_FILE\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: .")
    parser.add_argument("--to", type=Path, metavar="FILE", help="the house-rules file to add the edits to")
    parser.add_argument("--pick", type=numbers, metavar="N,N", help="only these edits (default: all)")
    parser.add_argument("--every-agent", action="store_true", help="make the rules hold for the whole crew")
    parser.add_argument("--json", action="store_true", help="report as JSON")


def numbers(text: str) -> list[int]:
    return sorted({int(number) for number in text.split(",")})


def run(args: argparse.Namespace) -> int:
    root = enclosing_project(args.folder) if args.folder.is_dir() else None
    if root is None:
        raise OcrewError("no project with a crew here", args.folder)
    if args.to is None and (args.pick or args.every_agent):
        raise OcrewError("name the house-rules file with --to FILE")
    with Syncer(Options({})) as syncer:
        promotion = Promotion(syncer, root)
        edits = promotion.edits()
        liftable = {number: edit for number, edit in enumerate(edits, 1) if edit.entry}
        for number in set(args.pick or ()) - liftable.keys():
            raise OcrewError(f"there is no edit {number} to lift; ocrew promote lists them")
        lifted = (args.pick or list(liftable)) if args.to else []
        if lifted:
            old = read_bytes(args.to) if args.to.exists() else NEW_FILE
            house = parse_yaml(decode(old), str(args.to))
            text = promotion.lift((liftable[number] for number in lifted), house, args.every_agent)
            replace_file(args.to, encode(text, like=old))

    if args.json:
        print_json(
            {
                "edits": [
                    {"number": n, **edit._asdict(), "lifted": n in lifted} for n, edit in enumerate(edits, 1)
                ]
            }
        )
        return 0
    for number, edit in enumerate(edits, 1):
        if not lifted or number in lifted:
            print_edit(number, edit)
    if lifted:
        print(f"\n{args.to} now has {count(len(lifted), 'edit')} of this project. Roll out with:")
        print(f"  ocrew sync PATH --data-file {shlex.quote(str(args.to))}")
    elif liftable:
        print("\nLift numbered edits with: ocrew promote --to house.yml [--pick N,N]")
    else:
        print("\nNone of these can be a house rule." if edits else "The project is as its template made it.")
    return 0


def print_edit(number: int, edit: Edit) -> None:
    who = f"{', '.join(edit.agents)}: " if edit.agents else f"{edit.file}: "
    print(f"{number if edit.entry else '-':>3}  {who}{edit.summary}")
    if edit.obstacle:
        print(f"     {edit.obstacle}")
    if edit.agents:
        print("     " + paint(f"{edit.file}:{edit.line}", "dim"))
