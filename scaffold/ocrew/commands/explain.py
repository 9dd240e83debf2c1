"""`ocrew explain`: one call and the rule that decides it, who may make a call, or who can do what."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from ocrew.explaining.call import explanation_as_json, print_explanation
from ocrew.explaining.callers import callers_as_json, print_callers
from ocrew.explaining.matrix import matrix_as_json, print_matrices
from ocrew.inspecting import (
    add_view_arguments,
    find_opencode_projects,
    for_each_project,
    printable,
    shown_path,
)
from ocrew.output import print_json, with_progress
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.callers import callers_of
from ocrew_sync.permissions.explanation import GUARD_IS_OFF, View, checked_call, explain, view_of
from ocrew_sync.permissions.matrix import ABILITIES, Matrix, matrix
from ocrew_sync.permissions.memo import Memo
from ocrew_sync.permissions.sources import read_sources, uses_opencode
from ocrew_sync.project.discovery import enclosing_project

T = TypeVar("T")


class Survey(NamedTuple, Generic[T]):
    """One question's answers, by project."""

    answers: dict[Path, T]
    errors: dict[Path, OcrewError]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [options] AGENT TOOL [INPUT]\n"
        "       %(prog)s [options] --who TOOL INPUT [PATH...]\n"
        "       %(prog)s [options] --matrix [PATH...]\n"
        "       %(prog)s [options] --can ABILITY [PATH...]"
    )
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help='for example: backend bash "git push"')
    parser.add_argument("-C", dest="folder", type=Path, default=Path(), metavar="DIR", help="run in DIR")
    parser.add_argument(
        "--who", action="store_true", help='list who may make a call, and where: --who bash "docker push"'
    )
    parser.add_argument("--matrix", action="store_true", help="show all agents against all abilities")
    parser.add_argument(
        "--can", choices=ABILITIES, metavar="ABILITY", help=f"list who can, and how: {', '.join(ABILITIES)}"
    )
    add_view_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.who:
        return _run_who(args)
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
        print_json({"agent": agent, "tool": tool, "input": text} | explanation_as_json(explanation, root))
    else:
        print_explanation(explanation, root)
    return 0


def _run_who(args: argparse.Namespace) -> int:
    if args.matrix or args.can:
        raise OcrewError("--who goes with neither --matrix nor --can")
    if len(args.words) < 2:
        raise OcrewError('name a tool and its input, or "*" for any: ocrew explain --who bash "docker push"')
    tool, text, *paths = args.words
    survey = _survey(args, paths, lambda view: callers_of(view, checked_call(view, tool, text)))
    if args.json:
        print_json({"tool": tool, "input": text} | _survey_as_json(survey, callers_as_json))
    else:
        print_callers(survey.answers)
    return 1 if survey.errors else 0


def _run_matrix(args: argparse.Namespace) -> int:
    def matrix_of(view: View) -> Matrix:
        if args.can is None:
            return matrix(view.setups, view.guard, ABILITIES)
        rows = matrix(view.setups, view.guard, [args.can])
        return {agent: row for agent, row in rows.items() if row[args.can].call}

    survey = _survey(args, args.words, matrix_of)
    if args.json:
        print_json(_survey_as_json(survey, matrix_as_json))
    else:
        print_matrices(survey.answers, args.can, name_projects=len(survey.answers) + len(survey.errors) > 1)
    return 1 if survey.errors else 0


def _survey(args: argparse.Namespace, paths: list[str], question: Callable[[View], T]) -> Survey[T]:
    """A project that cannot be read does not hide the others."""
    memo = Memo()

    def ask(root: Path) -> T | OcrewError:
        try:
            view = view_of(read_sources(root, args.personal, memo=memo), args.opencode)
            if view.is_off:
                print(printable(f"ocrew: {shown_path(root)}: {GUARD_IS_OFF}"), file=sys.stderr, flush=True)
            return question(view)
        except OcrewError as error:
            return error

    projects, unreadable = find_opencode_projects([args.folder / path for path in paths or ["."]])
    results = list(with_progress(for_each_project(ask, projects), len(projects), "Reading"))
    errors = [result for result in results if isinstance(result, OcrewError)]
    # The same error everywhere means that the question is wrong, or that there is only one project.
    if len(errors) == len(results) and len(set(map(str, errors))) == 1:
        raise errors[0]
    survey: Survey[T] = Survey({}, {})
    for folder in unreadable:
        survey.errors[folder] = OcrewError("this folder cannot be read", folder)
    for root, result in zip(projects, results, strict=True):
        if not isinstance(result, OcrewError):
            survey.answers[root] = result
        else:
            survey.errors[root] = result
            print("ocrew:", *map(printable, str(result).split("\n")), file=sys.stderr)
    return survey


def _survey_as_json(survey: Survey[T], as_json: Callable[[T, Path], object]) -> dict[str, Any]:
    found = [{"path": str(root), "agents": as_json(answer, root)} for root, answer in survey.answers.items()]
    failed = [{"path": str(root), "error": str(error)} for root, error in survey.errors.items()]
    return {"projects": found, "errors": failed}
