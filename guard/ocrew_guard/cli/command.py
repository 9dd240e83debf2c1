"""The record that declares a command, and helpers for its arguments."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Callable, NamedTuple

from ocrew_guard.core.project import Project


def no_arguments(parser: ArgumentParser) -> None:
    pass


def with_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def some_words(value: str) -> str:
    """The type of an argument that must not be blank."""
    if not value.strip():
        raise ArgumentTypeError("must not be empty")
    return " ".join(value.split())


class Command(NamedTuple):
    name: str
    help: str
    run: Callable[[Project, Namespace], int]
    configure: Callable[[ArgumentParser], object] = no_arguments
    person_only: bool = False
