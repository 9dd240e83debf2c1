"""A job is one turn of a subagent that code starts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable, Literal, NamedTuple

# Returns a handed-in value as it counts, or raises a Refusal that says what is wrong with it.
Check = Callable[[Any], Any]
# The call with which a job is done. Its turn ends there, since a further model request would only say so.
LastCall = Literal["", "verdict", "commit", "vote", "result"]


class Job(NamedTuple):
    role: str
    brief: str
    title: str
    paths: Sequence[str] = ()  # claimed for its turn
    attached: Sequence[str] = ()  # files whose text is sent with the brief
    tier: str = ""
    check: Check | None = None  # of the value that it must hand in through crew_result
    is_private: bool = False  # its reply stays out of the state
    ends_with: LastCall = ""
    withheld: Sequence[str] = ()  # tools of its role that it is not offered
    key: str = ""  # names the job across runs, so that one that was cut off resumes its session


class Ending(NamedTuple):
    kind: Literal["finished", "failed", "refused"]
    text: str  # the reply, or the reason
    value: Any = None
    escalations: Sequence[str] = ()  # those that the subagent raised
