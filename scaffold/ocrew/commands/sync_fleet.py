"""The part of `sync` and `adopt` that takes repositories from a forge and answers with pull requests."""

import argparse
import os
import re
import textwrap
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ocrew import output, sync_report
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git
from ocrew_sync.planning.named_files import unknown_file_error
from ocrew_sync.planning.syncer import Options

if TYPE_CHECKING:
    from ocrew.forge.interface import Forge
    from ocrew.forge.records import Details
    from ocrew.forge.rollout import FleetChange, Result
    from ocrew.forge.sync_change import SharedSyncer

DEFAULT_BRANCH = "ocrew/sync"
ONLY_LOCAL = "paths, --commit, --undo and --worktrees are for local projects, not for a forge's"
STYLES = {
    **sync_report.STATUS_STYLES,
    "opened": "green",
    "closed": "yellow",
    "declined": "yellow",
    "skipped": "dim",
}


def add_arguments(parser: argparse.ArgumentParser, branch: str = DEFAULT_BRANCH) -> "argparse._ArgumentGroup":
    summary = f"one pull request a repository, from --branch (default: {branch}); needs a token"
    group = parser.add_argument_group("repositories on a forge, instead of paths", summary)
    option = group.add_argument
    option("--owner", action="append", default=[], metavar="NAME", help="those of this organisation or user")
    option("--topic", default="", help="those with this topic")
    option("--forge", default="", metavar="URL", help="the server, or `github` (default: FORGEJO_URL)")
    option("--shard", type=_shard, metavar="I/N", help="only the I-th of N stable shares")
    option("--jobs", type=int, choices=range(1, 65), default=8, metavar="N", help="at a time (default: 8)")
    return group


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("write it like 2/4, counting from 1")
    return int(found[1]), int(found[2])


def is_wanted(args: argparse.Namespace) -> bool:
    return bool(args.owner or args.topic or args.forge or args.shard)


class Reported(NamedTuple):
    """A repository's result, with its outcomes reduced to what will be shown."""

    result: "Result"
    entries: list[sync_report.Entry]


def run(args: argparse.Namespace, options: Options, detail: sync_report.Detail, dry_run: bool) -> int:
    # A local run has no use for the forge's modules, and they are slow to import.
    from ocrew.forge.sync_change import SyncChange

    if args.commit or args.worktrees:
        raise OcrewError(ONLY_LOCAL)
    branch = _checked_branch(args, DEFAULT_BRANCH)
    results = _roll_out(args, options, detail, dry_run, lambda syncer, *_: SyncChange(syncer, branch))
    return _report(results, args, detail, pending_fails=args.check)


def adopt(
    args: argparse.Namespace, options: Options, detail: sync_report.Detail, dry_run: bool, usual_branch: str
) -> int:
    from ocrew.forge.adopt_change import AdoptChange

    branch = _checked_branch(args, usual_branch)
    results = _roll_out(args, options, detail, dry_run, partial(AdoptChange, branch=branch))
    return _report(results, args, detail, pending_fails=False)


def _roll_out(
    args: argparse.Namespace,
    options: Options,
    detail: sync_report.Detail,
    dry_run: bool,
    change_for: "Callable[[SharedSyncer, Forge, Details], FleetChange]",
) -> list[Reported]:
    from concurrent.futures import ThreadPoolExecutor

    from ocrew.forge import fleet
    from ocrew.forge.backends import connect
    from ocrew.forge.keys import git_login, persons_token
    from ocrew.forge.location import locate_server
    from ocrew.forge.rollout import roll_out
    from ocrew.forge.sync_change import SharedSyncer

    server = locate_server(args.forge)
    shard = fleet.Shard(*args.shard or ())
    forge = connect(server.kind, server.url, persons_token(server.kind, server.url), sharers=shard.total)
    listed = list(filter(shard.holds, fleet.repositories(forge, args.owner, args.topic)))
    # For every git call of this run, so that a private template on the same server can be cloned too.
    os.environ.update(git_login(forge.url, forge.token))
    with SharedSyncer(options) as syncer, ThreadPoolExecutor(args.jobs) as pool:
        # A misspelt --file must stop the run before any push, so previews look for those files first.
        for repository in listed:
            if syncer.unknown_files:
                roll_out(forge, repository, change_for(syncer, forge, repository), dry_run=True)
        if syncer.unknown_files:
            raise unknown_file_error(syncer.unknown_files[0])

        def work(repository: "Details") -> Reported:
            result = roll_out(forge, repository, change_for(syncer, forge, repository), dry_run)
            entries = [sync_report.entry_for(outcome, detail) for outcome in result.outcomes]
            return Reported(result._replace(outcomes=()), entries)

        try:
            return list(output.with_progress(pool.map(work, listed), len(listed), "Repositories"))
        finally:
            pool.shutdown(cancel_futures=True)


def _report(
    results: list[Reported], args: argparse.Namespace, detail: sync_report.Detail, pending_fails: bool
) -> int:
    if args.json:
        _print_json(results)
    else:
        _print_text(results, detail)
    states: set[str] = set()
    for result, entries in results:
        states.add(result.action)
        states.update(entry.outcome.status for entry in entries)
    return sync_report.exit_status_of(states, pending_fails)


def _checked_branch(args: argparse.Namespace, usual: str) -> str:
    branch: str = args.branch or usual
    if not (args.owner or args.topic):
        raise OcrewError("say which repositories of the forge you mean, with --owner or --topic")
    if args.paths or args.undo:
        raise OcrewError(ONLY_LOCAL)
    if ask_git(Path(), "check-ref-format", f"refs/heads/{branch}") is None:
        raise OcrewError(f"{branch!r} is not a valid branch name")
    return branch


def _tally(results: list[Reported]) -> Counter[str]:
    return Counter(result.action for result, _ in results)


def _print_json(results: list[Reported]) -> None:
    repositories = []
    for result, entries in results:
        repositories.append(
            {
                "name": result.repository,
                "action": result.action,
                "pull_request": result.pull_request or None,
                "reason": result.reason or None,
                "projects": list(map(sync_report.entry_as_json, entries)),
            }
        )
    output.print_json({"repositories": repositories, "summary": _tally(results)})


def _print_text(results: list[Reported], detail: sync_report.Detail) -> None:
    rows = []
    for result, entries in results:
        sync_report.print_details(entries, detail)
        remarks = [result.pull_request]
        if result.action != "failed":
            remarks.append(result.reason)
        elif result.reason:
            print(output.paint(result.repository, "bold"), textwrap.indent(result.reason, "  "), "", sep="\n")
        conflicts = sum(len(entry.outcome.conflicts) for entry in entries)
        if conflicts:
            remarks.append(output.count(conflicts, "conflict"))
        rows.append((result.repository, result.action, ", ".join(filter(None, remarks))))
    output.print_table(("repository", "status", "detail"), rows, STYLES)
    noun = "repository" if len(results) == 1 else "repositories"
    counts = ", ".join(f"{number} {action}" for action, number in _tally(results).items())
    print(f"\n{len(results)} {noun}: {counts or 'nothing to do'}")
