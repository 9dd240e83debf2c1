"""`ocrew explain`: one call and the rule that decides it, or the matrix of agents against abilities."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ocrew.inspecting import add_view_arguments, find_opencode_projects, printable, shown_path
from ocrew.output import paint, print_json, print_table, with_progress
from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.workers import in_parallel
from ocrew_sync.permissions.abilities import ABILITIES, Reach, matrix
from ocrew_sync.permissions.calls import Step
from ocrew_sync.permissions.explanation import Answer, Explanation, explain, usable_setups
from ocrew_sync.permissions.guard import read_guard
from ocrew_sync.permissions.sources import read_sources, uses_opencode
from ocrew_sync.project.discovery import enclosing_project

STYLES = {"allow": "green", "ask": "yellow", "deny": "red"}
LEVEL_STYLES = {"yes": "bold", "ask": "yellow", "indirect": "yellow", "delegated": "cyan", "no": "dim"}
LEGEND = "indirect: through a shell or a search.  delegated: through another agent."

Matrix = dict[str, dict[str, Reach]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] AGENT TOOL [INPUT]\n"
        "       %(prog)s [options] --matrix [PATH...]\n"
        "       %(prog)s [options] --can ABILITY [PATH...]"
    )
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help='for example: backend bash "git push"')
    parser.add_argument("-C", dest="folder", type=Path, default=Path(), metavar="DIR", help="run in DIR")
    parser.add_argument("--matrix", action="store_true", help="show all agents against all abilities")
    parser.add_argument(
        "--can", choices=ABILITIES, metavar="ABILITY", help=f"list who can, and how: {', '.join(ABILITIES)}"
    )
    add_view_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.matrix or args.can or not args.words:
        return _run_matrix(args)
    if len(args.words) < 2:
        raise OcrewError('name an agent and a tool, as in: ocrew explain backend bash "git push"')
    if not args.folder.is_dir():
        raise OcrewError("no such folder", args.folder)
    root = enclosing_project(args.folder, uses_opencode)
    if root is None:
        raise OcrewError("no OpenCode project here: found no opencode.json and no .opencode", args.folder)
    agent, tool, *words = args.words
    text = " ".join(words) if words else None
    explanation = explain(read_sources(root, args.personal), args.opencode, agent, tool, text)
    if args.json:
        print_json({"agent": agent, "tool": tool, "input": text} | _explanation_json(explanation, root))
    else:
        _print_explanation(explanation, root)
    return 0


def _rule_json(rule: Rule | None, root: Path) -> dict[str, Any]:
    if rule is None:
        return {"action": "allow", "file": None, "line": None, "pattern": None, "key": None}
    file = rule.file and shown_path(rule.file, root)
    return {"action": rule.action, "file": file, "line": rule.line, "pattern": rule.pattern, "key": rule.tool}


def _answer_json(answer: Answer, root: Path) -> dict[str, Any]:
    def step_json(step: Step | None) -> dict[str, Any]:
        overridden = step.overridden(answer.agent) if step else []
        return _rule_json(step and step.rule, root) | {"overrode": [_rule_json(r, root) for r in overridden]}

    steps = [{"tool": step.tool, "input": step.text} | step_json(step) for step in answer.verdict.steps]
    return step_json(answer.verdict.decisive) | {"hidden": answer.verdict.hidden, "steps": steps}


def _explanation_json(explanation: Explanation, root: Path) -> dict[str, Any]:
    return _answer_json(explanation.answers[0], root) | {
        "differs": explanation.differs,
        "opencode": {str(answer.setup.line): _answer_json(answer, root) for answer in explanation.answers},
        "guard": explanation.guard,
        "outcome": explanation.outcome,
        "notes": explanation.notes,
    }


def _rule_text(rule: Rule, root: Path) -> str:
    return printable(f'{rule.tool} "{rule.pattern}": {rule.action}  ({_place(rule, root)})')


def _place(rule: Rule, root: Path) -> str:
    return f"{shown_path(rule.file, root)}:{rule.line}" if rule.file else "OpenCode's default"


def _print_explanation(explanation: Explanation, root: Path) -> None:
    answers = explanation.answers
    outcomes = {tuple((step.text, step.rule[1:]) for step in answer.verdict.steps) for answer in answers}
    if explanation.guard:
        print(f"{paint('deny', 'red')} by the guard: {printable(explanation.guard)}")
        print("\nThe rules alone would give:")
    if explanation.differs:
        print("OpenCode 1 and 2 differ.\n")
    elif len(outcomes) == 1:
        answers = answers[:1]
    for answer in answers:
        verdict = answer.verdict
        lines = " and ".join(
            str(one.setup.line) for one in (explanation.answers if len(answers) == 1 else [answer])
        )
        hidden = " (tool hidden from the model)" if verdict.hidden else ""
        print(f"{paint(verdict.action, STYLES[verdict.action])} on OpenCode {lines}{hidden}")
        for step in verdict.steps:
            print(printable(f"  {step.rule.action:<5}  {step.tool} {step.text}"))
            print(f"         by {_rule_text(step.rule, root)}")
            for rule in step.overridden(answer.agent):
                print(paint(f"         over {_rule_text(rule, root)}", "dim"))
        if not verdict.steps:
            print("  OpenCode checks no part of this command against the rules.")
    for note in explanation.notes:
        print(printable(note))


def _run_matrix(args: argparse.Namespace) -> int:
    projects = find_opencode_projects([args.folder / word for word in args.words or ["."]])
    tables: dict[Path, Matrix] = {}
    errors: dict[Path, OcrewError] = {}
    results = in_parallel(lambda root: _matrix_of(root, args), projects)
    for root, result in zip(projects, list(with_progress(results, len(projects), "Reading")), strict=True):
        if not isinstance(result, OcrewError):
            tables[root] = result
        elif len(projects) == 1:
            raise result
        else:
            errors[root] = result
            print(f"ocrew: {result}", file=sys.stderr)
    if args.json:
        found = [{"path": str(root), "agents": _matrix_json(table, root)} for root, table in tables.items()]
        failed = [{"path": str(root), "error": str(error)} for root, error in errors.items()]
        print_json({"projects": found, "errors": failed})
    else:
        _print_matrix(tables, args.can, several=len(projects) > 1)
    return 1 if errors else 0


def _matrix_of(root: Path, args: argparse.Namespace) -> Matrix | OcrewError:
    try:
        setups = usable_setups(read_sources(root, args.personal), args.opencode)
        table = matrix(setups, read_guard(root), [args.can] if args.can else ABILITIES)
    except OcrewError as error:
        return error
    return {name: row for name, row in table.items() if not args.can or row[args.can].call}


def _matrix_json(table: Matrix, root: Path) -> dict[str, Any]:
    def cell(reach: Reach) -> dict[str, Any]:
        call, rule = reach.call and reach.call._asdict(), reach.rule and _rule_json(reach.rule, root)
        return {"level": reach.level, "call": call, "rule": rule, "through": reach.through}

    return {name: {ability: cell(reach) for ability, reach in row.items()} for name, row in table.items()}


def _print_matrix(tables: dict[Path, Matrix], ability: str | None, several: bool) -> None:
    rows = []
    for root, table in tables.items():
        for name, row in table.items():
            cells = [reach.level for reach in row.values()]
            if ability:
                _, call, rule, through = row[ability]
                cells += [
                    f"{through}: {call}" if through else str(call),
                    _place(rule, root) if rule else "none",
                ]
            rows.append(
                [printable(cell) for cell in (*([shown_path(root)] if several else []), name, *cells)]
            )
    if ability and not rows:
        print(f"No agent has the ability `{ability}`.")
        return
    columns = [ability, "call", "rule"] if ability else list(ABILITIES)
    print_table([*(["project"] if several else []), "agent", *columns], rows, LEVEL_STYLES)
    print(paint(f"\n{LEGEND}", "dim"))
