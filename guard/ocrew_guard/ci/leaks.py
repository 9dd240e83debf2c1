"""The secret scan: keys on added lines, and secret files, in every commit and not only the last."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator

from ocrew_guard.ci.runner import Finding
from ocrew_guard.core.errors import GuardError, setting
from ocrew_guard.core.git import git
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Settings
from ocrew_guard.rules.wildcard import matches_path

ALLOW = "ocrew:allow-secret"
ALLOWED = re.compile(rb"ocrew:allow-secret|gitleaks:allow|pragma: allowlist secret")
PLACEHOLDER = re.compile(
    rb"(?i)example|sample|dummy|fake|placeholder|changeme|your|test|x{6}|0{6}|123456|abcdef"
)
# Each shape starts with fixed text, which lets the search skip ahead, and captures the secret.
SHAPES = {
    "a private key": rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\\n|\s){1,40}([\w+/]{40,80})",
    "an AWS key": rb"(A[KS]IA[A-Z2-7]{16})\b",
    "a GitHub token": rb"(g(?:h[pousr]_[A-Za-z0-9]{36}|ithub_pat_\w{60,120}))",
    "a GitLab token": rb"(glpat-[\w-]{20,80})",
    "a Google key": rb"(AIza[\w-]{35})",
    "a Slack token": rb"(xox[abprs]-\d{8,15}-[\w-]{10,120})",
    "a Stripe key": rb"(k_live_[A-Za-z0-9]{20,120})",
    "an npm token": rb"(npm_[A-Za-z0-9]{36})\b",
    "a PyPI token": rb"(pypi-AgE[\w-]{50,200})",
    "a model provider's key": rb"(sk-(?<![\w-]sk-)(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{28,200})",
    "an OmniRoute token": rb"(oma_live_[\w-]{16,120})",
    "a password in an address": rb"://[\w.%-]{1,64}:([\w%+=!.~-]{16,128})@",
}
# Searched in lower case. Forgejo's tokens have no prefix, and show only by the name that they are given.
ASSIGNED = (
    rb"""(?:token|secret|passw(?:or)?d|(?:api|secret|access)[_-]?key)["']?[ \t]{0,3}(?::=|[:=]|(?<=token) )"""
    rb"""[ \t]{0,3}["']?(?:bearer )?([\w+/=-]{24,200})(?![\w+/=(.-])"""
)
RANDOM = re.compile(rb"[A-Za-z]\d+[A-Za-z]+\d+[A-Za-z]+\d")
PATTERNS = {kind: re.compile(shape) for kind, shape in SHAPES.items()}
BATCH_BYTES = 4_000_000


def secrets_in(text: bytes) -> Iterator[tuple[int, str, bytes]]:
    """Offset, kind and value."""
    found = [(match, kind) for kind, pattern in PATTERNS.items() for match in pattern.finditer(text)]
    found += [(match, "a key or password") for match in re.finditer(ASSIGNED, text.lower())]
    for match, kind in found:
        value = text[match.start(1) : match.end(1)]
        by_context = kind in ("a key or password", "a password in an address", "a model provider's key")
        if not PLACEHOLDER.search(value) and (RANDOM.search(value) or not by_context):
            yield match.start(), kind, value


def additions(project: Project, span: tuple[str, ...]) -> Iterator[tuple[str, str, int, bytes]]:
    """Commit, path, first line number and text of each run of added lines. The log is never held whole."""
    options = "--reverse --root --cc --unified=0 --text --no-textconv --no-ext-diff --no-color --no-prefix"
    command = ["git", "-c", "core.quotePath=false", "log", "--format=commit %H", *options.split(), *span]
    commit = path = ""
    sides = number = size = 0
    lines: list[bytes] = []
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            added = sides and line.startswith(b"+" * sides)
            if lines and (not added or size > BATCH_BYTES):
                yield commit, path, number - len(lines), b"".join(lines)
                lines, size = [], 0
            if added:
                lines.append(line[sides:])
                number, size = number + 1, size + len(line)
            elif line.startswith((b"commit ", b"diff --")):
                commit, sides = line[7:17].decode() if line.startswith(b"commit") else commit, 0
            elif not sides and line.startswith(b"+++ "):
                path = os.fsdecode(line[4:].rstrip(b"\t\n"))
            elif hunk := re.match(rb"@(@+) [^+]*\+(\d+)", line):
                sides, number = len(hunk[1]), int(hunk[2])
            elif sides and not line[:sides].strip(b"+ "):
                number += 1  # a merge took this line from one side
    if process.returncode:
        raise GuardError("git log failed, so nothing was scanned")
    if lines:
        yield commit, path, number - len(lines), b"".join(lines)


def scan(project: Project, settings: Settings, span: tuple[str, ...]) -> Iterator[Finding]:
    secrets = settings.secrets
    places: dict[bytes, str] = {}
    allowed = set()
    for commit, path, first, text in additions(project, span):
        for offset, kind, value in secrets_in(text):
            line = text[text.rfind(b"\n", 0, offset) + 1 : text.find(b"\n", offset)]
            if ALLOWED.search(line) or (
                matches_path(path, secrets.except_) and not path.endswith(".example")
            ):
                allowed.add(value)
            number = first + text.count(b"\n", 0, offset)
            places.setdefault(value, f"{path}:{number} holds {kind}, in commit {commit}")
    for value, place in places.items():
        if value not in allowed:
            yield Finding("error", f"{place}. Revoke it and rewrite the commit, or mark the line {ALLOW}.")

    added = git(
        project, "log", "-z", "--format=", "--root", "--name-only", "--no-renames", "--diff-filter=A", *span
    )
    for path in sorted(set(added.split("\0"))):
        if matches_path(path, secrets.files) and not matches_path(path, secrets.except_):
            yield Finding("error", f"{path} is a secret file, and was committed. {setting('secrets')}")
