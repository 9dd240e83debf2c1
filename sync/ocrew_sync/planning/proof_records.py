"""What the proof finds, and what it remembers from one run to the next."""

from typing import Literal, NamedTuple

from ocrew_guard.rules.wildcard import contains

Origin = Literal["house", "template"]
# Stands where an agent's name would, for the rules that every agent starts from.
PROJECT_WIDE = "(project)"
# An agent, a tool and a pattern.
DenyKey = tuple[str, str, str]


class Declined(NamedTuple):
    """A deny that a person chose to go without, for the calls that `open_tool` and `open_pattern` match."""

    agent: str
    tool: str
    pattern: str
    origin: Origin
    open_tool: str
    open_pattern: str

    def covers(self, other: "Declined") -> bool:
        """Declining the template's deny does not decline a house deny of the same calls."""
        return (
            (self.agent, self.tool, self.pattern) == (other.agent, other.tool, other.pattern)
            and self.origin in ("house", other.origin)
            and contains(self.open_tool, other.open_tool)
            and (self.open_pattern == self.pattern or contains(self.open_pattern, other.open_pattern))
        )

    def __str__(self) -> str:
        text = f"{self.agent}: the {self.origin} deny of {self.tool} `{self.pattern}`"
        if (self.open_tool, self.open_pattern) != (self.tool, self.pattern):
            text += f", for {self.open_tool} `{self.open_pattern}`"
        return text


class Placed(NamedTuple):
    """A deny that sync wrote among the owner's own rules, under the keys `at`, and will take out again."""

    agent: str
    tool: str
    pattern: str
    file: str
    at: tuple[str, ...]
    written_pattern: str


class Breach(NamedTuple):
    """A deny that fails on the major version `opencode`: the rule at `file` lets `example` through."""

    agent: str
    tool: str
    pattern: str
    origin: Origin
    opencode: int
    example: str
    file: str
    line: int


class Proof(NamedTuple):
    """`denies` counts each deny once for each agent that it names."""

    agents: int = 0
    denies: int = 0
    breaches: tuple[Breach, ...] = ()
    declined: tuple[Declined, ...] = ()
    unreadable: tuple[str, ...] = ()

    @property
    def holds(self) -> bool:
        return not self.breaches and not self.unreadable
