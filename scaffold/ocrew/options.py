"""Options that several commands share."""

import argparse
from pathlib import Path

from ocrew_sync.house.file import read_house
from ocrew_sync.planning.syncer import Options
from ocrew_sync.rendering.answers import Given, typed_answers


def add_template_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("answers and template")
    group.add_argument(
        "-d", "--data", action="append", default=[], metavar="KEY=VALUE", help="set one answer"
    )
    group.add_argument("--data-file", type=Path, metavar="FILE", help="apply a house file, this once")
    group.add_argument(
        "--house", metavar="PLACE", help="follow the house file at this path or git URL from now on"
    )
    group.add_argument("--template", metavar="SOURCE", help="a fork's folder or git URL, or `builtin`")
    group.add_argument("--ref", help="the fork's branch, tag or commit")


def template_options(args: argparse.Namespace) -> Options:
    answers = typed_answers(args.data)
    if args.house is not None:
        answers["house"] = Given(args.house, by_caller=True)
    data_file = read_house(args.data_file, by_caller=True) if args.data_file else None
    return Options(answers, args.template, args.ref, data_file=data_file)
