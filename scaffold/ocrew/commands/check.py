"""`ocrew check`: find faults in OpenCode agents and configuration, and repair the unambiguous ones."""

from __future__ import annotations

import argparse
import shutil
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ocrew.inspecting import add_view_arguments, find_opencode_projects, printable, shown_path
from ocrew.output import count, paint, print_json, print_table, with_progress
from ocrew_sync.checks.catalog import CHECKS, SEVERITIES, Finding
from ocrew_sync.checks.project import Options
from ocrew_sync.checks.report import Summary, check_project
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import encode, read_bytes, split_lines
from ocrew_sync.core.workers import in_parallel

if TYPE_CHECKING:
    from ocrew_sync.checks.repair import Repair

STYLES = {"error": "red", "warning": "yellow", "note": "cyan"}
DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="projects, folders of them, or files"
    )
    parser.add_argument(
        "--fix", action="store_true", help="make the unambiguous repairs and show their effect"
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
        _list_checks(args.json)
        return 0
    if args.dry_run and not args.fix:
        raise OcrewError("--dry-run goes with --fix; without it, check writes nothing anyway")
    options = Options(args.opencode, args.personal, args.unattended)
    roots = find_opencode_projects(args.paths or [Path()])
    repairs: list[Repair] = []

    def check(root: Path) -> Summary:
        report = check_project(root, options)
        if args.fix:
            from ocrew_sync.checks.repair import plan_repair

            repairs.append(plan_repair(report))
            if not args.dry_run:
                _write(repairs[-1])
                report = repairs[-1].after
        return report.summary()

    # Projects can share a file, so repairs are made one at a time.
    checked = map(check, roots) if args.fix else in_parallel(check, roots)
    reports = list(with_progress(checked, len(roots), "Checking"))
    # Projects in one repository share its top config, and all share the global one.
    unique = {finding[:6]: finding for report in reports for finding in report.findings}.values()
    findings = [one for one in unique if SEVERITIES.index(one.severity) >= SEVERITIES.index(args.severity)]
    if args.json:
        print_json(_as_json(reports, findings, repairs))
    else:
        for repair in repairs:
            _print_repair(repair, args.dry_run)
        _print_findings(reports, findings, offer_fix=not args.fix)
    if any(finding.id == "unreadable" for finding in findings):
        return 2
    return int(any(finding.severity != "note" for finding in findings))


def _write(repair: Repair) -> None:
    from ocrew_sync.project.folder import replace_file

    for path, (_, text) in repair.texts.items():
        replace_file(path.resolve(), encode(text, like=read_bytes(path)))


def _list_checks(as_json: bool) -> None:
    if as_json:
        print_json({"checks": [{"id": name, **check._asdict()} for name, check in CHECKS.items()]})
    else:
        rows = [(name, check.severity, check.title) for name, check in CHECKS.items()]
        print_table(("id", "at worst", "finds"), rows, STYLES)


def _finding_json(finding: Finding) -> dict[str, Any]:
    fields = finding._asdict() | {"file": shown_path(finding.file)}
    del fields["fix"]
    return fields


def _as_json(reports: list[Summary], findings: list[Finding], repairs: list[Repair]) -> dict[str, Any]:
    return {
        "projects": [{"path": shown_path(report.root), "opencode": report.lines} for report in reports],
        "findings": list(map(_finding_json, findings)),
        "waived": [
            _finding_json(one) | {"reason": reason} for report in reports for one, reason in report.waived
        ],
        "fixed": [_finding_json(finding) for repair in repairs for finding in repair.fixed],
        "effects": [effect._asdict() for repair in repairs for effect in repair.effects],
    }


def _print_repair(repair: Repair, dry_run: bool) -> None:
    from difflib import unified_diff

    for path, (old, new) in repair.texts.items():
        checks = dict.fromkeys(finding.id for finding in repair.fixed if finding.file == str(path))
        title = f"{'Would fix' if dry_run else 'Fixed'} {shown_path(path)} ({', '.join(checks)})"
        print(paint(printable(title), "bold"))
        for line in list(unified_diff(split_lines(old), split_lines(new), n=1))[2:]:
            print(f"  {paint(printable(line.rstrip()), DIFF_STYLES.get(line[0]))}")
    if repair.texts:
        print("Change in effect:" if repair.effects else "No call is decided differently.")
        for subject, before, after, lines in repair.effects:
            only = f" (OpenCode {lines[0]})" if len(lines) < len(repair.after.project.lines) else ""
            print(printable(f"  {subject}: {before} -> {after}{only}"))
        print()


def _print_findings(reports: list[Summary], findings: list[Finding], offer_fix: bool) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    for finding in findings:
        place = printable(f"{shown_path(finding.file)}:{finding.line}:")
        print(paint(place, "bold"), paint(finding.severity, STYLES[finding.severity]), f"[{finding.id}]")
        from textwrap import wrap

        for text in (finding.message, f"Remedy: {finding.remedy}"):
            lines = wrap(printable(text), width - 2, break_on_hyphens=False)
            print("".join(f"  {line}\n" for line in lines), end="")
        print()
    tally = Counter(finding.severity for finding in findings)
    parts = [count(tally[severity], severity) for severity in reversed(SEVERITIES) if tally[severity]]
    files = {path for report in reports for path in report.files}
    waived = sum(len(report.waived) for report in reports)
    scope = f"{count(len(files), 'file')} of {count(len(reports), 'project')}"
    summary = f"{', '.join(parts) or 'No findings'} in {scope}"
    print(f"{summary}; {waived} waived." if waived else f"{summary}.")
    if offer_fix and (fixable := sum(finding.fixable for finding in findings)):
        print(f"`ocrew check --fix` repairs {fixable} of them.")
