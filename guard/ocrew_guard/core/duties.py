"""Which role does what. The settings say so, since a project may rename, add and drop roles."""

from __future__ import annotations

from typing import NamedTuple

# OpenCode's own agents, which a person talks to. They are no part of the crew, and have no budget.
PERSONAL_AGENTS = ("build", "plan")


class Duties(NamedTuple):
    """A duty that no role holds is blank."""

    lead: str = ""
    researcher: str = ""
    tester: str = ""
    reviewer: str = ""
    committer: str = ""
    read_only: tuple[str, ...] = ()

    @property
    def closers(self) -> tuple[str, ...]:
        """The roles that finish a run, in the order in which it needs them."""
        holders = (self.tester, self.reviewer, self.committer)
        return tuple(dict.fromkeys(role for role in holders if role))

    def is_author(self, role: str) -> bool:
        """Whether the role writes what the gates then judge."""
        return role not in ("", self.lead, self.researcher, *self.closers, *self.read_only)
