"""`ocrew router`: show how the router differs from the profiles file, and apply the file."""

import argparse
import os
import sys
from pathlib import Path

from ocrew import output
from ocrew.router import changes, limits, profiles, report
from ocrew.router.catalog import Catalog, Model, read_catalog
from ocrew.router.client import plain_url
from ocrew.router.consent import remember_router, require_trusted_router
from ocrew.router.login import manage
from ocrew.router.problems import find_problems
from ocrew.router.suggestions import family, suggest
from ocrew_guard.core import settings as guard_settings
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.project.discovery import enclosing_project

STYLES = {"same": "dim", "created": "green", "updated": "green", "missing": "yellow", "differs": "yellow"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It logs in with OMNIROUTE_PASSWORD or OMNIROUTE_MANAGEMENT_TOKEN, or asks for the password. "
        "The first time, run: ocrew router --fill --apply"
    )
    add = parser.add_argument
    add("-C", dest="directory", metavar="DIR", type=Path, default=Path(), help="the project")
    add("--url", help="the router, in place of the project's router_url")
    add("--models", action="store_true", help="list the targets of the connected providers")
    add("--fill", action="store_true", help="fill the empty tiers from that list; asks on a terminal")
    add(
        "--set",
        action="append",
        default=[],
        type=tier_targets,
        metavar="TIER=A,B",
        help="set a tier's targets",
    )
    add("--apply", action="store_true", help="create the missing profiles on the router")
    add("--overwrite", action="store_true", help="apply, and also replace profiles that differ")
    add("--json", action="store_true", help="print JSON")


def tier_targets(text: str) -> tuple[str, list[str]]:
    tier, _, targets = text.partition("=")
    names = targets.replace(",", " ").split()
    if not names:
        raise argparse.ArgumentTypeError("give TIER=provider/model,provider/model")
    return tier, names


def run(args: argparse.Namespace) -> int:
    project = find_project(args.directory)
    settings = guard_settings.load(str(project))
    if settings.direct_model("standard") and not args.url:
        raise OcrewError("the crew is on direct_models here, so it has no router")
    url = plain_url(args.url or settings.router_url)
    file = profiles.read_profiles(project)
    config = limits.read_config(project)
    if args.url:
        remember_router(project, url)
    else:
        require_trusted_router(project, url)
    router = manage(url, chosen_by_person=bool(args.url))
    catalog = read_catalog(router)
    if args.models:
        print_models(catalog.choices, args.json)
        return 0

    chosen = choose_tiers(args, file, catalog, url)
    file = profiles.with_tiers(file, chosen)
    combos = router.combos()
    outcome = report.Outcome(
        url,
        file,
        changes=[changes.compare(profile, combos.get(name)) for name, profile in file.profiles.items()],
        problems=find_problems(file, catalog, settings, router.compresses()),
        limits={},
    )
    if chosen:
        verb = "Did not set"
        # A tier that is still empty is no reason to drop the choices for the others.
        if outcome.errors <= {"empty-tier"}:
            profiles.save(file.document)
            verb = "Set"
        if not args.json:
            print(f"{verb} {', '.join(chosen)} in {profiles.FILE}.\n")

    if (args.apply or args.overwrite) and not outcome.errors:
        applied = changes.apply_all(router, outcome.changes, args.overwrite)
        outcome = outcome._replace(changes=applied)
        if config:
            outcome = outcome._replace(limits=limits.refit(config, applied, catalog.models))

    if args.json:
        output.print_json(report.as_json(outcome))
    else:
        print_outcome(outcome, catalog)
    return int(bool(outcome.errors) or any(change.is_pending for change in outcome.changes))


def find_project(directory: Path) -> Path:
    root = enclosing_project(directory)
    if root is None:
        raise OcrewError("no crew here; run `ocrew adopt`, or name the project with -C", directory.resolve())
    return Path(os.path.relpath(root))


def choose_tiers(
    args: argparse.Namespace, file: profiles.Profiles, catalog: Catalog, url: str
) -> dict[str, list[str]]:
    chosen = dict(args.set)
    if not args.fill:
        return chosen
    suggested = suggest(catalog.choices, file.tiers | chosen)
    if not suggested:
        return chosen
    if not catalog.choices:
        raise OcrewError(f"no provider besides OpenAI is connected to the router; connect one at {url}")
    if sys.stdin.isatty() and not args.json:
        return chosen | ask_tiers(list(catalog.choices), suggested)
    return chosen | suggested


def ask_tiers(targets: list[str], suggested: dict[str, list[str]]) -> dict[str, list[str]]:
    numbered = {str(number): target for number, target in enumerate(targets, 1)}
    output.print_table(("#", "TARGET"), numbered.items())
    print("\nGive numbers or names in failover order, or press Enter for the suggestion.")
    return {tier: ask_targets(tier, default, numbered) for tier, default in suggested.items()}


def ask_targets(tier: str, default: list[str], numbered: dict[str, str]) -> list[str]:
    while True:
        try:
            words = input(f"{tier} [{' '.join(default)}]: ").replace(",", " ").split()
        except EOFError:
            raise OcrewError("no answer; nothing was changed") from None
        names = [numbered.get(word, word) for word in words] or default
        unknown = [name for name in names if "/" not in name]
        if not unknown:
            return names
        print(f"{unknown[0]} is not in the list.")


def print_models(choices: dict[str, Model], as_json: bool) -> None:
    if as_json:
        output.print_json({"models": [{"target": target, "family": family(target)} for target in choices]})
    else:
        output.print_table(("TARGET", "FAMILY"), ((target, family(target)) for target in choices))


def print_outcome(outcome: report.Outcome, catalog: Catalog) -> None:
    rows = []
    for change in outcome.changes:
        rows.append((change.profile.name, change.state, ", ".join(change.profile.target_names) or "-"))
        if change.differences:
            print(report.differences(change, outcome.url), end="\n\n")
    output.print_table(("PROFILE", "STATE", "TARGETS"), rows, STYLES)
    for text in (
        report.findings(outcome),
        report.new_limits(outcome),
        report.next_step(outcome, catalog.choices),
    ):
        if text:
            print(f"\n{text}")
