"""Applying a rule that denies a command, or asks about it, however the command is spelt."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.git_commands import git_command
from ocrew_guard.rules.invocations import Invocation
from ocrew_guard.rules.rulebook import AgentRules
from ocrew_guard.rules.wildcard import contains

# Each operand of these is a task of its own: `mvn clean deploy` also does `mvn deploy`.
TASK_RUNNERS = ("make", "mvn", "gradle")
# Options may stand before each word of a subcommand, as in `docker -D compose -f a.yml push`.
SUBCOMMAND_WORDS = 2
MAX_SPELLINGS = 64


def closing_rule(rules: AgentRules, invocation: Invocation, root: str) -> Rule | None:
    """A rule with a pattern that denies this invocation, or else one that asks about it.

    A catch-all counts only for the text as written, which OpenCode judges. So an owner who allows
    `uv run *` alone has also allowed what that runs.
    """
    asking = None
    exceptions = [rule for rule in _rules_as_written(rules, invocation) if rule.action == "allow"]
    for text in islice(spellings(invocation, root), MAX_SPELLINGS):
        rule = rules.decide("bash", text)
        if rule.action == "allow":
            exceptions.append(rule)
        elif rule.pattern != "*" and not any(_is_exception(allow, rule) for allow in exceptions):
            if rule.action == "deny":
                return rule
            asking = rule
    return asking


def _rules_as_written(rules: AgentRules, invocation: Invocation | None) -> Iterator[Rule]:
    while invocation:
        yield rules.decide("bash", invocation.command.text)
        yield rules.decide("bash", invocation.text)
        invocation = invocation.wrapper


def _is_exception(allow: Rule, closing: Rule) -> bool:
    """An allow that names the closed command is meant as an exception, as `uv run pip *` is to `pip *`."""
    return contains("*" + closing.pattern, allow.pattern)


def spellings(invocation: Invocation, root: str) -> Iterator[str]:
    """The texts that an owner may have written for this invocation, the most literal first."""
    if not invocation.arguments:
        return
    given, *rest = invocation.arguments
    names = [given, os.path.basename(given), invocation.program]
    if "/" in given or invocation.wrapper:
        from_root = os.path.relpath(invocation.path(given), root)
        names += [from_root, f"./{from_root}"]
    for arguments in _without_options(invocation, rest):
        for name in dict.fromkeys(names):
            yield " ".join([name, *arguments])


def _without_options(invocation: Invocation, arguments: list[str]) -> Iterator[list[str]]:
    yield arguments
    git = git_command(invocation)
    if git:
        yield [git.verb, *git.arguments]
    elif invocation.program in TASK_RUNNERS:
        for argument in arguments:
            if not argument.startswith("-"):
                yield [argument.rpartition(":")[2]]
    else:
        yield from _subcommands(arguments, SUBCOMMAND_WORDS)


def _subcommands(arguments: list[str], words: int) -> Iterator[list[str]]:
    """Nothing tells whether an option takes a value, so the word after one is tried as both."""
    if words == 0:
        return
    may_be_value = False
    for at, argument in enumerate(arguments):
        if argument.startswith(("-", "+")):
            may_be_value = "=" not in argument and not argument.startswith("+")
            continue
        if at > 0:
            yield arguments[at:]
        for rest in _subcommands(arguments[at + 1 :], words - 1):
            yield [argument, *rest]
        if not may_be_value:
            return
        may_be_value = False
