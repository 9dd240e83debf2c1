"""Where the secrets are in the text of a file or a variable, in whatever format."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.policy.secrets import shapes, values

LONGEST_INDENT = 80
NAME = r"(?<![\w.-])(?P<name>[A-Za-z_][\w.-]{0,80})"
# As in `name = value`, `"name": "value"`, `'name' => 'value'` and `define('NAME', 'value')`.
GIVES = r"""(?:["']?\]?[ \t]{0,40}(?:=>|:=|=|:(?!//))|(?<=[A-Z])["'],)[ \t]{0,40}"""
VALUE = (
    r"""["](?P<double>(?:[^"\\]|\\.){0,9000})"|'(?P<single>[^']{0,9000})'|(?P<bare>[^\s"'][^\r\n]{0,2000})"""
)
# The value is only looked at, because it may hold further assignments, as a connection string does.
ASSIGNMENT = re.compile(f"{NAME}{GIVES}(?={VALUE})")
ELEMENT = re.compile("<" + NAME + r">(?P<double>[^<\n]{1,2000})</")
ATTRIBUTES = re.compile(rf'(?:key|name)="{NAME}"\s+value="(?P<double>[^"\n]*)"')
URL = re.compile(
    r"""://(?:(?P<user>[^/\s:@"']{0,200})(?::(?P<password>[^/\s"']{1,200}))?@)?(?P<rest>[^\s"']*)"""
)
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----((?:[^-]|-(?!----)){1,20000})")
LONE_WORD = re.compile(r"^[ \t]*([\w+/.:-]{16,}=*)[ \t\r]*$", re.MULTILINE)
CERTIFICATE = re.compile(r"-----BEGIN (?![A-Z ]*PRIVATE)[A-Z ]+-----[^-]*-----END [A-Z ]+-----")


class Form(enum.Enum):
    VARIABLES = enum.auto()  # any value may be a secret
    DATA = enum.auto()  # only one with a telling name or shape
    SOURCE = enum.auto()  # and only one in quotes that is no identifier


class Secret(NamedTuple):
    start: int
    end: int
    value: str
    name: str = ""
    lead: str = ""  # the text from its name up to it


def find(text: str, form: Form) -> list[Secret]:
    """In order, and without overlaps."""
    found = [*_private_keys(text), *_assigned(text, form), *_in_urls(text, form), *_shaped(text)]
    if form is Form.VARIABLES:
        found += _lone_words(text)
    apart: list[Secret] = []
    for secret in sorted(found, key=lambda secret: (secret.start, -secret.end)):
        if not apart or secret.start >= apart[-1].end:
            apart.append(secret)
    return apart


def blanked(text: str, found: list[Secret]) -> str:
    pieces, position = [], 0
    for secret in found:
        pieces += [text[position : secret.start], values.blank(secret.value)]
        position = secret.end
    return "".join([*pieces, text[position:]])


def maskable(secret: Secret) -> list[str]:
    """The texts to mask wherever they appear. A private key may be printed line by line."""
    lines = [line.strip() for line in re.split(r"\\[nr]|[\r\n]", secret.value)]
    return [line for line in lines if values.is_distinctive(line, secret.name)]


def _private_keys(text: str) -> Iterator[Secret]:
    for key in PRIVATE_KEY.finditer(text):
        for line in re.finditer(r"(?:\\[nr])*([A-Za-z0-9+/=]{4,})", key[1]):
            yield Secret(key.start(1) + line.start(1), key.start(1) + line.end(1), line[1])


def _assigned(text: str, form: Form) -> Iterator[Secret]:
    by_looks = form is Form.VARIABLES
    for pattern in (ASSIGNMENT, ELEMENT, ATTRIBUTES):
        for found in pattern.finditer(text):
            name, group = found["name"], found.lastgroup or ""
            if not by_looks and values.judge_name(name) is values.Name.ORDINARY:
                continue
            value, start = _bare_value(text, found) if group == "bare" else found[group], found.start(group)
            if "-----BEGIN" in value or not values.is_secret(name, value, by_looks):
                continue
            if form is Form.SOURCE and (group == "bare" or not values.is_distinctive(value, name)):
                continue
            if form is not Form.DATA or not _is_label(name, value):
                yield Secret(start, start + len(value), value, name, text[found.start() : start])


def _bare_value(text: str, assignment: re.Match[str]) -> str:
    """A value without quotes runs to the end of its line, unless it is one of several on that line."""
    before = text[max(0, assignment.start() - LONGEST_INDENT) : assignment.start()]
    if re.fullmatch(r"[\s#\ufeff-]*(?:export )?", before.rpartition("\n")[2]):
        return re.split(r"\s+#", assignment["bare"])[0].rstrip(" \t,")
    value = re.split(r"""[\s;&,"'}]""", assignment["bare"], maxsplit=1)[0]
    is_sentence = assignment[0].endswith(": ")  # as in "Unexpected token: utf8name"
    return "" if is_sentence and not values.looks_random(value) else value


def _is_label(name: str, value: str) -> bool:
    """As in `"password": "Enter your password"`, or in `secret: {` before a nested table."""
    return value in ("{", "[", "|", ">") or (" " in value and name.lower()[-5:] in value.lower())


def _in_urls(text: str, form: Form) -> Iterator[Secret]:
    for url in URL.finditer(text):
        if url["password"]:
            if values.is_literal(url["password"]):
                yield Secret(*url.span("password"), url["password"], "PASSWORD", f"{url['user']}:")
        elif url["user"] and values.looks_random(url["user"]):
            yield Secret(*url.span("user"), url["user"])
        # The address of a webhook, and of many a service in .env, ends in its key.
        last = url["rest"].rpartition("/")[2]
        if (form is Form.VARIABLES or "hook" in url["rest"]) and values.looks_random(last):
            yield Secret(url.end() - len(last), url.end(), last)


def _shaped(text: str) -> Iterator[Secret]:
    # One byte for each character keeps the offsets right.
    for key in shapes.secrets_in(text.encode("ascii", errors="replace")):
        value = key.value.decode()
        start = text.index(value, key.offset)
        yield Secret(start, start + len(value), value)


def _lone_words(text: str) -> Iterator[Secret]:
    without_certificates = CERTIFICATE.sub(lambda found: " " * len(found[0]), text)
    for line in LONE_WORD.finditer(without_certificates):
        if values.looks_random(line[1]) and not values.PLACE.fullmatch(line[1]):
            yield Secret(*line.span(1), line[1])
