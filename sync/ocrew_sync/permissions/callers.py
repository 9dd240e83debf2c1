"""The answer to "who may make this call?" in one project."""

from typing import NamedTuple

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_sync.permissions.explanation import Answer, View, answer_for
from ocrew_sync.permissions.matrix import agents_reached
from ocrew_sync.permissions.searches import Call


class Caller(NamedTuple):
    """`outcome` is the wider of `by_major`. `through` are agents that may, to which this one can delegate."""

    agent: str
    outcome: str
    by_major: dict[int, str]
    rule: Rule | None
    refusal: str | None
    through: list[str]


def callers_of(view: View, call: Call) -> list[Caller]:
    guard = view.guard
    if guard and guard.is_of_first_release:
        # That guard lets through some of what the installed one refuses, so only the rules are sure.
        guard = None
    answers: dict[str, list[Answer]] = {}
    through: dict[str, set[str]] = {}
    for setup in view.setups:
        on_major = {name: answer_for(setup, guard, name, call) for name in setup.agents}
        for name, reached in agents_reached(setup).items():
            answers.setdefault(name, []).append(on_major[name])
            through.setdefault(name, set()).update(one for one in reached if on_major[one].outcome != "deny")
    return [_caller(name, answers[name], through[name]) for name in answers]


def _caller(name: str, answers: list[Answer], through: set[str]) -> Caller:
    widest = min(answers, key=lambda answer: ACTIONS.index(answer.outcome))
    return Caller(
        name,
        widest.outcome,
        {answer.setup.major: answer.outcome for answer in answers},
        widest.verdict.rule,
        widest.judgement.refusal if widest.verdict.action != "deny" else None,
        sorted(through) if widest.outcome == "deny" else [],
    )
