"""Counting votes. A jury scores every option; a majority ballot picks one."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

Ballot = dict[str, Any]

TOP_SCORE = 10


class Outcome(NamedTuple):
    closed: bool
    winner: str | None
    totals: dict[str, int]

    def __str__(self) -> str:
        totals = ", ".join(f"{option} {total}" for option, total in self.totals.items())
        return f"{self.winner or 'no winner'} ({totals})"


def tally(ballot: Ballot) -> Outcome:
    totals = Counter(dict.fromkeys(ballot["options"], 0))
    for vote in ballot["votes"].values():
        totals.update(vote)
    (leader, most), (_, second) = totals.most_common(2)
    everyone_voted = len(ballot["votes"]) >= ballot["voters"]
    is_jury = ballot["method"] == "jury"
    won = (everyone_voted and most > second) if is_jury else 2 * most > ballot["voters"]
    return Outcome(won or everyone_voted, leader if won else None, dict(totals.most_common()))


def votes_missing(ballot: Ballot) -> int:
    return 0 if tally(ballot).closed else int(ballot["voters"]) - len(ballot["votes"])


def read_vote(ballot: Ballot, choice: str | None, scores: list[dict[str, Any]]) -> dict[str, int] | None:
    """The points that a vote gives to each option, or None if it does not fit the ballot."""
    if ballot["method"] == "majority":
        return {choice: 1} if choice is not None and choice in ballot["options"] else None
    if sorted(entry["option"] for entry in scores) != sorted(ballot["options"]):
        return None
    return {entry["option"]: entry["score"] for entry in scores}
