"""Where the secrets are in the text of a file or a variable, in whatever format."""

from __future__ import annotations

import enum
import re
import string
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from ocrew_guard.policy.secrets import shapes, values

LONGEST_INDENT = 80
LONGEST_NAME = 80
NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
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
# In YAML, a value may stand on the line after its name.
YAML_BLOCK = re.compile(NAME + r": [|>][-+]?\r?\n[ \t]+(?P<double>[^\r\n]+)")
# Two patterns, because one that starts with fixed text is many times quicker.
COMMAND_LINES = (
    re.compile(r"""curl [^\n]{0,300}?(?<= )(?P<lead>(?:-u|--user) ["']?[^\s:]+:)(?P<password>[^\s"']+)"""),
    re.compile(r"""mysql(?:dump|admin)? [^\n|;&]{0,300}?(?<= )(?P<lead>-p["']?)(?P<password>[^\s"']+)"""),
)
SIGNED_TOKEN = re.compile(r"eyJ[\w-]{10,2000}\.eyJ[\w-]{10,9000}\.([\w-]{20,})")
LONG_WORD = re.compile(r"[\w+/-]{20,}=*", re.ASCII)
# The rest of an address, and JSON or a certificate in Base64.
NO_KEY_BEGINNINGS = ("//", "eyJ", "LS0tLS1CRUdJTiBDRVJU")
NAME_BEFORE_A_VALUE = re.compile(NAME + GIVES + r"""["']?\Z""")
URL = re.compile(
    r"""://(?:(?P<user>[^/\s:@"']{0,200})(?::(?P<password>[^/\s"']{1,200}))?@)?(?P<rest>[^\s"']*)"""
)
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[^-]|-(?!----)){1,20000}(?:-----END [A-Z ]+-----)?"
)
LINE_OF_A_KEY = re.compile(r"(?:\\[nr])*([A-Za-z0-9+/=]{8,})")
LONE_WORD = re.compile(r"^[ \t]*([\w+/.:-]{16,}=*)[ \t\r]*$", re.MULTILINE)
CERTIFICATE = re.compile(r"-----BEGIN (?![A-Z ]*PRIVATE)[A-Z ]+-----[^-]*-----END [A-Z ]+-----")


class Form(enum.Enum):
    """The kind of a text decides which values in it can be secrets."""

    VARIABLES = enum.auto()  # any value
    CREDENTIALS = enum.auto()  # any random value, and one whose name or shape says so
    DATA = enum.auto()  # only one whose name or shape says so
    SOURCE = enum.auto()  # the same, and only if it is in quotes and is no identifier


class Secret(NamedTuple):
    start: int
    end: int
    value: str
    name: str = ""
    lead: str = ""  # the text from the start of its name to the start of the value


def find(text: str, form: Form) -> list[Secret]:
    """The secrets in order, without overlaps."""
    found = [*_private_keys(text), *_assigned(text, form), *in_urls(text, form), *_shaped(text)]
    found += [*in_command_lines(text), *_signatures(text)]
    if form is Form.VARIABLES:
        found += _lone_words(text)
    if form is Form.CREDENTIALS:
        found += _random_words(text)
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
    """The texts to mask wherever they appear.

    A private key may be printed line by line, and a program that loads a value removes its escapes.
    """
    if PRIVATE_KEY.match(secret.value):
        parts = LINE_OF_A_KEY.findall(values.BEGIN_OR_END.sub("", secret.value))
    else:
        parts = [line.strip() for line in re.split(r"\\[nr]|[\r\n]", secret.value)]
    parts += [re.sub(r"\\(\W)", r"\1", unquote(part)) for part in parts]
    return [part for part in dict.fromkeys(parts) if values.is_distinctive(part, secret.name)]


def _private_keys(text: str) -> Iterator[Secret]:
    for key in PRIVATE_KEY.finditer(text):
        if LINE_OF_A_KEY.search(values.BEGIN_OR_END.sub("", key[0])):
            yield Secret(key.start(), key.end(), key[0])


def _assigned(text: str, form: Form) -> Iterator[Secret]:
    by_looks = form is Form.VARIABLES
    assignments = ASSIGNMENT.finditer(text) if by_looks else _assignments_to_secret_names(text)
    candidates = [*assignments, *ELEMENT.finditer(text), *ATTRIBUTES.finditer(text)]
    if ": |" in text or ": >" in text:
        candidates += YAML_BLOCK.finditer(text)
    for found in candidates:
        name, group = found["name"], found.lastgroup or ""
        value = _bare_value(text, found) if group == "bare" else found[group]
        if "-----BEGIN" in value or not values.is_secret(name, value, by_looks):
            continue
        if form is Form.SOURCE and (group == "bare" or not values.is_distinctive(value, name)):
            continue
        if form in (Form.VARIABLES, Form.SOURCE) or not _is_label(name, value):
            start = found.start(group)
            yield Secret(start, start + len(value), value, name, text[found.start() : start])


def _assignments_to_secret_names(text: str) -> Iterator[re.Match[str]]:
    """Looking for a few words is many times quicker than reading every assignment of a large file."""
    # One byte for each character keeps the offsets right.
    lower = text.encode("ascii", errors="replace").lower().decode()
    starts = set()
    for word in values.PARTS_OF_SECRET_NAMES:
        for found in re.finditer(word, lower):
            before = lower[max(0, found.start() - LONGEST_NAME) : found.start()]
            starts.add(found.start() - len(before) + len(before.rstrip(NAME_CHARACTERS)))
    for start in starts:
        if assignment := ASSIGNMENT.match(text, start):
            yield assignment


def _bare_value(text: str, assignment: re.Match[str]) -> str:
    """A value without quotes runs to the end of its line, unless it is one of several on that line."""
    before = text[max(0, assignment.start() - LONGEST_INDENT) : assignment.start()]
    if re.fullmatch(r"[\s#\ufeff-]*(?:export )?", before.rpartition("\n")[2]):
        return re.split(r"\s+#", assignment["bare"])[0].rstrip(" \t,")
    value = re.split(r"""[\s;&,"'}]""", assignment["bare"], maxsplit=1)[0]
    is_sentence = assignment[0].endswith(": ")  # as in "Unexpected token: utf8name"
    if is_sentence and not values.looks_random(value):
        return ""
    return value


def _is_label(name: str, value: str) -> bool:
    """As in `"password": "Enter your password"`, or in `secret: {` before a nested table."""
    opens_a_block = value in ("{", "[") or value.rstrip("-+") in ("|", ">")
    return opens_a_block or (" " in value and name.lower()[-5:] in value.lower())


def in_urls(text: str, form: Form) -> Iterator[Secret]:
    for url in URL.finditer(text):
        if url["password"]:
            if values.is_literal(url["password"]):
                yield Secret(*url.span("password"), url["password"], "PASSWORD", f"{url['user']}:")
        elif url["user"] and values.looks_random(url["user"]):
            yield Secret(*url.span("user"), url["user"])
        # The address of a webhook ends in its key, and so do many addresses in .env.
        last = url["rest"].rpartition("/")[2]
        if (form is Form.VARIABLES or "hook" in url["rest"]) and values.looks_random(last):
            yield Secret(url.end() - len(last), url.end(), last)


def in_command_lines(text: str) -> Iterator[Secret]:
    for pattern in COMMAND_LINES:
        for found in pattern.finditer(text):
            if values.is_literal(found["password"]):
                yield Secret(*found.span("password"), found["password"], "PASSWORD", found["lead"])


def _signatures(text: str) -> Iterator[Secret]:
    """A JSON Web Token is of no use without its signature, and still parses with a blank there."""
    for token in SIGNED_TOKEN.finditer(text):
        yield Secret(*token.span(1), token[1])


def _shaped(text: str) -> Iterator[Secret]:
    # One byte for each character keeps the offsets right.
    for key in shapes.secrets_in(text.encode("ascii", errors="replace")):
        value = key.value.decode()
        start = text.index(value, key.offset)
        yield Secret(start, start + len(value), value)


def _lone_words(text: str) -> Iterator[Secret]:
    for line in LONE_WORD.finditer(_without_certificates(text)):
        if values.looks_random(line[1]) and not values.PLACE.fullmatch(line[1]):
            yield Secret(*line.span(1), line[1])


def _random_words(text: str) -> Iterator[Secret]:
    for word in LONG_WORD.finditer(_without_certificates(text)):
        if not values.looks_random(word[0]) or word[0].startswith(NO_KEY_BEGINNINGS):
            continue
        named = NAME_BEFORE_A_VALUE.search(text[max(0, word.start() - LONGEST_NAME) : word.start()])
        if not named or values.judge_name(named["name"]) is not values.Name.PUBLIC:
            yield Secret(*word.span(), word[0])


def _without_certificates(text: str) -> str:
    """Spaces take their place, which keeps the offsets right."""
    return CERTIFICATE.sub(lambda found: " " * len(found[0]), text)
