"""Show what becomes of one agent's call."""

from pathlib import Path
from typing import Any

from ocrew.explaining.rules import ACTION_STYLES, rule_as_json, rule_text
from ocrew.inspecting import printable
from ocrew.output import paint
from ocrew_sync.permissions.calls import Step
from ocrew_sync.permissions.explanation import Answer, Explanation


def explanation_as_json(explanation: Explanation, root: Path) -> dict[str, Any]:
    by_major = {str(answer.setup.major): _answer_as_json(answer, root) for answer in explanation.answers}
    return _answer_as_json(explanation.answers[0], root) | {
        "differs": explanation.differs,
        "opencode": by_major,
        "guard": explanation.guard,
        "outcome": explanation.outcome,
        "notes": explanation.notes,
    }


def _answer_as_json(answer: Answer, root: Path) -> dict[str, Any]:
    verdict, steps = answer.verdict, []
    for step in verdict.steps:
        steps.append({"tool": step.tool, "input": step.text} | _step_as_json(step, root))
    return _step_as_json(verdict.decisive, root) | {"hidden": verdict.hidden, "steps": steps}


def _step_as_json(step: Step | None, root: Path) -> dict[str, Any]:
    if step is None:
        return rule_as_json(None, root) | {"overrode": []}
    overridden = [rule_as_json(rule, root) for rule in step.overridden()]
    return rule_as_json(step.rule, root) | {"overrode": overridden}


def print_explanation(explanation: Explanation, root: Path) -> None:
    answers = explanation.answers
    if explanation.guard:
        print(f"{paint('deny', 'red')} by the guard: {printable(explanation.guard)}")
        print("\nThe rules alone would give:")
    if explanation.differs:
        print("OpenCode 1 and 2 differ.\n")
    if all(_reasons(answer) == _reasons(answers[0]) for answer in answers):
        _print_answer(answers[0], " and ".join(str(answer.setup.major) for answer in answers), root)
    else:
        for answer in answers:
            _print_answer(answer, str(answer.setup.major), root)
    for note in explanation.notes:
        print(printable(note))


def _reasons(answer: Answer) -> list[object]:
    """Without the tools' names, which differ between the major versions anyway."""
    return [(step.text, step.rule._replace(tool="")) for step in answer.verdict.steps]


def _print_answer(answer: Answer, majors: str, root: Path) -> None:
    verdict = answer.verdict
    hidden = " (tool hidden from the model)" if verdict.hidden else ""
    print(f"{paint(verdict.action, ACTION_STYLES[verdict.action])} on OpenCode {majors}{hidden}")
    for step in verdict.steps:
        print(printable(f"  {step.rule.action:<5}  {step.tool} {step.text}"))
        print(f"         by {rule_text(step.rule, root)}")
        for rule in step.overridden():
            print(paint(f"         over {rule_text(rule, root)}", "dim"))
    if not verdict.steps:
        print("  OpenCode checks no part of this command against the rules.")
