"""ocrew router: show how the router differs from the profiles file, and apply the file."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ocrew import output
from ocrew_sync.core.errors import OcrewError

if TYPE_CHECKING:
    from ocrew.router.changes import Change
    from ocrew.router.problems import Problem
    from ocrew.router.profiles import Profiles

STYLES = {"same": "dim", "created": "green", "updated": "green", "missing": "yellow", "differs": "yellow"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It logs in with OMNIROUTE_PASSWORD or OMNIROUTE_MANAGEMENT_TOKEN, or asks for the password. "
        "The first time, run: ocrew router --fill --apply"
    )
    add = parser.add_argument
    add("-C", dest="directory", metavar="DIR", type=Path, default=Path(), help="the project")
    add("--url", help="the router, in place of the project's router_url")
    add("--models", action="store_true", help="list the targets that the router offers")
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
    if not (names := targets.replace(",", " ").split()):
        raise argparse.ArgumentTypeError("give TIER=provider/model,provider/model")
    return tier, names


def run(args: argparse.Namespace) -> int:
    from ocrew.router import changes, profiles
    from ocrew.router.catalog import read_catalog, suggest
    from ocrew.router.login import manage
    from ocrew.router.problems import find_problems
    from ocrew_sync.project.discovery import enclosing_project

    if (root := enclosing_project(args.directory)) is None:
        raise OcrewError(
            "no crew here; run `ocrew adopt`, or name the project with -C", args.directory.resolve()
        )
    project = Path(os.path.relpath(root))
    url = profiles.plain_url(args.url) if args.url else profiles.router_url(project)
    if url is None:
        raise OcrewError("this project uses direct_models, so it has no router")
    file = profiles.read_profiles(project)
    router = manage(url, chosen_by_person=bool(args.url))
    catalog = read_catalog(router)
    if args.models:
        print_models(catalog.targets, args.json)
        return 0

    chosen = dict(args.set)
    if args.fill and (suggested := suggest(catalog.targets, file.tiers | chosen)):
        if not catalog.targets:
            raise OcrewError(f"the router offers no models besides OpenAI's; connect a provider at {url}")
        chosen |= ask_tiers(catalog.targets, suggested) if sys.stdin.isatty() and not args.json else suggested
    file = profiles.with_tiers(file, chosen)
    problems = find_problems(file, catalog, router.compresses())
    errors = {problem.id for problem in problems if problem.severity == "error"}
    saved = bool(chosen) and errors <= {"empty-tier"}
    if saved:
        profiles.save(file)

    combos = router.combos()
    plan = [changes.compare(profile, combos.get(name)) for name, profile in file.profiles.items()]
    if not args.json:
        if chosen:
            print(f"{'Set' if saved else 'Did not set'} {', '.join(chosen)} in {profiles.FILE}.\n")
        print_differences(plan, url)
    states = {change.profile.name: change.state for change in plan}
    allowed = {"missing": args.apply or args.overwrite, "differs": args.overwrite}
    for change in plan:
        if allowed.get(change.state) and not errors:
            changes.apply(router, change)
            states[change.profile.name] = "updated" if change.combo else "created"

    if args.json:
        print_json(url, plan, states, problems, profiles.FILE)
    else:
        print_states(plan, states)
        print_problems(problems, file)
        print(next_step(errors, set(states.values()), file, catalog.targets), end="")
    return int(bool(errors) or not allowed.keys().isdisjoint(states.values()))


def print_models(targets: list[str], as_json: bool) -> None:
    from ocrew.router.catalog import family

    if as_json:
        output.print_json({"models": [{"target": target, "family": family(target)} for target in targets]})
    else:
        output.print_table(("TARGET", "FAMILY"), ((target, family(target)) for target in targets))


def ask_tiers(targets: list[str], suggested: dict[str, list[str]]) -> dict[str, list[str]]:
    numbered = {str(number): target for number, target in enumerate(targets, 1)}
    output.print_table(("#", "TARGET"), numbered.items())
    print("\nGive numbers or names in failover order, or press Enter for the suggestion.")
    chosen = {}
    for tier, default in suggested.items():
        while tier not in chosen:
            try:
                words = input(f"{tier} [{' '.join(default)}]: ").replace(",", " ").split()
            except EOFError:
                raise OcrewError("no answer; nothing was changed") from None
            names = [numbered.get(word, word) for word in words] or default
            if unknown := [name for name in names if "/" not in name]:
                print(f"{unknown[0]} is not in the list.")
            else:
                chosen[tier] = names
    return chosen


def print_differences(plan: list[Change], url: str) -> None:
    def text(value: object) -> str:
        return ", ".join(value) or "none" if isinstance(value, list) else str(value).lower()

    for change in plan:
        if change.differences:
            print(output.paint(f"{change.profile.name} at {url}", "bold"))
            for field, (theirs, ours) in change.differences.items():
                print(output.paint(f"  - {field}: {text(theirs)}", "red"))
                print(output.paint(f"  + {field}: {text(ours)}", "green"))
            print(flush=True)


def print_states(plan: list[Change], states: dict[str, str]) -> None:
    rows = ((one.name, states[one.name], ", ".join(one.target_names) or "-") for one, _, _ in plan)
    output.print_table(("PROFILE", "STATE", "TARGETS"), rows, STYLES)


def print_problems(problems: list[Problem], file: Profiles) -> None:
    if problems:
        print()
    for problem in problems:
        severity = output.paint(problem.severity, "red" if problem.severity == "error" else "yellow")
        print(f"{file.document.file}:{problem.line}: {severity}: {problem.message}")


def next_step(errors: set[str], states: set[str], file: Profiles, targets: list[str]) -> str:
    from ocrew.router.catalog import suggest

    if "empty-tier" in errors and not targets:
        return "\nThe router offers no models besides OpenAI's. Connect a provider in its dashboard.\n"
    if "empty-tier" in errors:
        options = (
            shlex.quote(f"{tier}={','.join(names)}") for tier, names in suggest(targets, file.tiers).items()
        )
        command = " \\\n    --set ".join(["  ocrew router --apply", *options])
        offer = output.count(len(targets), "target")
        return f"\nChoose among the router's {offer} with `ocrew router --fill`, or take:\n{command}\n"
    if errors:
        return "\nThe router was not changed.\n"
    if "differs" in states:
        return "\nEvery project on this router shares these profiles. To replace them, add --overwrite.\n"
    return "\nTo create the missing profiles, add --apply.\n" if "missing" in states else ""


def print_json(
    url: str, plan: list[Change], states: dict[str, str], problems: list[Problem], path: str
) -> None:
    profiles = [
        {
            "name": profile.name,
            "state": states[profile.name],
            "targets": profile.target_names,
            "compression": profile.compression,
            "differences": {field: {"router": old, "file": new} for field, (old, new) in differences.items()},
        }
        for profile, _, differences in plan
    ]
    findings = [problem._asdict() | {"file": path} for problem in problems]
    output.print_json({"url": url, "profiles": profiles, "findings": findings})
