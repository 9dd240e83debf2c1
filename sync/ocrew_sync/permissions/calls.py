"""Judge one tool call as OpenCode does: every text that it checks, and the rule that decides each."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide, matching
from ocrew_guard.rules.rulebook import OUTSIDE
from ocrew_guard.rules.shell import paths_checked, split
from ocrew_guard.rules.syntax import UnreadableCommand
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.skills import allow_for_skill

# A default of OpenCode 1.
ASK_OUTSIDE = Rule(OUTSIDE, "*", "ask")


class Step(NamedTuple):
    """One text that OpenCode holds against the agent's rules, and the rule that decides it."""

    tool: str
    text: str
    rule: Rule
    agent: Agent

    def overridden(self) -> list[Rule]:
        """The other rules that match, latest first."""
        rules = matching(self.agent.rules, self.tool, self.text)
        return [rule for rule in reversed(rules) if rule is not self.rule]


class Verdict(NamedTuple):
    """`hidden` says that the model is not even offered the tool."""

    steps: list[Step]
    hidden: bool = False

    @property
    def decisive(self) -> Step | None:
        """The strictest step. Among equally strict ones, the first that is not about an outside folder."""
        return max(self.steps, key=_strictness, default=None)

    @property
    def rule(self) -> Rule | None:
        step = self.decisive
        return step.rule if step else None

    @property
    def action(self) -> str:
        rule = self.rule
        return rule.action if rule else "allow"


def _strictness(step: Step) -> tuple[int, bool]:
    return ACTIONS.index(step.rule.action), step.tool != OUTSIDE


def hiding_rule(setup: Setup, agent: Agent, tool: str) -> Rule | None:
    """The rule for which OpenCode does not even offer the tool to the model."""
    last = agent.rules_for(tool_on(setup.major, tool))[-1]
    return last if (last.pattern, last.action) == ("*", "deny") else None


def judge(setup: Setup, agent: Agent, tool: str, text: str) -> Verdict:
    tool = tool_on(setup.major, tool)
    if setup.path_prefix:
        agent = setup.sources.memo.call(agent.with_path_prefix, setup.path_prefix)
    steps = []
    for name, checked in _checks(setup, tool, text):
        steps.append(Step(name, checked, rule_for(setup, agent, name, checked), agent))
    hider = hiding_rule(setup, agent, tool)
    if hider is None:
        return Verdict(steps)
    own_steps = [step for step in steps if step.tool == tool]
    return Verdict(own_steps or [Step(tool, text, hider, agent)], hidden=True)


def rule_for(setup: Setup, agent: Agent, tool: str, text: str) -> Rule:
    """The deciding rule for a text that is already split or made relative."""
    tool = tool_on(setup.major, tool)
    policy = decide(setup.policies, "tool.use", f"{tool}:{text}")
    if policy and policy.action == "deny":
        return policy
    rule = agent.decide(tool, text) or Rule("*", "*", "ask")
    if tool == OUTSIDE and setup.major == 1 and rule == ASK_OUTSIDE:
        return allow_for_skill(setup, text) or rule
    return rule


def _checks(setup: Setup, tool: str, text: str) -> Iterable[tuple[str, str]]:
    """Each tool and text that OpenCode holds against the rules for this call."""
    if tool in ("read", "edit"):
        return _checks_of_path(setup, tool, text)
    if tool in ("bash", "shell"):
        return _checks_of_command(setup, tool, text)
    return [(tool, text)]


def _checks_of_path(setup: Setup, tool: str, text: str) -> list[tuple[str, str]]:
    root, top = setup.sources.root, setup.sources.top
    if root == top and _is_plain(text):
        return [(tool, text)]
    path = _absolute(setup, os.path.expanduser(text) if setup.major == 2 else text)
    outside = list(_outside(setup, path))
    if setup.major == 1:
        checked = "" if path == str(top) else os.path.relpath(path, top)
    else:
        checked = path if outside else os.path.relpath(path, root)
    return [*outside, (tool, checked)]


def _checks_of_command(setup: Setup, tool: str, text: str) -> Iterator[tuple[str, str]]:
    try:
        commands = setup.sources.memo.call(split, text, setup.major)
    except UnreadableCommand as error:
        raise OcrewError(str(error)) from None
    for command in commands:
        for path in paths_checked(command, setup.major):
            yield from _outside(setup, _absolute(setup, path))
    for command in commands:
        if command.checked:
            yield tool, command.text


def _is_plain(path: str) -> bool:
    return path != "." and not path.startswith(("/", "~", "..")) and os.path.normpath(path) == path


def _absolute(setup: Setup, path: str) -> str:
    return os.path.normpath(os.path.join(setup.sources.root, path))


def _outside(setup: Setup, path: str) -> Iterator[tuple[str, str]]:
    if not f"{path}/".startswith(f"{setup.sources.top}/"):
        yield OUTSIDE, os.path.join(path if os.path.isdir(path) else os.path.dirname(path), "*")
