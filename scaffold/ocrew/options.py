"""Options that several commands share."""

import argparse
from pathlib import Path

from ocrew_sync.planning.syncer import Options
from ocrew_sync.rendering.answers import callers_answers


def add_template_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("answers and template")
    group.add_argument(
        "-d", "--data", action="append", default=[], metavar="KEY=VALUE", help="set one answer"
    )
    group.add_argument("--data-file", type=Path, metavar="FILE", help="set answers from a YAML file")
    group.add_argument("--template", metavar="SOURCE", help="a fork's folder or git URL, or `builtin`")
    group.add_argument("--ref", help="the fork's branch, tag or commit")


def template_options(args: argparse.Namespace) -> Options:
    return Options(callers_answers(args.data, args.data_file), args.template, args.ref)
