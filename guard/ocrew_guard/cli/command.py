"""How a person's command is declared."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Callable, NamedTuple

from ocrew_guard.core.project import Project


class Command(NamedTuple):
    name: str
    help: str
    configure: Callable[[ArgumentParser], object]
    run: Callable[[Project, Namespace], int]
    person_only: bool = False
