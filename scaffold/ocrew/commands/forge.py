"""`ocrew forge`: set up the repository on Forgejo, or deliver what the workflow has waiting for it."""

import argparse
import textwrap
from pathlib import Path

from ocrew import output
from ocrew_sync.core.errors import OcrewError

STYLES = {"done": "green", "to do": "yellow", "waiting": "yellow", "failed": "red", "ok": "dim"}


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
    option("--trust", action="store_true", help="only let this clone send FORGEJO_TOKEN to --url")
    parser.epilog = "Needs FORGEJO_TOKEN; for set-up, that of someone who administers the repository."


def run(args: argparse.Namespace) -> int:
    from ocrew import handover

    root = handover.find_root(args.directory)
    return (_trust if args.trust else _publish if args.publish else _set_up)(root, args)


def _trust(root: Path, args: argparse.Namespace) -> int:
    from ocrew.forge.location import remember, server_url

    if not args.url:
        raise OcrewError("--trust needs --url, the server that may receive FORGEJO_TOKEN.")
    url = server_url(args.url, "--url")
    if not args.dry_run:
        remember(root, url)
    if args.json:
        output.print_json({"trusted": url})
    else:
        print(f"This clone {'would' if args.dry_run else 'will'} send FORGEJO_TOKEN to {url}.")
    return 0


def _publish(root: Path, args: argparse.Namespace) -> int:
    from ocrew.forge.mirror import Mirror

    mirror = Mirror(root, args.url, args.repo)
    deliveries = mirror.waiting() if args.dry_run else mirror.catch_up()
    errors = list(dict.fromkeys(delivery.error for delivery in deliveries if delivery.error))
    if not (errors or args.dry_run):
        mirror.look_back()
    if args.json:
        output.print_json({"deliveries": [delivery._asdict() for delivery in deliveries]})
    elif deliveries:
        rows = [
            ("waiting" if item.error or args.dry_run else "done", item.topic, item.title, item.url)
            for item in deliveries
        ]
        output.print_table(("STATE", "WHAT", "TITLE", "ADDRESS"), rows, STYLES)
        _print_notes(errors)
    else:
        print("Nothing is waiting for the forge.")
    return int(bool(errors))


def _set_up(root: Path, args: argparse.Namespace) -> int:
    from ocrew.forge import setup
    from ocrew.forge.client import Forge
    from ocrew.forge.keys import token_from_environment
    from ocrew.forge.location import locate, remember

    location = locate(root, args.url, args.repo)
    wishes = setup.Wishes(args.public, args.approvals, args.merger, args.bot)
    planned = setup.plan(root, Forge(location.url, token_from_environment()), location, wishes)
    if not args.dry_run:
        remember(root, location.url)
    rows, error = [], ""
    for step in planned.steps:
        state = "to do" if step.take else "ok"
        if step.take and not args.dry_run and not error:
            try:
                step.take()
                state = "done"
            except OcrewError as failure:
                state, error = "failed", str(failure)
        rows.append((state, step.subject, step.detail))
    if args.json:
        steps = [dict(zip(("state", "subject", "detail"), row, strict=True)) for row in rows]
        report = {"url": planned.repo.url, "steps": steps, "notices": planned.notices, "error": error or None}
        output.print_json(report)
    else:
        print(output.paint(planned.repo.url, "bold"))
        output.print_table(("STATE", "STEP", "DETAIL"), rows, STYLES)
        _print_notes(
            [error, "Mend that and run this again; it goes on from there."] if error else planned.notices
        )
    return int(bool(error))


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        print(f"\n{textwrap.fill(note, 79, break_long_words=False, break_on_hyphens=False)}")
