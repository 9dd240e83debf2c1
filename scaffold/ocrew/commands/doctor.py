"""`ocrew doctor`: test each layer on this machine."""

import argparse
import shutil
import textwrap
from pathlib import Path

from ocrew import handover, output
from ocrew.diagnosis import examine

STYLES = {"ok": "green", "warn": "yellow", "fail": "red"}
INDENT = " " * 17


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, default=Path(), metavar="DIR", help="a project")
    parser.add_argument("--json", action="store_true", help="print the checks as JSON")
    parser.add_argument(
        "--trust", action="store_true", help="trust this clone's own guard, plugins, hooks and servers"
    )


def run(args: argparse.Namespace) -> int:
    checks = []
    width = shutil.get_terminal_size().columns - len(INDENT)
    for check in examine(handover.find_root(args.path), args.trust):
        checks.append(check)
        if not args.json:
            lines = textwrap.wrap(check.detail, width, break_long_words=False, break_on_hyphens=False)
            level = output.paint(f"{check.level:6}", STYLES[check.level])
            print(f"{level}{check.name:11}" + f"\n{INDENT}".join(lines), flush=True)
    failed = any(check.level == "fail" for check in checks)
    if args.json:
        output.print_json({"ok": not failed, "checks": [check._asdict() for check in checks]})
    return int(failed)
