"""`ocrew completion`: print a script that completes commands and options."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="the shell to complete in")


def run(args: argparse.Namespace) -> int:
    import shtab

    print(shtab.complete(args.whole_parser(), args.shell))
    return 0
