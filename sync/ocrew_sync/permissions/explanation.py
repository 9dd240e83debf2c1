"""The answer to "may this agent make this call?", on each OpenCode major version and behind it the guard."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.personal import opt_out
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.calls import Verdict, judge
from ocrew_sync.permissions.custom_tools import custom_tool_names, is_custom_tool
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.guard import Guard, Judgement, read_guard
from ocrew_sync.permissions.layers import Agent, Setup, setups_for
from ocrew_sync.permissions.plugin import after_opting_out, with_plugin
from ocrew_sync.permissions.searches import Call
from ocrew_sync.permissions.sources import Sources
from ocrew_sync.permissions.spelling import closest, tool_meant

NEED_INPUT = ("bash", "read", "edit", "task")
GUARD_IS_OFF = (
    "The crew and its guard are off in this clone. With --no-global, the answer is for a clone with them."
)


class View(NamedTuple):
    """A project as the person's OpenCode runs it. Without a crew, or with it off, `guard` is None."""

    setups: list[Setup]
    guard: Guard | None
    is_off: bool = False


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


def view_of(sources: Sources, major: int | None) -> View:
    """Raises OcrewError if a file cannot be read, or keeps OpenCode from starting."""
    for source in sources.files:
        if source.error and source.unreadable:
            raise OcrewError(source.error.cause, sources.whole_path(str(source.path)), source.error.line)
    setups = setups_for(sources, major)
    for setup in setups:
        if error := setup.fatal:
            advice = "OpenCode 1 does not start; run `ocrew check`, or pass --opencode 2"
            raise OcrewError(f"{error.cause}\n  {advice}", sources.whole_path(str(error.file)), error.line)
    guard = read_guard(sources.root)
    if guard and not guard.missing and sources.personal and opt_out.is_off(guard.project):
        return View([after_opting_out(setup, guard) for setup in setups], None, is_off=True)
    return View([with_plugin(setup, guard) for setup in setups], guard)


def checked_call(view: View, tool: str, text: str | None) -> Call:
    """The call that a person named, with its tool under OpenCode 1's name."""
    tool = tool_on(1, tool)
    if text is None and tool in NEED_INPUT:
        raise OcrewError(f"{tool} needs an input: the command, path or agent that the call names")
    meant = tool_meant(tool)
    if meant and not is_custom_tool(tool, custom_tool_names(view.setups[0])):
        raise OcrewError(f"OpenCode has no tool {tool!r}. Did you mean {meant}?")
    return Call(tool, "*" if text is None else text)


def explain(sources: Sources, major: int | None, name: str, tool: str, text: str | None) -> Explanation:
    view = view_of(sources, major)
    call = checked_call(view, tool, text)
    answers = [answer_for(setup, view.guard, name, call) for setup in view.setups if name in setup.agents]
    if not answers:
        raise OcrewError(f"OpenCode loads no agent {name!r} here. {_hint(name, view)}", sources.root)
    notes = list(_notes_on_input(sources, answers[0], *call))
    for setup in view.setups:
        if name not in setup.agents:
            notes.append(f"OpenCode {setup.major} does not load this agent.")
    notes += _notes(answers[0], *call)
    if view.is_off:
        notes.append(GUARD_IS_OFF)
    if view.guard and view.guard.is_of_first_release and answers[0].judgement.refusal:
        notes.append("This project still has the guard of ocrew 0.1.0, which refuses less. Run `ocrew sync`.")
    return Explanation(answers, notes)


def answer_for(setup: Setup, guard: Guard | None, name: str, call: Call) -> Answer:
    agent = setup.agents[name]
    judgement = guard.judge(setup, name, *call) if guard else Judgement(call.text)
    return Answer(setup, agent, judge(setup, agent, call.tool, judgement.text), judgement)


def _hint(name: str, view: View) -> str:
    if view.is_off:
        return GUARD_IS_OFF
    names = list(dict.fromkeys(other for setup in view.setups for other in setup.agents))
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
