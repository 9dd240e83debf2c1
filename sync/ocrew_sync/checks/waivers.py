"""Comments that accept a finding: `ocrew-waive ID: REASON`, or `ocrew-waive-file ID: REASON`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_sync.checks.catalog import CHECKS, Finding, found
from ocrew_sync.permissions.sources import Source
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


def waivers_in(source: Source) -> Iterator[Waiver]:
    lines = source.text.split("\n") if "ocrew-waive" in source.text else []
    for index, text in enumerate(lines):
        if comment := WAIVER.search(text):
            target = next((at for at in range(index, len(lines)) if not COMMENT_LINE.match(lines[at])), index)
            reason = comment[3].strip().removesuffix("-->").strip()
            yield Waiver(str(source.path), index + 1, None if comment[1] else target + 1, comment[2], reason)


def apply_waivers(
    findings: list[Finding], sources: list[Source]
) -> tuple[list[Finding], list[tuple[Finding, str]]]:
    """The findings that stand, and the waived ones with their reasons."""
    standing, waived, faults = findings, [], []
    for waiver in (waiver for source in sources if source.own for waiver in waivers_in(source)):
        place = waiver.file, waiver.line
        if waiver.check not in CHECKS or waiver.check in NOT_WAIVABLE:
            near = closest(waiver.check, set(CHECKS) - set(NOT_WAIVABLE))
            remedy = f"Did you mean `{near}`?" if near else "`ocrew check --list` shows the ids."
            faults.append(
                found("bad-waiver", place, f"`{waiver.check}` is no check that can be waived.", remedy)
            )
        elif not any(map(str.isalnum, waiver.reason)):
            remedy = f"Write `ocrew-waive {waiver.check}: why this is right here`."
            faults.append(found("bad-waiver", place, "A waiver without a reason does not count.", remedy))
        else:
            covered = [
                finding
                for finding in standing
                if (finding.id, finding.file) == (waiver.check, waiver.file)
                and waiver.target in (None, finding.line)
            ]
            standing = [finding for finding in standing if finding not in covered]
            waived += [(finding, waiver.reason) for finding in covered]
            if not covered:
                faults.append(
                    found("bad-waiver", place, "This waiver covers no finding.", "Remove it.", "note")
                )
    return standing + faults, waived
