"""`ocrew guard`: handed over to the guard."""

import argparse

from ocrew import handover

add_arguments = handover.add_arguments


def run(args: argparse.Namespace) -> int:
    return handover.run(*args.arguments)
