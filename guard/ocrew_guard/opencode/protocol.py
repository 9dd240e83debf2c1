"""What the plugin asks the guard, and what the guard answers. Each request also names its agent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from ocrew_guard.core.records import EMPTY, Key
from ocrew_guard.core.schema import Schema
from ocrew_guard.policy import watch
from ocrew_guard.workflow.caps import ModelUsage


class Request(NamedTuple):
    event: str
    role: str = ""
    session: str = ""
    parent: str = ""
    pid: int = 0
    tool: str = ""
    unanswered: Sequence[str] = ()  # the calls during which the guard failed, each as `SESSION ID`


class ToolOffer(NamedTuple):
    name: str
    description: str
    input: Schema


class ScriptCommand(NamedTuple):
    name: str
    description: str
    agent: str


class StartAnswer(NamedTuple):
    python: str
    shell: str
    prefix: str
    roles: Sequence[str]
    router: str
    tools: list[ToolOffer]
    commands: list[ScriptCommand]


class Prompt(NamedTuple):
    text: str = ""
    typed: Sequence[str] = ()
    attached: Sequence[str] = ()  # the texts of attached files
    files: Sequence[str] = ()  # their paths
    task: str = ""  # the title that a delegation gave it
    command: str | None = None  # None where OpenCode does not tell
    wants_result: bool = False  # a script has given this subagent a schema
    rulebook: Any = None  # as in ToolCall


class PromptAnswer(NamedTuple):
    add: str
    typed: list[str]
    attached: list[str]
    detach: list[str]
    withheld: Sequence[str]  # the tools that this turn is not offered


class ShellMemo(NamedTuple):
    snapshot: watch.Snapshot
    mark: str  # the file that marks a running shell which has no sandbox


class Memo(NamedTuple):
    """What the guard noted before a call. The plugin hands it back afterwards."""

    tracked: str = ""  # the id under which the tracker follows the call
    claimed: Sequence[str] = ()
    shell: ShellMemo | None = None


class ToolCall(NamedTuple):
    tool: str
    args: Mapping[str, Any] = EMPTY
    id: str = ""
    directory: str = ""
    opencode_major: Annotated[int, Key("major")] = 0
    rulebook: Any = None  # the Rulebook that the worker adds, which is no JSON
    # Once the call has run:
    memo: Memo = Memo()
    ok: bool = True
    texts: Sequence[str] = ()


class BeforeAnswer(NamedTuple):
    memo: Memo
    args: dict[str, Any] | None = None  # if the guard changed them
    launch: str | None = None  # the script that runs a shell command


class AfterAnswer(NamedTuple):
    texts: list[str]
    note: str


class ToolAnswer(NamedTuple):
    text: str


class Idle(NamedTuple):
    usage: ModelUsage = EMPTY
    reply: str = ""  # a subagent's closing reply


class Outcome(NamedTuple):
    child: str  # the subagent's session


class Refused(NamedTuple):
    refuse: str
