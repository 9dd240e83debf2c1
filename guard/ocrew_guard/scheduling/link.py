"""What the scheduler and the plugin say to each other while a run lasts. guard/plugin/subagents.js obeys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable, Literal, NamedTuple, Protocol


class Order(NamedTuple):
    """`open` makes a job's session, `prompt` sends it a text, and `close` ends its turn.

    `accept` and `reject` answer a call of crew_result.
    """

    order: Literal["open", "prompt", "close", "accept", "reject"]
    job: int
    text: str = ""  # for `open`, the title
    role: str = ""
    model: str = ""  # in place of the role's own
    ends_with: str = ""  # as in Job
    withheld: Sequence[str] = ()
    session: str = ""  # one that was cut off, to use in place of a new one if OpenCode still has it


class News(NamedTuple):
    news: Literal["opened", "replied", "handed_in", "refused", "failed", "closed"]
    job: int
    text: str = ""  # the session's id, the reply or the reason
    value: Any = None


class Link(Protocol):
    def send(self, order: Order) -> None: ...

    def listen(self, hear: Callable[[News], None]) -> None:
        """From now on, call `hear` with all news. It may be called from any thread."""
