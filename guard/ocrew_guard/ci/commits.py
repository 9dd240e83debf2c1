"""Whether the crew's commits carry their gates, and leave the protected files alone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.ci.runner import Finding
from ocrew_guard.core.errors import listed
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Settings
from ocrew_guard.delivery import trailers
from ocrew_guard.delivery.trailers import AUTHORS, COMMITTED_BY, OVERRIDE, PARENT, PREFIX, REVIEW, TESTS, TREE
from ocrew_guard.rules.wildcard import matches_path

# A squash indents the messages that it joins, or puts other text after them.
MENTION = re.compile(rf"^[ \t*]*({TESTS}|{REVIEW}|{COMMITTED_BY}|{TREE}|{AUTHORS}):", re.MULTILINE)
PASSES = {TESTS: ("passed", "not-needed"), REVIEW: ("approved",)}
EXCUSES = {TESTS: ("none", "no-command", "red-base", "overridden"), REVIEW: ("overridden",)}


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    subject: str
    trailers: dict[str, str]
    mentions: list[str]  # the names of trailers anywhere in the message


def crew_commits(project: Project, span: tuple[str, ...]) -> Iterator[Commit]:
    log = git(project, "log", "-z", "--reverse", f"--grep={PREFIX}", "--format=%H %T %P%n%s%n%B", *span)
    for entry in filter(None, log.split("\0")):
        ids, subject, message = entry.split("\n", 2)
        commit, tree, *parents = ids.split()
        if mentions := MENTION.findall(message):
            yield Commit(commit, tree, parents, subject, dict(trailers.parse(message)), mentions)


def rewritten(commit: Commit) -> bool:
    """No agent can rewrite history, so a commit that no longer fits its trailers went through a person."""
    if TREE not in commit.mentions:
        return False
    parent = commit.parents[0] if commit.parents else "none"
    return (
        commit.mentions.count(TREE) > 1
        or commit.trailers.get(TREE) != commit.tree
        or commit.trailers.get(PARENT, parent) != parent
    )


def protected_changes(project: Project, commit: Commit, patterns: tuple[str, ...]) -> list[str]:
    """A merge answers only for what it adds itself."""
    options = ("-r", "-z", "--root", "--no-commit-id", "--no-renames", "--name-only")
    names = git(project, "diff-tree", "-c", *options, commit.id).split("\0")
    found = [name for name in names if name and matches_path(name, patterns)]
    if len(commit.parents) > 1:
        return [name for name in found if _has_lines_of_neither_side(project, commit, name)]
    return found


def _has_lines_of_neither_side(project: Project, merge: Commit, path: str) -> bool:
    diff = git(project, "diff-tree", "--cc", "--no-commit-id", "--unified=0", merge.id, "--", path)
    return bool(re.search("^(@@@|Binary)", diff, re.MULTILINE))


def judge(commit: Commit, protected: list[str], committer: str) -> Iterator[Finding]:
    if rewritten(commit):
        text = "was rebased, amended or squashed, so its gates are for other content."
        if protected:
            text += f" It changes protected files: {listed(protected)}."
        yield Finding("notice", text)
        return
    if protected:
        yield Finding("error", f"changes protected files: {listed(protected)}. A person has to commit those.")
    absent = [name for name in (*PASSES, COMMITTED_BY, TREE) if name not in commit.trailers]
    if absent:
        yield Finding("error", f"lacks {', '.join(absent)}. Have {committer} commit it through the guard.")
    if commit.trailers.get(COMMITTED_BY, committer) != committer:
        yield Finding("error", f"was committed by {commit.trailers[COMMITTED_BY]}, not by {committer}.")
    for gate in PASSES:
        if gate in commit.trailers:
            yield from _judge_gate(commit, gate)


def _judge_gate(commit: Commit, gate: str) -> Iterator[Finding]:
    result = commit.trailers[gate]
    is_merge = len(commit.parents) > 1
    if result in PASSES[gate] or (is_merge and result == "not-needed"):
        return
    if result not in EXCUSES[gate]:
        yield Finding("error", f"did not pass a gate ({gate}: {result}).")
    elif result == "overridden" and commit.trailers.get(OVERRIDE):
        yield Finding("notice", f"has {gate}: {result} ({commit.trailers[OVERRIDE]}).")
    else:
        yield Finding("notice", f"has {gate}: {result}.")


def check(project: Project, settings: Settings, span: tuple[str, ...]) -> Iterator[Finding]:
    for commit in crew_commits(project, span):
        protected = protected_changes(project, commit, settings.protected)
        for severity, text in judge(commit, protected, settings.committer):
            yield Finding(severity, f'{commit.id[:10]} "{commit.subject}" {text}')
