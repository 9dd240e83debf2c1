"""`ocrew claim`: handed over to the guard."""

import argparse

from ocrew import handover

add_arguments = handover.add_arguments


def run(args: argparse.Namespace) -> int:
    return handover.run("claim", *args.arguments)
