"""Folding an event into the state: what a step is given, and how it is registered."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, TypeVar

from ocrew_guard.core.duties import Duties
from ocrew_guard.core.records import decode
from ocrew_guard.ledger.board import Board
from ocrew_guard.ledger.kinds import KINDS, RECORDS
from ocrew_guard.ledger.state import State, Worktree

Item = TypeVar("Item")


class Fold(NamedTuple):
    """The state that a step changes, and when and where its event happened."""

    state: State
    duties: Duties
    at: float
    worktree: str

    @property
    def here(self) -> Worktree:
        if self.worktree not in self.state.worktrees:
            self.state.worktrees[self.worktree] = Worktree()
        return self.state.worktrees[self.worktree]

    @property
    def board(self) -> Board:
        if self.worktree not in self.state.boards:
            self.state.boards[self.worktree] = Board()
        return self.state.boards[self.worktree]


Step = Callable[[Fold, Item], None]
STEPS: dict[str, list[Step[Any]]] = {}


def step(record: type[Item]) -> Callable[[Step[Item]], Step[Item]]:
    """Run the decorated function for each event of this record. Steps must not depend on their order."""

    def register(function: Step[Item]) -> Step[Item]:
        STEPS.setdefault(KINDS[record], []).append(function)
        return function

    return register


def fold_in(state: State, duties: Duties, entry: dict[str, Any]) -> None:
    kind = entry["kind"]
    if kind not in STEPS:
        return
    event = decode(RECORDS[kind], entry)
    fold = Fold(state, duties, entry["at"], entry["tree"])
    for function in STEPS[kind]:
        function(fold, event)


def append_recent(items: list[Item], item: Item, kept: int) -> None:
    items.append(item)
    del items[:-kept]


def drop_oldest(items: dict[str, Any], kept: int) -> None:
    for name in list(items)[:-kept]:
        del items[name]
