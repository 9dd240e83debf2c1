"""The parsers of the commands that `ocrew` hands over to the guard."""

import argparse

from ocrew_guard.cli.commands import COMMANDS

HANDED_OVER = ("work", "claim", "guard")


def guard_parsers():
    parsers = {}
    for command in COMMANDS:
        parsers[command.name] = argparse.ArgumentParser(prog=command.name)
        command.configure(parsers[command.name])
    return parsers
