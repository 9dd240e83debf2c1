"""A job is one turn of a fresh subagent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable, Literal, NamedTuple

# Returns a handed-in value as it counts, or raises a Refusal that says what is wrong with it.
Check = Callable[[Any], Any]


class Job(NamedTuple):
    role: str
    brief: str
    title: str
    paths: Sequence[str] = ()  # claimed for its turn
    tier: str = ""
    check: Check | None = None  # with one, it must hand in a value through crew_result
    is_private: bool = False  # its reply stays out of the state


class Ending(NamedTuple):
    kind: Literal["finished", "failed", "refused"]
    text: str  # the reply, or the reason
    value: Any = None
    escalations: Sequence[str] = ()  # those that the subagent raised
