"""`ocrew claim`, and the check of a person's commit against the claims."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command
from ocrew_guard.cli.terminal import print_json, say
from ocrew_guard.core import git, invoking, people
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import encode
from ocrew_guard.core.settings import SHARED
from ocrew_guard.hooks import installing
from ocrew_guard.ledger.events import OverrideGranted
from ocrew_guard.ledger.kinds import as_json
from ocrew_guard.policy import claims, overrides
from ocrew_guard.policy.paths import covers, overlap

# The exit code that stops a commit. The git hook reads any other failure as a broken guard.
BLOCKED = 3


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=["list", "take", "release"],
        default="list",
        help="what to do (default: list)",
    )
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="files or folders; without any, release ends all your claims"
    )
    parser.add_argument("--task", default="", help="what you take them for")
    parser.add_argument("--message", default="", help="left for the holder if they are taken")
    parser.add_argument("--reason", default="", help="needed to release somebody else's claim")
    parser.add_argument("--json", action="store_true", help="print the claims as JSON")


def run(project: Project, args: Namespace) -> int:
    me = claims.person(people.name(project), args.task)
    reply = ""
    if args.action != "list":
        reply = _take_or_release(project, me, args)
    if args.json:
        _print_as_json(project)
    elif reply:
        say(reply)
    else:
        _print_claims(project, me)
    return 0


def _take_or_release(project: Project, me: claims.Holder, args: Namespace) -> str:
    people.require_person(project)
    paths = args.paths
    if covers(project.top, os.getcwd()):
        paths = [os.path.abspath(path) for path in paths]
    paths = claims.claimable(project, paths)
    if args.action == "take":
        return _take(project, me, paths, args.message)
    return _release(project, me, paths, args.reason)


def _print_claims(project: Project, me: claims.Holder) -> None:
    state = ledger.read(project)
    held = claims.live(state)
    print("\n".join(map(claims.describe, held)) or "Nothing is claimed.")
    if any(claim.session == me.session for claim in held):
        for message in state.messages:
            if message.to == me.session:
                print(f"Message from {message.sender}: {message.text}")


def _print_as_json(project: Project) -> None:
    state = ledger.read(project)
    held = claims.live(state)
    holders = {claim.session for claim in held}
    messages = [as_json(message) for message in state.messages if message.to in holders]
    shown = encode(held)
    for claim in shown:
        del claim["process"]
    print_json({"claims": shown, "messages": messages})


def _take(project: Project, me: claims.Holder, paths: list[str], message: str) -> str:
    if not paths:
        raise Refusal("Name the files or folders to claim.")
    installing.install(project)
    with ledger.transaction(project) as tx:
        claims.take(tx, me, paths, "person", message)
    return f"Claimed {listed(paths)} for {me.name}, until `ocrew claim release`."


def _release(project: Project, me: claims.Holder, paths: list[str], reason: str) -> str:
    with ledger.transaction(project) as tx:
        held = claims.live(tx.state)
        if paths:
            ended = [claim for claim in held if any(overlap(path, claim.path) for path in paths)]
        else:
            ended = [claim for claim in held if claim.session == me.session]
        theirs = [claim for claim in ended if claim.session != me.session]
        if theirs and not reason.strip():
            raise Refusal(f"{claims.report(theirs)}To end somebody else's claim, say why with --reason.")
        if not ended:
            raise Refusal("There is no such claim. `ocrew claim` lists them.")
        if theirs:
            tx.append(OverrideGranted("release", reason, by=me.name))
            overrides.spend(tx, "release")
        claims.release(tx, ended, f"released by {me.name}")
        if not any(claim.session == me.session for claim in tx.state.claims):
            claims.collect_messages(tx, me.session)
    return f"Released {listed(claim.path for claim in ended)}."


def pre_commit(project: Project, args: Namespace) -> int:
    if os.path.exists(project.absolute(SHARED)):
        # Reading the settings raises if they are unusable, so the person learns of it when they commit.
        _ = project.settings
    with ledger.transaction(project) as tx:
        # The hook starts the guard while any claim is on record, so those of ended processes are dropped.
        claims.release_dead(tx)
        if not tx.state.claims:
            return 0
    # `git commit -a` and `git commit PATH` stage into an index of their own.
    index = os.path.abspath(os.environ.get("GIT_INDEX_FILE") or os.path.join(project.git_dir, "index"))
    staged = git.changed_names(project, "--cached", env={"GIT_INDEX_FILE": index})
    with ledger.transaction(project) as tx:
        held = claims.collisions(project, tx.state, claims.person(people.name(project)), staged)
        if not held or overrides.spend(tx, "claim"):
            return 0
    way_on = 'Commit without them, wait, or pass once: ocrew guard override claim --reason "..."'
    text = f"ocrew: this commit touches claimed paths.\n{claims.report(held)}{way_on}"
    print(invoking.respelled(text, project.prefix + invoking.GUARD_FOLDER), file=sys.stderr)
    return BLOCKED


COMMANDS = [
    Command("claim", "list, take and release claims", run, configure),
    Command("pre-commit", "check what is staged against the claims", pre_commit),
]
