"""Show what `check` found and repaired."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import unified_diff
from pathlib import Path
from textwrap import wrap
from typing import Any, NamedTuple

from ocrew.inspecting import printable, shown_path
from ocrew.output import count, paint, print_json, print_table
from ocrew_sync.checks.catalog import CHECKS, SEVERITIES, Finding
from ocrew_sync.checks.edits import Edit
from ocrew_sync.checks.repair import Held
from ocrew_sync.checks.repair_effects import Effect
from ocrew_sync.checks.report import Summary
from ocrew_sync.core.text import split_lines

STYLES = {"error": "red", "warning": "yellow", "note": "cyan"}
DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
MOST_COLUMNS = 100

# The repairs that `--fix` holds back, by their file and edit.
HeldRepairs = dict[tuple[str, Edit | None], Held]


class Checked(NamedTuple):
    """One project. `texts` holds each repaired file's old and new text."""

    summary: Summary
    held: Sequence[Held] = ()
    fixed: Sequence[Finding] = ()
    texts: Mapping[Path, tuple[str, str]] | None = None
    effects: Sequence[Effect] = ()


def print_checks(as_json: bool) -> None:
    if as_json:
        print_json({"checks": [{"id": name, **check._asdict()} for name, check in CHECKS.items()]})
    else:
        rows = [(name, check.severity, check.title) for name, check in CHECKS.items()]
        print_table(("id", "at worst", "finds"), rows, STYLES)


def _held_repairs(projects: Sequence[Checked]) -> HeldRepairs:
    repairs: HeldRepairs = {}
    for project in projects:
        for held in project.held:
            repairs[held.finding.file, held.finding.fix] = held
    return repairs


def _is_fixable(finding: Finding, held: HeldRepairs) -> bool:
    return finding.fix is not None and (finding.file, finding.fix) not in held


def checked_as_json(projects: Sequence[Checked], findings: Sequence[Finding]) -> dict[str, Any]:
    held = _held_repairs(projects)

    def as_json(finding: Finding) -> dict[str, Any]:
        fields = finding._asdict() | {"file": shown_path(finding.file), "fixable": _is_fixable(finding, held)}
        del fields["fix"]
        return fields

    result: dict[str, list[Any]] = {
        "projects": [],
        "findings": [as_json(finding) for finding in findings],
        "waived": [],
        "fixed": [],
        "held": [],
        "effects": [],
    }
    for project in projects:
        summary = project.summary
        result["projects"].append({"path": shown_path(summary.root), "opencode": summary.majors})
        for finding, reason in summary.waived:
            result["waived"].append(as_json(finding) | {"reason": reason})
        result["fixed"] += [as_json(finding) for finding in project.fixed]
        for repair in project.held:
            why = {"reason": repair.reason, "widens": repair.widens}
            result["held"].append(as_json(repair.finding) | why)
        for subject, before, after, majors in project.effects:
            result["effects"].append({"subject": subject, "before": before, "after": after, "lines": majors})
    return result


def print_checked(projects: Sequence[Checked], findings: Sequence[Finding], fix: bool, dry_run: bool) -> None:
    for project in projects:
        _print_repair(project, "Would fix" if dry_run else "Fixed")
    held = _held_repairs(projects)
    width = min(shutil.get_terminal_size().columns, MOST_COLUMNS)
    for finding in findings:
        _print_finding(finding, held.get((finding.file, finding.fix)), width)
    print(_totals(projects, findings))
    fixable = sum(_is_fixable(finding, held) for finding in findings)
    if fixable and not fix:
        print(f"`ocrew check --fix` repairs {fixable} of them.")


def _print_repair(project: Checked, verb: str) -> None:
    if not project.texts:
        return
    checks_by_file: dict[str, list[str]] = {}
    for finding in project.fixed:
        checks_by_file.setdefault(finding.file, []).append(finding.id)
    for path, (old, new) in project.texts.items():
        checks = ", ".join(dict.fromkeys(checks_by_file[str(path)]))
        print(paint(printable(f"{verb} {shown_path(path)} ({checks})"), "bold"))
        _print_diff(old, new)
    print("Change in effect:" if project.effects else "No call is decided differently.")
    for effect in project.effects:
        text = f"  {effect.subject}: {effect.before} -> {effect.after}"
        if len(effect.majors) < len(project.summary.majors):
            text += f" (OpenCode {effect.majors[0]})"
        print(printable(text))
    print()


def _print_diff(old: str, new: str) -> None:
    diff = list(unified_diff(split_lines(old), split_lines(new), n=1))
    for line in diff[2:]:  # the first two would name the files
        style = DIFF_STYLES.get(line[0])
        print("  " + paint(printable(line.rstrip()), style))


def _print_finding(finding: Finding, held: Held | None, width: int) -> None:
    place = printable(f"{shown_path(finding.file)}:{finding.line}:")
    print(paint(place, "bold"), paint(finding.severity, STYLES[finding.severity]), f"[{finding.id}]")
    paragraphs = [finding.message, f"Remedy: {finding.remedy}"]
    if held:
        offer = " If that is meant, pass --fix --widen." if held.widens else ""
        paragraphs.append(f"--fix leaves this, because it would {held.reason}.{offer}")
    for text in paragraphs:
        for line in wrap(printable(text), width - 2, break_on_hyphens=False):
            print(f"  {line}")
    print()


def _totals(projects: Sequence[Checked], findings: Sequence[Finding]) -> str:
    tally = Counter(finding.severity for finding in findings)
    parts = [count(tally[severity], severity) for severity in reversed(SEVERITIES) if tally[severity]]
    files = {path for project in projects for path in project.summary.files}
    waived = sum(len(project.summary.waived) for project in projects)
    scope = f"{count(len(files), 'file')} of {count(len(projects), 'project')}"
    text = f"{', '.join(parts) or 'No findings'} in {scope}"
    if waived:
        text += f"; {waived} waived"
    return f"{text}."
