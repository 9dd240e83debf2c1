"""Counting votes. A jury scores every option; a majority ballot picks one."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ocrew_guard.ledger.workflow_events import BallotOpened


class Outcome(NamedTuple):
    closed: bool
    winner: str | None
    totals: dict[str, int]

    def __str__(self) -> str:
        totals = ", ".join(f"{option} {total}" for option, total in self.totals.items())
        return f"{self.winner or 'no winner'} ({totals})"


class Ballot(NamedTuple):
    terms: BallotOpened
    votes: dict[str, dict[str, int]]  # by the voter's session, the points given to each option

    def tally(self) -> Outcome:
        totals = Counter(dict.fromkeys(self.terms.options, 0))
        for points in self.votes.values():
            totals.update(points)
        ranking = dict(totals.most_common())
        (leader, most), (_, second_most) = totals.most_common(2)
        everyone_voted = len(self.votes) >= self.terms.voters
        if self.terms.method == "jury":
            won = everyone_voted and most > second_most
        else:
            won = 2 * most > self.terms.voters
        if won:
            return Outcome(True, leader, ranking)
        return Outcome(everyone_voted, None, ranking)

    def votes_missing(self) -> int:
        if self.tally().closed:
            return 0
        return self.terms.voters - len(self.votes)

    def points_of(self, choice: str, scores: list[tuple[str, int]]) -> dict[str, int] | None:
        """The points that a vote gives to each option, or None if it does not fit the ballot."""
        if self.terms.method == "majority":
            return {choice: 1} if choice in self.terms.options else None
        if sorted(option for option, _ in scores) != sorted(self.terms.options):
            return None
        return dict(scores)
