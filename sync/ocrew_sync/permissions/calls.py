"""Judge one tool call as OpenCode does: every text that it checks, and the rule that decides each."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide, matching
from ocrew_guard.rules.rulebook import OUTSIDE
from ocrew_guard.rules.shell import paths_checked, split
from ocrew_guard.rules.syntax import UnreadableCommand
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.layers import Agent, Setup


class Step(NamedTuple):
    tool: str
    text: str
    rule: Rule

    def overridden(self, agent: Agent) -> list[Rule]:
        """The other rules that match, latest first."""
        return [
            rule for rule in reversed(matching(agent.rules, self.tool, self.text)) if rule is not self.rule
        ]


class Verdict(NamedTuple):
    """`hidden` says that the model is not even offered the tool."""

    steps: list[Step]
    hidden: bool = False

    @property
    def decisive(self) -> Step | None:
        """The strictest step; of equals the first of the tool's own."""
        return max(self.steps, key=lambda s: (ACTIONS.index(s.rule.action), s.tool != OUTSIDE), default=None)

    @property
    def rule(self) -> Rule | None:
        return step.rule if (step := self.decisive) else None

    @property
    def action(self) -> str:
        return rule.action if (rule := self.rule) else "allow"


def hiding_rule(setup: Setup, agent: Agent, tool: str) -> Rule | None:
    last = agent.rules_for(tool_on(setup.line, tool))[-1]
    return last if (last.pattern, last.action) == ("*", "deny") else None


def judge(setup: Setup, agent: Agent, tool: str, text: str) -> Verdict:
    tool = tool_on(setup.line, tool)
    hider = hiding_rule(setup, agent, tool)
    steps = [Step(name, one, rule_for(setup, agent, name, one)) for name, one in _checks(setup, tool, text)]
    if hider:
        return Verdict(
            [step for step in steps if step.tool == tool] or [Step(tool, text, hider)], hidden=True
        )
    return Verdict(steps)


def rule_for(setup: Setup, agent: Agent, tool: str, text: str) -> Rule:
    """The deciding rule for a text that is already split or made relative."""
    tool = tool_on(setup.line, tool)
    policy = decide(setup.policies, "tool.use", f"{tool}:{text}")
    if policy and policy.action == "deny":
        return policy
    return agent.decide(tool, text) or Rule("*", "*", "ask")


def _checks(setup: Setup, tool: str, text: str) -> Iterator[tuple[str, str]]:
    if tool in ("read", "edit") and setup.sources.root == setup.sources.top and _is_plain(text):
        yield tool, text
    elif tool in ("read", "edit"):
        path = _absolute(setup, os.path.expanduser(text) if setup.line == 2 else text)
        outside = list(_outside(setup, path))
        yield from outside
        if setup.line == 2:
            yield tool, path if outside else os.path.relpath(path, setup.sources.root)
        else:
            yield tool, "" if path == str(setup.sources.top) else os.path.relpath(path, setup.sources.top)
    elif tool in ("bash", "shell"):
        try:
            commands = split(text, setup.line)
        except UnreadableCommand as error:
            raise OcrewError(str(error)) from None
        for path in (path for command in commands for path in paths_checked(command, setup.line)):
            yield from _outside(setup, _absolute(setup, path))
        yield from ((tool, command.text) for command in commands if command.checked)
    else:
        yield tool, text


def _is_plain(path: str) -> bool:
    return path != "." and not path.startswith(("/", "~", "..")) and os.path.normpath(path) == path


def _absolute(setup: Setup, path: str) -> str:
    return os.path.normpath(os.path.join(setup.sources.root, path))


def _outside(setup: Setup, path: str) -> Iterator[tuple[str, str]]:
    if not f"{path}/".startswith(f"{setup.sources.top}/"):
        yield OUTSIDE, os.path.join(path if os.path.isdir(path) else os.path.dirname(path), "*")
