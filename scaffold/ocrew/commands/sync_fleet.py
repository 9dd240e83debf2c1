"""The part of `ocrew sync` that takes its repositories from a forge and answers with pull requests."""

import argparse
import os
import re
import textwrap
from collections import Counter
from typing import TYPE_CHECKING

from ocrew import output, report
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.planning.syncer import Options

if TYPE_CHECKING:
    from ocrew.forge.rollout import Result

DEFAULT_BRANCH = "ocrew/sync"
STYLES = {
    **report.STATUS_STYLES,
    "opened": "green",
    "closed": "yellow",
    "declined": "yellow",
    "skipped": "dim",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = f"one pull request a repository, from --branch (default: {DEFAULT_BRANCH}); needs FORGEJO_TOKEN"
    option = parser.add_argument_group("repositories on a forge, instead of paths", summary).add_argument
    option("--owner", action="append", default=[], metavar="NAME", help="those of this organisation or user")
    option("--topic", default="", help="those with this topic")
    option("--forge", default="", metavar="URL", help="the server (default: FORGEJO_URL)")
    option("--shard", type=_shard, metavar="I/N", help="only the I-th of N stable shares")
    option("--jobs", type=int, choices=range(1, 65), default=8, metavar="N", help="at a time (default: 8)")


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("write it like 2/4, counting from 1")
    return int(found[1]), int(found[2])


def is_wanted(args: argparse.Namespace) -> bool:
    return bool(args.owner or args.topic or args.forge or args.shard)


def run(args: argparse.Namespace, options: Options, detail: report.Detail, dry_run: bool) -> int:
    from concurrent.futures import ThreadPoolExecutor

    from ocrew.forge import fleet
    from ocrew.forge.client import Forge, Json
    from ocrew.forge.keys import git_login, token_from_environment
    from ocrew.forge.location import server_url, url_from_environment
    from ocrew.forge.rollout import SharedSyncer, roll_out

    url = server_url(args.forge, "--forge") if args.forge else url_from_environment()
    branch = args.branch or DEFAULT_BRANCH
    _check_call(args, url, branch)
    forge = Forge(url, token_from_environment())
    listed = list(
        filter(fleet.Shard(*args.shard or ()).holds, fleet.repositories(forge, args.owner, args.topic))
    )
    # For every git call of this run, so that a private template on the same server can be cloned too.
    os.environ.update(git_login(url))
    with SharedSyncer(options) as syncer, ThreadPoolExecutor(args.jobs) as pool:

        def work(repository: Json) -> "tuple[Result, list[report.Entry]]":
            result = roll_out(forge, repository, branch, syncer, dry_run)
            return result._replace(outcomes=()), [report.entry_for(one, detail) for one in result.outcomes]

        try:
            results = list(output.with_progress(pool.map(work, listed), len(listed), "Syncing"))
        finally:
            pool.shutdown(cancel_futures=True)
    _show(results, detail, args.json)
    states: set[str] = {result.action for result, _ in results}
    states |= {entry.outcome.status for _, entries in results for entry in entries}
    return int(bool(states & {"failed", "conflict"}) or (args.check and "pending" in states))


def _check_call(args: argparse.Namespace, url: str, branch: str) -> None:
    from pathlib import Path

    from ocrew_sync.core.git import ask_git

    if not (args.owner or args.topic):
        raise OcrewError("say which repositories of the forge to sync, with --owner or --topic")
    if args.paths or args.commit or args.undo or args.worktrees:
        raise OcrewError("paths, --commit, --undo and --worktrees are for local projects, not for a forge's")
    if not url:
        raise OcrewError("name the server with --forge URL, or set FORGEJO_URL")
    if ask_git(Path(), "check-ref-format", f"refs/heads/{branch}") is None:
        raise OcrewError(f"{branch!r} is not a valid branch name")


def _show(results: "list[tuple[Result, list[report.Entry]]]", detail: report.Detail, as_json: bool) -> None:
    tally = Counter(result.action for result, _ in results)
    if as_json:
        repositories = [
            {
                "name": result.repository,
                "action": result.action,
                "pull_request": result.pull_request or None,
                "reason": result.reason or None,
                "projects": [report.entry_as_json(entry) for entry in entries],
            }
            for result, entries in results
        ]
        output.print_json({"repositories": repositories, "summary": tally})
        return
    rows = []
    for result, entries in results:
        report.print_details(entries, detail)
        failed = result.action == "failed"
        if failed and result.reason:
            print(output.paint(result.repository, "bold"), textwrap.indent(result.reason, "  "), "", sep="\n")
        conflicts = sum(len(entry.outcome.conflicts) for entry in entries)
        remarks = [result.pull_request, "" if failed else result.reason]
        remarks += [output.count(conflicts, "conflict")] if conflicts else []
        rows.append((result.repository, result.action, ", ".join(filter(None, remarks))))
    output.print_table(("repository", "status", "detail"), rows, STYLES)
    total = f"{len(results)} {'repository' if len(results) == 1 else 'repositories'}"
    print(
        f"\n{total}: {', '.join(f'{number} {action}' for action, number in tally.items()) or 'nothing to do'}"
    )
