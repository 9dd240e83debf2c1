"""Whether a value is a secret, judged by its name and by how it looks, and what stands in for one."""

from __future__ import annotations

import base64
import enum
import os
import re
from functools import lru_cache

from ocrew_guard.policy.secrets import private_keys

SHORTEST_MASKED = 8
SHORTEST_PASSPHRASE = 16

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SECRET_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|(?:^|_)(?:PASS|PWD?|PAT|PIN|SALT|PEPPER)|(?:DB|PG)PASS"
    r"|(?:API|SECRET|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE|ACCOUNT|AUTH|APP)_?KEY(?:_BASE)?)$"
)
# Such a name is often not a secret's, as with PARTITION_KEY, so the value decides.
DOUBTFUL_NAME = re.compile(
    r"(?:^|_)(?:KEY|SECRET|TOKEN|PASSWORD|CREDENTIAL|AUTH|AUTHORIZATION|COOKIE|DSN|WEBHOOK)S?(?:_|$)"
)
# Each name that either pattern matches holds one of these.
PARTS_OF_SECRET_NAMES = (
    *("pass", "secret", "token", "key", "pw", "pat", "pin", "salt", "pepper"),
    *("credential", "auth", "cookie", "dsn", "webhook"),
)
PASSWORD_NAME = re.compile(r"PASS|PWD?$")
# The value of such a name is no secret, even if it looks random, as with GITHUB_SHA or TOKEN_FILE.
PUBLIC_NAME = re.compile(
    r"(?:^|_)(?:PUBLIC|PUBLISHABLE)_|^GPG_KEY$|(?:^|_)(?:ID|UUID|GUID|SHA|HASH|DIGEST|CHECKSUM|COMMIT|REV"
    r"|REVISION|VERSION|NAME|HOSTNAME|HOST|USER|FILE|PATH|DIR|SOCK|TYPE|HEADER|TTL|ALGORITHM|REGION|ARN)$"
)

REFERENCE = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|[^\s$]{0,20}(?:\$\{.*\}|\$\(.*\))\S{0,20}|\{.*\}|<.*>|%\w+%"
    r"|(?:op|vault|ref\+\w+)://.*|(?:var|local|data|process\.env|os\.environ)\.[\w.]+"
)
# Defaults and placeholders, which the project's own files repeat.
NO_SECRET = re.compile(
    r"(?i)true|false|yes|no|on|off|null|none|nil|undefined|string|[01]|(.)\1*|postgres|mysql|redis|root|admin"
    r"|guest|minioadmin|user|pass|passwd|password|secret|token|test|dev|example|dummy|todo"
    r"|change[-_ ]?(?:me|it|this)|your[-_ ][-_ a-z]*"
)
PART_OF_A_NAME = r"(?:(?:[A-Z]?[a-z]{1,14}(?:[A-Z][a-z]{1,14})*|[A-Z]{1,14})\d?|\d{1,2})"
IDENTIFIER = re.compile(rf"[-_./:]*{PART_OF_A_NAME}(?:[-_./: ]+{PART_OF_A_NAME})*[.,;]?")
PLACE = re.compile(r"(?:~|\.\.?)/.*|/[a-z_.-]+/[\w./-]*|\w+://.*")
HEXADECIMAL = re.compile(r"[0-9a-fA-F-]{16,}")
BEGIN_OR_END = re.compile(r"-----(?:BEGIN|END) [A-Z ]+-----")
# A private key may be put in Base64 once more, to fit on one line. This is "-----BEGIN" then.
PACKED_KEY = re.compile(r"LS0tLS1CRUdJT[A-Za-z0-9+/]+={0,2}")
# A blank keeps these prefixes, because programs check them. They reveal nothing of the key.
KEY_PREFIX = re.compile(
    r"base64:|Bearer |Basic |A[KS]IA|AIza|SG\.|xox[a-z]-|glpat-|sk-(?:ant-|proj-)?|github_pat_"
    r"|(?:[spr]k|gh[pousr]|whsec|npm|hf|re)_(?:live_|test_)?"
)


class Name(enum.Enum):
    """What a name says of its value."""

    SECRET = enum.auto()
    DOUBTFUL = enum.auto()
    PUBLIC = enum.auto()
    ORDINARY = enum.auto()


@lru_cache(maxsize=4096)
def judge_name(name: str) -> Name:
    words = "_".join(WORD.findall(name)).upper()
    if SECRET_NAME.search(words):
        return Name.SECRET
    if PUBLIC_NAME.search(words):
        return Name.PUBLIC
    return Name.DOUBTFUL if DOUBTFUL_NAME.search(words) else Name.ORDINARY


def is_literal(value: str) -> bool:
    """Whether this can be a secret at all, and is no reference to one or a well-known default."""
    return bool(value) and not REFERENCE.fullmatch(value) and not NO_SECRET.fullmatch(value)


def looks_random(value: str) -> bool:
    """Whether a long part of it switches between letters and digits, or cases, more often than words do."""
    for part in re.findall(r"[A-Za-z0-9+_-]{16,}", value):
        if len(re.findall(r"[A-Za-z]\d", part)) >= 3 or len(re.findall(r"[a-z][A-Z]{2}", part)) >= 2:
            return True
    return False


def reads_as_words(value: str) -> bool:
    """In random text, a run of letters ends after two on average."""
    words = WORD.findall(value)
    return sum(map(len, words)) >= 3 * len(words)


def is_secret(name: str, value: str, by_looks: bool) -> bool:
    """With `by_looks`, a random value counts under any name. That suits variables, but not files of data."""
    kind = judge_name(name)
    if kind is Name.PUBLIC or (kind is Name.ORDINARY and not by_looks) or not is_literal(value):
        return False
    if PLACE.fullmatch(value) or (value.startswith("/") and (name == "PWD" or os.path.lexists(value))):
        return False
    if kind is Name.SECRET:
        return True
    if kind is Name.DOUBTFUL:
        return looks_random(value) or (is_distinctive(value) and not value.isdigit() and " " not in value)
    return re.fullmatch(r"[\w+/=.-]{20,}", value) is not None and looks_random(value)


def is_distinctive(value: str, name: str = "") -> bool:
    """Whether it can be masked wherever it appears. Masking `customer_id` would garble source code."""
    if len(value) < SHORTEST_MASKED or not is_literal(value):
        return False
    if len(value) >= SHORTEST_PASSPHRASE and PASSWORD_NAME.search(name.upper()):
        return True
    if judge_name(name) is Name.SECRET and re.search(r"\d", value):
        return True
    return looks_random(value) or not IDENTIFIER.fullmatch(value)


def blank(value: str) -> str:
    """A stand-in with the same length, alphabet and prefix, so that an app that checks it still starts."""
    if value.startswith("-----BEGIN"):
        return private_keys.stand_in(value) or _blank_key(value)
    if PACKED_KEY.fullmatch(value) and len(value) % 4 == 0:
        key = base64.b64decode(value).decode(errors="replace").strip()
        return base64.b64encode(f"{blank(key)}\n".encode()).decode()
    if value.isdigit():
        return "1" * len(value)
    if HEXADECIMAL.fullmatch(value):
        return re.sub(r"\w", "a", value)
    prefix = KEY_PREFIX.match(value)
    start = prefix.end() if prefix else 0
    # Line ends, also escaped ones, and the padding of Base64 stay.
    rest = re.sub(r"(\\[nr]|[\r\n]|=+$)|.", lambda found: found[1] or "x", value[start:])
    # Before its padding, Base64 must end in zero bits.
    return value[:start] + rest.replace("x=", "A=")


def _blank_key(key: str) -> str:
    """For a key that can have no stand-in. Its first and last lines and its line ends stay."""
    kept_or_character = rf"({BEGIN_OR_END.pattern}|\\[nr]|\s)|."
    return re.sub(kept_or_character, lambda found: found[1] or "x", key)
