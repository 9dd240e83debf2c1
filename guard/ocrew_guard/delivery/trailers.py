"""The trailers on a commit that the guard made. CI and the pull request read them."""

from __future__ import annotations

import re

from ocrew_guard.core.errors import listed
from ocrew_guard.ledger.events import Commit

TRAILER = re.compile(r"[\w-]+: \S")
PREFIX = "Crew-"
AUTHORS = "Crew-Authors"
TESTS = "Crew-Tests"
TEST_COMMAND = "Crew-Test-Command"
REVIEW = "Crew-Review"
REFORMATTED = "Crew-Reformatted"
OVERRIDE = "Crew-Override"
REQUESTED_BY = "Crew-Requested-By"
AGREED_BY = "Crew-Agreed-By"
COMMITTED_BY = "Crew-Committed-By"
TREE = "Crew-Tree"
PARENT = "Crew-Parent"


def of(evidence: Commit, tree_id: str, parent: str) -> list[tuple[str, str]]:
    trailers = [(AUTHORS, ", ".join(evidence.authors) or evidence.role), (TESTS, evidence.tests)]
    if evidence.tests in ("passed", "none", "red-base"):
        trailers.append((TEST_COMMAND, evidence.test_command))
    trailers.append((REVIEW, evidence.review))
    if evidence.reformatted:
        trailers.append((REFORMATTED, listed(evidence.reformatted)))
    trailers += [(OVERRIDE, text) for text in evidence.overrides]
    trailers += [(REQUESTED_BY, name) for name in evidence.requested_by]
    trailers += [(AGREED_BY, name) for name in evidence.agreed_by]
    return [*trailers, (COMMITTED_BY, evidence.role), (TREE, tree_id), (PARENT, parent or "none")]


def without(message: str) -> str:
    """The message without the crew trailers that a model wrote itself."""
    lines = [line for line in message.splitlines() if not line.strip().lower().startswith(PREFIX.lower())]
    return "\n".join(lines).strip()


def appended(message: str, trailers: list[tuple[str, str]]) -> str:
    """Git reads trailers from the last paragraph only, so these join any that are there."""
    text = without(message)
    body, _, last_paragraph = text.rpartition("\n\n")
    has_trailers = body and all(map(TRAILER.match, last_paragraph.split("\n")))
    block = "".join(f"{name}: {' '.join(value.split())}\n" for name, value in trailers)
    if has_trailers:
        return f"{text}\n{block}"
    return f"{text}\n\n{block}"


def parse(message: str) -> list[tuple[str, str]]:
    """The name and value of each crew trailer in the last paragraph of a commit's message."""
    last_paragraph = message.replace("\r\n", "\n").strip().rpartition("\n\n")[2]
    found = []
    for line in last_paragraph.split("\n"):
        name, colon, value = line.partition(":")
        if colon and name.startswith(PREFIX):
            found.append((name, value.strip()))
    return found
