"""The lines of JSON between the guard and `ocrew script serve`, which runs the script."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

# A project's guard and the installed ocrew may be of different releases. They work together if this is equal.
PROTOCOL = 1


class Start(NamedTuple):
    """The guard's first line."""

    script: str
    args: str
    began: float
    agents: Sequence[str]  # all that OpenCode knows
    roles: dict[str, Any]  # the script's variable of this name


class AgentCall(NamedTuple):
    role: str
    prompt: str
    schema: Any = None
    tier: str = ""
    paths: Sequence[str] = ()


class ToRunner(NamedTuple):
    """`answer` ends the script's call with this number. `check` asks whether a value fits a schema."""

    kind: Literal["answer", "check"]
    number: int = 0
    value: Any = None
    schema: Any = None


class FromRunner(NamedTuple):
    """`sound` says that the script has passed its checks, `mistaken` that it has not and did not start."""

    kind: Literal[
        "mistaken",
        "sound",
        "agent",
        "test",
        "gates",
        "findings",
        "budget",
        "phase",
        "checked",
        "done",
        "broke",
    ]
    number: int = 0
    text: str = ""  # a phase's name, the result, or what is wrong
    value: Any = None  # of `checked`, the value as it counts
    call: AgentCall | None = None


class Example(NamedTuple):
    name: str
    text: str


class Installed(NamedTuple):
    """What `ocrew script describe` prints."""

    protocol: int
    examples: list[Example]
