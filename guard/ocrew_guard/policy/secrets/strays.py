"""Secrets in a tool's output that are in no examined file, such as those in a large log.

They are recognised by the shape of a key, or by the name before them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.core.project import Project
from ocrew_guard.policy import repository_text
from ocrew_guard.policy.secrets import encodings, shapes, texts, values
from ocrew_guard.policy.secrets.masking import MASK
from ocrew_guard.policy.secrets.texts import Form, Secret

# The shape of a private key covers only its first line.
REST_OF_A_PRIVATE_KEY = (
    r"(?:[\w+/=]*(?:\\[rn]|\s){1,40}[\w+/=]{16,}|(?:\\[rn]|\s){1,40}[\w+/=]+(?=\W+--END))*"
)
# These two are searched in lower case. A quote may be escaped, as in JSON inside JSON.
NAMED_VALUE = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)"
    r"""(?P<gives>\\?["']?[ \t]{0,3}(?:=>|=(?!=)|:(?![:/=]))[ \t]{0,3}|(?<=--password) |(?<=--token) )"""
    r"""(?:\\?["'](?P<quoted>[^"'\\\n]{1,500})\\?["']"""
    r"""|(?P<bare>[^\s"'\\,;&(){}\[\]<>]{1,500})(?![^\s"'\\,;&)}\]]))"""
)
AUTHORIZATION = re.compile(
    r"""authorization\\?["']?[ \t]{0,3}(?:=>|[:=,])[ \t]{0,3}\[?\\?["']?(?:[a-z]{3,12} )?([\w+/.~:-]{8,}=*)"""
)
# A shorter value after `password: ` is more likely a count or a word of a sentence.
SHORTEST_IN_PROSE = 6
# A blank, a mask, a variable or a placeholder in the place of a value.
BLANKED = re.compile(r"x{4}|a{8}|\*{3}|%s|^%[#+]?[qrv]$|\$\w|<\w+>|(?i:redacted|filtered|hidden)")
EXPRESSION = re.compile(r".*(?:\|\||`).*|await|new|void|function|this|typeof|yield|lambda|async")
# As in `privateKey`, `HTTPServer`, `private_key` and `keys.private`.
JOINED_WORDS = re.compile(r"[\w.]*(?:[a-z\d][A-Z]|[A-Z]{2}[a-z]|[_.])[\w.]*[A-Za-z]:?")
SPEAKS_OF_A_SECRET = re.compile(r"(?i)pass|pw|secret|token|key|cred|auth")


class Suspect(NamedTuple):
    value: str
    lead: str = ""  # if the value could be an ordinary word, it is masked only after this text
    is_private_key: bool = False

    @property
    def first_line(self) -> str:
        return self.value.partition("\n")[0]


def mask(project: Project, text: str, by_name: bool = True) -> str:
    """A value that is in the project's source or test data stays, so that agents can work on those files.

    `by_name` also masks values like that in `password=tiger`. It suits logs, and would garble source code.
    """
    found = _suspects(text, by_name)
    for block in encodings.blocks_hiding(text, lambda decoded: bool(_suspects(decoded, by_name))):
        found.add(Suspect(block))
    public = repository_text.held(project, {suspect.first_line for suspect in found})
    for suspect in sorted(found, key=lambda suspect: len(suspect.value), reverse=True):
        if suspect.first_line in public:
            continue
        if suspect.is_private_key:
            text = re.sub(re.escape(suspect.value) + REST_OF_A_PRIVATE_KEY, MASK, text)
        else:
            text = text.replace(suspect.lead + suspect.value, suspect.lead + MASK)
    return text


def _suspects(text: str, by_name: bool) -> set[Suspect]:
    # One byte for each character keeps the offsets right.
    plain = text.encode("ascii", errors="replace")
    found = set()
    for key in shapes.secrets_in(plain):
        found.add(Suspect(key.value.decode(), is_private_key=key.kind == shapes.PRIVATE_KEY))
    if by_name:
        named = _named(text, plain.lower().decode())
        for secret in (*named, *texts.in_urls(text, Form.DATA), *texts.in_command_lines(text)):
            if not BLANKED.search(secret.value):
                is_distinctive = values.is_distinctive(secret.value, secret.name)
                found.add(Suspect(secret.value, "" if is_distinctive else secret.lead))
    return found


def _named(text: str, lower: str) -> Iterator[Secret]:
    for header in AUTHORIZATION.finditer(lower):
        value = text[header.start(1) : header.end(1)]
        if values.is_distinctive(value, "TOKEN") and not _is_a_name_in_code(value):
            yield Secret(*header.span(1), value)
    for found in NAMED_VALUE.finditer(lower):
        before = text[max(0, found.start() - texts.LONGEST_NAME) : found.start("gives")]
        name = re.split(r"[^\w-]", before)[-1]
        start, end = found.span(str(found.lastgroup))
        value = text[start:end]
        if values.is_secret(name, value, by_looks=False) and _is_meant_as_a_value(name, value, found):
            yield Secret(start, end, value, name, text[found.start() : start])


def _is_meant_as_a_value(name: str, value: str, found: re.Match[str]) -> bool:
    """Whether this is data, unlike `password=args.password`, `token: str` or "password: too short"."""
    is_identifier = bool(values.IDENTIFIER.fullmatch(value))
    has_digit = bool(re.search(r"\d", value))
    is_assigned = bool(found["quoted"]) or found["gives"] == "="
    if is_identifier and not has_digit and SPEAKS_OF_A_SECRET.search(value):
        return False
    if found["bare"] and EXPRESSION.fullmatch(value):
        return False
    if not is_assigned and _is_a_name_in_code(value):
        return False
    if values.judge_name(name) is values.Name.DOUBTFUL and values.reads_as_words(value):
        return False
    if not values.PASSWORD_NAME.search(name.upper()):
        return values.looks_random(value) or (has_digit and values.is_distinctive(value, name))
    if name.lower() == "pass" and (value.isdigit() or found["gives"] != "="):
        return False  # a test run's report
    return is_assigned or ((has_digit or not is_identifier) and len(value) >= SHORTEST_IN_PROSE)


def _is_a_name_in_code(value: str) -> bool:
    """People put digits in passwords. Programs put them in the names of keys, as in `Ed25519Key`."""
    if not JOINED_WORDS.fullmatch(value):
        return False
    if re.search(r"\d", value):
        return value.lower().endswith("key")
    return values.reads_as_words(value)
