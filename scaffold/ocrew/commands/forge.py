"""`ocrew forge`: set up the repository on its forge, or deliver what the workflow has waiting for it."""

import argparse
import textwrap
from pathlib import Path

from ocrew import handover, output
from ocrew.forge.backends import connect
from ocrew.forge.courier import Courier
from ocrew.forge.keys import persons_token
from ocrew.forge.location import kind_in, locate, read_answers, remember, server_url
from ocrew.forge.setup import Setup, SetupOptions
from ocrew_sync.core.errors import OcrewError

STYLES = {
    "done": "green",
    "to do": "yellow",
    "waiting": "yellow",
    "missing": "yellow",
    "failed": "red",
    "ok": "dim",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("directory", nargs="?", type=Path, default=Path(), metavar="DIR", help="the project")
    option("--url", default="", help="the server (default: the answer forge_url, or FORGEJO_URL)")
    option("--repo", default="", metavar="OWNER/NAME", help="default: the answer forge_repo, or a remote")
    option("--dry-run", action="store_true", help="show what would be done")
    option("--json", action="store_true", help="print JSON")
    option = parser.add_argument_group("set-up").add_argument
    option("--public", action="store_true", help="create a public repository")
    option("--bot", default="", metavar="USER", help="give write access to the account of the crew's token")
    option("--approvals", type=int, choices=range(11), metavar="N", help="needed for a merge (default: 1)")
    option("--merger", action="append", default=[], metavar="USER", help="let only these users merge")
    option = parser.add_argument_group("instead of set-up").add_mutually_exclusive_group().add_argument
    option("--publish", action="store_true", help="deliver waiting plans, escalations and pull requests")
    option("--trust", action="store_true", help="only let this clone send your token to --url")
    parser.epilog = (
        "Needs FORGEJO_TOKEN, or for GitHub GH_TOKEN or a login with gh; for set-up, that of someone who "
        "administers the repository."
    )


def run(args: argparse.Namespace) -> int:
    root = handover.find_root(args.directory)
    if args.trust:
        return _trust(root, args)
    if args.publish:
        return _publish(root, args)
    return _set_up(root, args)


def _trust(root: Path, args: argparse.Namespace) -> int:
    if not args.url:
        raise OcrewError("--trust needs --url, the server that may receive your token.")
    url = server_url(args.url, "--url")
    if not args.dry_run:
        remember(root, kind_in(root, read_answers(root)), url)
    if args.json:
        output.print_json({"trusted": url})
    else:
        print(f"This clone {'would' if args.dry_run else 'will'} send your token to {url}.")
    return 0


def _publish(root: Path, args: argparse.Namespace) -> int:
    courier = Courier(root, args.url, args.repo, for_person=True)
    deliveries = courier.waiting() if args.dry_run else courier.catch_up()
    errors = list(dict.fromkeys(delivery.error for delivery in deliveries if delivery.error))
    if not (errors or args.dry_run):
        courier.note_closed_escalations()
    if args.json:
        output.print_json({"deliveries": [delivery._asdict() for delivery in deliveries]})
    elif deliveries:
        rows = []
        for item in deliveries:
            state = "waiting" if item.error or args.dry_run else "done"
            rows.append((state, item.topic, item.title, item.url))
        output.print_table(("STATE", "WHAT", "TITLE", "ADDRESS"), rows, STYLES)
        _print_notes(errors)
    else:
        print("Nothing is waiting for the forge.")
    return int(bool(errors))


def _set_up(root: Path, args: argparse.Namespace) -> int:
    location = locate(root, args.url, args.repo)
    forge = connect(location.kind, location.url, persons_token(location.kind, location.url))
    setup = Setup(root, forge, location, SetupOptions(args.public, args.approvals, args.merger, args.bot))
    if not args.dry_run:
        remember(root, location.kind, location.url)
    report = setup.run(args.dry_run)
    if args.json:
        steps = [row._asdict() for row in report.rows]
        output.print_json(
            {"url": report.url, "steps": steps, "notices": report.notices, "error": report.error or None}
        )
    else:
        print(output.paint(report.url, "bold"))
        output.print_table(("STATE", "STEP", "DETAIL"), report.rows, STYLES)
        if report.error:
            _print_notes([report.error, "Mend that and run this again; it goes on from there."])
        else:
            _print_notes(report.notices)
    return int(bool(report.error))


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        print(f"\n{textwrap.fill(note, 79, break_long_words=False, break_on_hyphens=False)}")
