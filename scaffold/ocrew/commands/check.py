"""`ocrew check`: find faults in OpenCode agents and configuration, and repair the unambiguous ones."""

import argparse
from pathlib import Path

from ocrew.check_report import Checked, checked_as_json, print_checked, print_checks
from ocrew.inspecting import add_view_arguments, find_opencode_projects, for_each_project
from ocrew.output import print_json, with_progress
from ocrew_sync.checks.catalog import SEVERITIES, Finding
from ocrew_sync.checks.project import Options
from ocrew_sync.checks.repair import Repair, plan_repair
from ocrew_sync.checks.report import check_project
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.staging import replace_file
from ocrew_sync.core.text import encode, read_bytes
from ocrew_sync.permissions.memo import Memo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="projects, folders of them, or files"
    )
    parser.add_argument(
        "--fix", action="store_true", help="make the unambiguous repairs and show their effect"
    )
    parser.add_argument(
        "--widen", action="store_true", help="with --fix, also repairs that let an agent do more"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="with --fix, show the repairs but write nothing"
    )
    parser.add_argument(
        "--severity", choices=SEVERITIES, default="note", help="leave out findings below this"
    )
    parser.add_argument("--unattended", action="store_true", help="count every reachable `ask` as an error")
    parser.add_argument("--list", action="store_true", help="list the checks")
    add_view_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.list:
        print_checks(args.json)
        return 0
    if (args.dry_run or args.widen) and not args.fix:
        raise OcrewError("--dry-run and --widen go with --fix; without it, check writes nothing anyway")
    options, memo = Options(args.opencode, args.personal, args.unattended), Memo()
    roots, unreadable = find_opencode_projects(args.paths or [Path()])

    def check(root: Path) -> Checked:
        report = check_project(root, options, memo=memo)
        if not any(finding.fix for finding in report.findings):
            return Checked(report.summary())
        # Without --fix the repair is planned too, since only its effect shows whether it would be made.
        repair = plan_repair(report, args.widen)
        if not args.fix:
            return Checked(report.summary(), held=repair.held)
        if not args.dry_run:
            _write(repair)
            report = repair.after
        return Checked(report.summary(), repair.held, repair.fixed, repair.texts, repair.effects)

    # Projects can share a file, so repairs are made one at a time.
    checking = map(check, roots) if args.fix else for_each_project(check, roots)
    projects = list(with_progress(checking, len(roots), "Checking"))
    findings = _findings_to_show(projects, args.severity)
    if args.json:
        print_json(checked_as_json(projects, findings))
    else:
        print_checked(projects, findings, args.fix, args.dry_run)
    if unreadable or any(finding.id == "unreadable" for finding in findings):
        return 2
    return int(any(finding.severity != "note" for finding in findings))


def _findings_to_show(projects: list[Checked], least_severity: str) -> list[Finding]:
    """Projects in one repository share its top config, and all share the global one."""
    shown = SEVERITIES[SEVERITIES.index(least_severity) :]
    unique = {}
    for project in projects:
        for finding in project.summary.findings:
            if finding.severity in shown:
                unique[finding._replace(fix=None)] = finding
    return list(unique.values())


def _write(repair: Repair) -> None:
    for path, (_, text) in repair.texts.items():
        replace_file(path, encode(text, like=read_bytes(path)))
