"""Comments that accept a finding: `ocrew-waive ID: REASON`, or `ocrew-waive-file ID: REASON`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_sync.checks.catalog import CHECKS, Finding, Place, found
from ocrew_sync.permissions.source_file import Source
from ocrew_sync.permissions.spelling import closest

WAIVER = re.compile(r"(?:^|\s)(?:#|//|<!--)[ \t]*+ocrew-waive(-file)?\b[ \t:]*+([\w-]*+)[ \t:]*+(.*)")
COMMENT_LINE = re.compile(r"\s*(#|//|<!--)")
NOT_WAIVABLE = ("unreadable", "bad-waiver")


class Waiver(NamedTuple):
    """`target` is the line that it covers, or None for the whole file."""

    file: str
    line: int
    target: int | None
    check: str
    reason: str


class Waived(NamedTuple):
    finding: Finding
    reason: str


def waivers_in(source: Source) -> Iterator[Waiver]:
    if not source.own or "ocrew-waive" not in source.text:
        return
    lines = source.text.split("\n")
    for index, text in enumerate(lines):
        if comment := WAIVER.search(text):
            for_file, check, reason = comment.groups()
            target = None if for_file else _next_line_with_content(lines, index) + 1
            yield Waiver(
                str(source.path), index + 1, target, check, reason.strip().removesuffix("-->").strip()
            )


def _next_line_with_content(lines: list[str], start: int) -> int:
    for index in range(start, len(lines)):
        if not COMMENT_LINE.match(lines[index]):
            return index
    return start


def apply_waivers(findings: list[Finding], sources: list[Source]) -> tuple[list[Finding], list[Waived]]:
    """The findings that stand, with those about faulty waivers, and the waived ones."""
    standing, waived, faults = findings, [], []
    for source in sources:
        for waiver in waivers_in(source):
            covered = [finding for finding in standing if _covers(waiver, finding)]
            if fault := _fault_of(waiver, covers_any=bool(covered)):
                faults.append(fault)
            else:
                standing = [finding for finding in standing if not _covers(waiver, finding)]
                waived += [Waived(finding, waiver.reason) for finding in covered]
    return standing + faults, waived


def _covers(waiver: Waiver, finding: Finding) -> bool:
    return (
        finding.id == waiver.check and finding.file == waiver.file and waiver.target in (None, finding.line)
    )


def _fault_of(waiver: Waiver, covers_any: bool) -> Finding | None:
    place = Place(waiver.file, waiver.line)
    if waiver.check not in CHECKS or waiver.check in NOT_WAIVABLE:
        near = closest(waiver.check, [check for check in CHECKS if check not in NOT_WAIVABLE])
        remedy = f"Did you mean `{near}`?" if near else "`ocrew check --list` shows the ids."
        return found("bad-waiver", place, f"`{waiver.check}` is no check that can be waived.", remedy)
    if not any(map(str.isalnum, waiver.reason)):
        remedy = f"Write `ocrew-waive {waiver.check}: why this is right here`."
        return found("bad-waiver", place, "A waiver without a reason does not count.", remedy)
    if not covers_any:
        return found("bad-waiver", place, "This waiver covers no finding.", "Remove it.", "note")
    return None
