"""The answer to "may this agent make this call?", on each OpenCode major version and behind it the guard."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.calls import Verdict, judge
from ocrew_sync.permissions.defaults import TOOLS, tool_on
from ocrew_sync.permissions.guard import Guard, Judgement, read_guard
from ocrew_sync.permissions.layers import Agent, Setup, has_list_syntax, load
from ocrew_sync.permissions.searches import Call
from ocrew_sync.permissions.sources import MAJORS, Sources
from ocrew_sync.permissions.spelling import closest, tool_meant

NEED_INPUT = ("bash", "read", "edit", "task")


class Answer(NamedTuple):
    setup: Setup
    agent: Agent
    verdict: Verdict
    judgement: Judgement

    @property
    def outcome(self) -> str:
        return "deny" if self.judgement.refusal else self.verdict.action


class Explanation(NamedTuple):
    answers: list[Answer]
    notes: list[str]

    @property
    def guard(self) -> str | None:
        """Why the guard refuses a call that OpenCode's rules let through."""
        for answer in self.answers:
            if answer.verdict.action != "deny":
                return answer.judgement.refusal
        return None

    @property
    def outcome(self) -> str:
        """What becomes of the call, by the rules and the guard together."""
        return "deny" if self.guard else self.answers[0].verdict.action

    @property
    def differs(self) -> bool:
        return len({answer.verdict.action for answer in self.answers}) > 1


def setups_for(sources: Sources, major: int | None) -> list[Setup]:
    """Both major versions, unless one is chosen or the config is written for OpenCode 2 alone."""
    if major:
        return [load(sources, major)]
    first, second = (load(sources, one) for one in MAJORS)
    return [second] if written_for_2(first) else [first, second]


def written_for_2(setup: Setup) -> bool:
    return any(
        has_list_syntax(one) and isinstance(one.value["permissions"], list) for one in setup.definitions
    )


def usable_setups(sources: Sources, major: int | None) -> list[Setup]:
    for source in sources.files:
        if source.error and source.unreadable:
            raise OcrewError(source.error.cause, sources.whole_path(str(source.path)), source.error.line)
    setups = setups_for(sources, major)
    for setup in setups:
        if error := setup.fatal:
            advice = "OpenCode 1 does not start; run `ocrew check`, or pass --opencode 2"
            raise OcrewError(f"{error.cause}\n  {advice}", sources.whole_path(str(error.file)), error.line)
    return setups


def checked_call(tool: str, text: str | None) -> Call:
    """The call that a person named, with its tool under OpenCode 1's name."""
    tool = tool_on(1, tool)
    if text is None and tool in NEED_INPUT:
        raise OcrewError(f"{tool} needs an input: the command, path or agent that the call names")
    if tool not in TOOLS and (meant := tool_meant(tool)):
        raise OcrewError(f"OpenCode has no tool {tool!r}. Did you mean {meant}?")
    return Call(tool, "*" if text is None else text)


def explain(sources: Sources, major: int | None, name: str, tool: str, text: str | None) -> Explanation:
    setups = usable_setups(sources, major)
    call = checked_call(tool, text)
    loading = [setup for setup in setups if name in setup.agents]
    if not loading:
        raise OcrewError(f"OpenCode loads no agent {name!r} here. {_hint(name, setups)}", sources.root)
    guard = read_guard(sources.root)
    answers = [answer_for(setup, guard, name, call) for setup in loading]
    notes = list(_notes_on_input(sources, answers[0], *call))
    notes += [f"OpenCode {one.major} does not load this agent." for one in setups if name not in one.agents]
    notes += _notes(answers[0], *call)
    return Explanation(answers, notes)


def answer_for(setup: Setup, guard: Guard | None, name: str, call: Call) -> Answer:
    agent = setup.agents[name]
    judgement = guard.judge(setup, name, *call) if guard else Judgement(call.text)
    return Answer(setup, agent, judge(setup, agent, call.tool, judgement.text), judgement)


def _hint(name: str, setups: list[Setup]) -> str:
    names = list(dict.fromkeys(other for setup in setups for other in setup.agents))
    if near := closest(name, names):
        return f"Did you mean {near}?"
    return f"It has: {', '.join(names)}."


def _notes_on_input(sources: Sources, answer: Answer, tool: str, text: str) -> Iterator[str]:
    handed_on = answer.judgement.text
    if tool == "bash" and handed_on != text:
        yield f"The guard names the scratch repository, so the rules see: {handed_on}"
    path = sources.root / text
    if tool in ("read", "edit") and os.path.realpath(path) != os.path.abspath(path):
        if handed_on != text:
            yield f"The guard follows the symlink, so the rules see {handed_on}."
        else:
            yield "The path leads through a symlink. OpenCode judges it as spelt, and then follows it."


def _notes(answer: Answer, tool: str, text: str) -> Iterator[str]:
    setup, agent, verdict, _ = answer
    for definition in agent.definitions:
        source = definition.source
        if source.kind != "config" and source.text and source.document is None:
            yield f"OpenCode reads no rules from {source.path.name}. `ocrew check` says why."
    if verdict.action == "deny":
        return
    if tool == "task":
        target = setup.agents.get(text)
        if target is None:
            yield f"No agent {text!r} is defined, so the delegation fails."
        elif agent.mode == "subagent" and setup.nesting_limit < 2:
            yield "OpenCode still refuses: subagents cannot nest until `subagent_depth` is raised."
    if tool in ("read", "edit") and setup.major == 1 and not (setup.sources.top / ".git").exists():
        yield "Until this is a git repository, OpenCode 1 matches paths from the file system's root."
