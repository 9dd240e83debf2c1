"""Marked parts of an issue's text, which ocrew may rewrite for as long as no person has edited them."""

import hashlib
import re

from ocrew.forge.keys import without_keys

TICK = re.compile(r"^(\s*[-*] )\[[xX]\]", re.MULTILINE)
MARKER = re.compile(r"<!-- /?ocrew:(?:[^\n>]*-->(?:\r?\n)?)?")


def _unticked(text: str) -> str:
    return TICK.sub(r"\1[ ]", text)


def _digest(text: str) -> str:
    plain = "\n".join(line.rstrip() for line in _unticked(text).strip().splitlines())
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:12]


def visible(body: str) -> str:
    """The text without markers. Removing one can join two halves into another, hence the loop."""
    while MARKER.search(body):
        body = MARKER.sub("", body)
    return body.strip()


def as_sent(text: str) -> str:
    """The text as the forge will hold it: without markers of its own, and with keys masked."""
    return without_keys(visible(text))


def marked(key: str, text: str) -> str:
    text = as_sent(text)
    return f"<!-- ocrew:{key} {_digest(text)} -->\n{text}\n\n<!-- /ocrew:{key} -->"


def has(body: str, key: str, text: str | None = None) -> bool:
    """Whether the body has this section; with `text`, whether it was written with just that text."""
    opening = f"<!-- ocrew:{key} "
    if text is not None:
        opening += _digest(as_sent(text))
    return opening in body


def has_kind(body: str, kind: str) -> bool:
    """Whether the body has a section whose key is `KIND-ID`, for any id."""
    return f"<!-- ocrew:{kind}-" in body


def rewritten(body: str, key: str, text: str) -> str | None:
    """The body with the section added or replaced and ticked boxes kept; None if that would lose an edit."""
    if has(body, key, text):
        return body
    if not has(body, key):
        return f"{body.rstrip()}\n\n{marked(key, text)}".lstrip("\n")
    name = re.escape(key)
    section = rf"<!-- ocrew:{name} (?P<digest>\w+) -->(?P<text>.*?)<!-- /ocrew:{name} -->"
    found = re.search(section, body, re.DOTALL)
    if found is None or _digest(found["text"]) != found["digest"]:
        return None
    ticked = {_unticked(line): line for line in found["text"].splitlines() if TICK.match(line)}
    text = "\n".join(ticked.get(line, line) for line in text.splitlines())
    return body[: found.start()] + marked(key, text) + body[found.end() :]
