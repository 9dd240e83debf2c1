"""The scanner for text that has the shape of a key. A crew's commit and CI both use it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.core.settings import Secrets
from ocrew_guard.rules.wildcard import matches_path

ALLOW = "ocrew:allow-secret"
ALLOWED = re.compile(rb"ocrew:allow-secret|gitleaks:allow|pragma: allowlist secret")
PLACEHOLDER = re.compile(
    rb"(?i)example|sample|dummy|fake|placeholder|changeme|your|test|x{6}|0{6}|123456|abcdef"
)
PRIVATE_KEY = "a private key"
# Each shape starts with fixed text, which lets the search skip ahead, and captures the secret.
SHAPES = {
    PRIVATE_KEY: rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\\n|\s){1,40}([\w+/]{40,80})",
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
# Searched in lower case. Forgejo's tokens have no prefix, so only the name before them gives them away.
ASSIGNED = (
    rb"""(?:token|secret|passw(?:or)?d|(?:api|secret|access)[_-]?key)["']?[ \t]{0,3}(?::=|[:=]|(?<=token) )"""
    rb"""[ \t]{0,3}["']?(?:bearer )?([\w+/=-]{24,200})(?![\w+/=(.-])"""
)
RANDOM = re.compile(rb"[A-Za-z]\d+[A-Za-z]+\d+[A-Za-z]+\d")
PATTERNS = {kind: re.compile(shape) for kind, shape in SHAPES.items()}
# Ordinary code has these shapes too, so their value must also look random.
LOOSE_KINDS = ("a key or password", "a password in an address", "a model provider's key")


class Key(NamedTuple):
    offset: int
    kind: str
    value: bytes


def secrets_in(text: bytes) -> Iterator[Key]:
    matches_by_kind = {kind: pattern.finditer(text) for kind, pattern in PATTERNS.items()}
    matches_by_kind["a key or password"] = re.finditer(ASSIGNED, text.lower())
    for kind, matches in matches_by_kind.items():
        for match in matches:
            value = text[match.start(1) : match.end(1)]
            if PLACEHOLDER.search(value) or (kind in LOOSE_KINDS and not RANDOM.search(value)):
                continue
            yield Key(match.start(), kind, value)


def is_allowed(settings: Secrets, path: str, text: bytes, key: Key) -> bool:
    """Whether a mark on its line, or a setting for its file, says that this key is no secret."""
    start, end = text.rfind(b"\n", 0, key.offset) + 1, text.find(b"\n", key.offset)
    if ALLOWED.search(text, start, len(text) if end < 0 else end):
        return True
    # An example file may be read, but that is no reason to let it hold a real key.
    return matches_path(path, settings.except_) and not path.endswith(".example")
