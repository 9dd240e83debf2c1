"""The command line of the steps."""

from __future__ import annotations

import argparse
import json
import sys

from ocrew_guard.ci import commits, leaks, project_tests, release, stack_steps
from ocrew_guard.ci.runner import Failed, annotate
from ocrew_guard.ci.stacks import read_stacks
from ocrew_guard.core import settings
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project


def parse_arguments(stack_names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -I .ocrew/ci")
    steps = parser.add_subparsers(dest="step", required=True)
    for name, summary in (("install", "install the dependencies"), ("lint", "run the linters")):
        steps.add_parser(name, help=summary).add_argument("stacks", nargs="+", choices=stack_names)
    steps.add_parser("test", help="run the project's test command")
    rules = steps.add_parser("rules", help="check commits for gates, protected files and secrets")
    rules.add_argument("head", nargs="?", default="HEAD")
    rules.add_argument("--base", default="", help="leave out this commit and its history")
    steps.add_parser("image", help="build and push the image of this tag")
    steps.add_parser("release", help="publish the release of this tag")
    return parser.parse_args()


def check_rules(project: Project, trusted: settings.Settings, base: str, head: str) -> None:
    span = ("--end-of-options", f"{base}..{head}" if base else head, "--")
    findings = [*commits.check(project, trusted, span), *leaks.scan(project, trusted, span)]
    for finding in findings:
        annotate(finding)
    errors = sum(finding.severity == "error" for finding in findings)
    print(f"Commits checked: {git(project, 'rev-list', '--count', *span)}. Errors: {errors}.")
    if errors:
        raise Failed("the commits break the crew's rules")


def main(own_root: str, stack_records: str) -> int:
    """`own_root` holds this code and the settings to trust: for `rules`, the base branch's."""
    stacks = read_stacks(json.loads(stack_records))
    args = parse_arguments(list(stacks))
    try:
        project = Project(".")
        if args.step == "rules":
            check_rules(project, settings.load(own_root), args.base, args.head)
        elif args.step == "test":
            project_tests.run(project)
        elif args.step == "image":
            release.push_image(project)
        elif args.step == "release":
            release.publish(project)
        else:
            stack_steps.run(project, args.step, [stacks[name] for name in args.stacks])
    except (Failed, GuardError) as error:
        print(f"ocrew: {error}", file=sys.stderr)
        return 1 if isinstance(error, Failed) else 2
    return 0
