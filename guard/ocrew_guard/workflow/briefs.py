"""Reading a brief: which task or ballot it names, and which tools it has no use for."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.ledger.board import Board

LINES_SEARCHED = 4
LABEL = re.compile(r"\W*(task|ballot)s?(?: ids?)?\W*:[^\w+]*(.*)", re.IGNORECASE)
NAME = re.compile(r"\+?[\w-]+")
# What joins the ids in "T1, T2 and T3". In "T2 (after T1)" the second id is only a remark.
JOINT = re.compile(r"(?:[\s,;&+/*`]|\b(?:and|then|to|through)\b|\.\.|->|\u2013(?!\s))+")
# An id that is not known counts only where no words follow it, since "S3 uploads" is a title.
UNKNOWN_ID = re.compile(r"[A-Za-z]{1,2}-?\d+(-[A-Za-z]{0,2}\d+)?\b(?! +(?!and\b)\w)")

VOTING_TOOLS = ("crew_vote",)
# By their names on OpenCode 1 and 2.
WORKING_TOOLS = (
    *("edit", "write", "patch", "apply_patch"),
    *("crew_claim", "crew_request_commit", "crew_report", "crew_escalate"),
    *("crew_test", "crew_review", "crew_git"),
)


class Brief(NamedTuple):
    task: str = ""
    ballot: str = ""

    def useless_tools(self, wants_result: bool) -> tuple[str, ...]:
        useless = WORKING_TOOLS if self.ballot else VOTING_TOOLS
        return useless if wants_result else (*useless, "crew_result")


def read(board: Board, text: str) -> Brief:
    """A brief that names neither is a job outside the plan."""
    tasks: list[str] = []
    ballots: list[str] = []
    lines = [line for line in text.splitlines() if line.strip()]
    for label in filter(None, map(LABEL.match, lines[:LINES_SEARCHED])):
        if label[1].lower() == "ballot":
            ballots += _ids(label[2], board.ballots) or NAME.findall(label[2])[:1]
        else:
            tasks += _ids(label[2], board.tasks)
    if ballots:
        return Brief(ballot=_only(ballots, "ballot"))
    if not tasks or not (board.unfinished() or tasks[0] in board.tasks):
        return Brief()
    name = _only(tasks, "task")
    if name not in board.tasks:
        raise Refusal(
            f"The plan has no task {name}. Name one of {listed(board.unfinished())}, or leave the `Task:` "
            "line out for a job outside the plan."
        )
    return Brief(task=name)


def _ids(text: str, known: Collection[str]) -> list[str]:
    """The ids with which the text begins."""
    spellings = {name.lower(): name for name in known}
    found = []
    while name := NAME.match(text):
        if name[0] in known:
            found.append(name[0])
        elif UNKNOWN_ID.match(text):
            found.append(spellings.get(name[0].lower(), name[0]))
        else:
            break
        joint = JOINT.match(text, name.end())
        if not joint:
            break
        text = text[joint.end() :]
    return found


def _only(names: list[str], kind: str) -> str:
    if len(set(names)) > 1:
        raise Refusal(
            f"A brief names one {kind}, and this one names {listed(set(names))}. Send a brief for each."
        )
    return names[0]
