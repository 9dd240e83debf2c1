"""Merging review findings that say the same thing about the same place."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ocrew_guard.workflow.ballots import tally
from ocrew_guard.workflow.wording import one_line

Finding = dict[str, Any]

QUORUM = 3
NEARBY_LINES = 5
SHARED_WORDS = 0.5
FILLER = frozenset(
    ("a", "an", "and", "are", "at", "be", "for", "in", "is", "it", "of", "on", "the", "this", "to")
)


def _words(finding: Finding) -> set[str]:
    return set(re.findall(r"\w+", finding["message"].lower())) - FILLER


def same(one: Finding, other: Finding) -> bool:
    if one["path"] != other["path"]:
        return False
    if one["line"] and other["line"] and abs(one["line"] - other["line"]) > NEARBY_LINES:
        return False
    mine, theirs = _words(one), _words(other)
    return len(mine & theirs) >= SHARED_WORDS * len(mine | theirs)


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each group of duplicates. It blocks if any of them does, and names all reporters."""
    merged: list[Finding] = []
    for finding in findings:
        twin = next((known for known in merged if same(known, finding)), None)
        if twin is None:
            merged.append(dict(finding))
            continue
        twin["reporters"] = sorted({*twin["reporters"], *finding["reporters"]})
        if finding["blocking"] and not twin["blocking"]:
            twin.update(blocking=True, message=finding["message"])
    return merged


def is_dismissed(board: dict[str, Any], finding: Finding) -> bool:
    ballot = board["ballots"].get(finding.get("id"))
    return ballot is not None and tally(ballot).winner == "dismiss"


def standing(board: dict[str, Any]) -> list[Finding]:
    return [one for one in board["findings"] if one["blocking"] and not is_dismissed(board, one)]


def after_review(board: dict[str, Any], review: dict[str, Any]) -> list[Finding]:
    """Reviews of the same content add up. New content, or the same reviewer again, replaces a review."""
    reviewer = review["session"]
    same_content = review["digests"] == board["reviewed"]
    kept = [
        one
        for one in board["findings"]
        if is_dismissed(board, one) or (same_content and one["reporters"] != [reviewer])
    ]
    new = [
        {
            "path": one["file"],
            "line": one.get("line", 0),
            "message": one_line(one["problem"]),
            "blocking": one["severity"] == "blocking",
            "reporters": [reviewer],
        }
        for one in review["findings"]
    ]
    return sorted(merge([*kept, *new]), key=lambda one: not one["blocking"])


def quorum_on(finding: Finding) -> dict[str, Any]:
    question = f"Must this block the commit? {finding['path']}: {finding['message']}"
    return {"question": question, "method": "majority", "options": ["uphold", "dismiss"], "voters": QUORUM}
