"""Merging review findings that say the same thing about the same place."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.events import Remark
from ocrew_guard.ledger.workflow_events import BallotOpened

QUORUM = 3
NEARBY_LINES = 5
SHARED_WORDS = 0.5
FILLER = frozenset(
    ("a", "an", "and", "are", "at", "be", "for", "in", "is", "it", "of", "on", "the", "this", "to")
)


class Finding(NamedTuple):
    path: str
    line: int
    message: str
    blocking: bool
    reporters: list[str]  # the reviewers' sessions
    id: str = ""


def from_remark(remark: Remark, session: str) -> Finding:
    blocking = remark.severity == "blocking"
    return Finding(remark.file, remark.line or 0, one_line(remark.problem), blocking, [session])


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each group of duplicates. It blocks if any of them does, and names all reporters."""
    merged: list[Finding] = []
    for finding in findings:
        for place, known in enumerate(merged):
            if _same(known, finding):
                merged[place] = _joined(known, finding)
                break
        else:
            merged.append(finding)
    return merged


def quorum_on(finding: Finding) -> BallotOpened:
    question = f"Must this block the commit? {finding.path}: {finding.message}"
    return BallotOpened(finding.id, question, "majority", ["uphold", "dismiss"], QUORUM)


def _same(one: Finding, other: Finding) -> bool:
    if one.path != other.path:
        return False
    if one.line and other.line and abs(one.line - other.line) > NEARBY_LINES:
        return False
    mine, theirs = _words(one), _words(other)
    return len(mine & theirs) >= SHARED_WORDS * len(mine | theirs)


def _words(finding: Finding) -> set[str]:
    return set(re.findall(r"\w+", finding.message.lower())) - FILLER


def _joined(known: Finding, duplicate: Finding) -> Finding:
    known = known._replace(reporters=sorted({*known.reporters, *duplicate.reporters}))
    if duplicate.blocking and not known.blocking:
        return known._replace(blocking=True, message=duplicate.message)
    return known
