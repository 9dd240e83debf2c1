"""The secrets in one file, and what commands are shown in its place."""

from __future__ import annotations

import contextlib
import os
import re
from functools import lru_cache
from typing import NamedTuple

from ocrew_guard.core.files import change_time, read_bytes
from ocrew_guard.policy.secrets import texts
from ocrew_guard.policy.secrets.texts import Form, Secret

LARGEST_FILE_BYTES = 10_000_000
# A larger file is taken for data, and not for settings.
MAX_FILE_BYTES = 200_000
VARIABLES_FILE = re.compile(r"(?i)(?:^|[._-])(?:env|envrc|vars|flaskenv)(?:$|[._-])")
CREDENTIALS_FILE = re.compile(r"(?i)(?:^|[._-])(?:secrets?|creds|credentials?|accesskeys|auth)(?:$|[._-])")
SOURCE_FILE = re.compile(
    r".*\.(?:pyi?|[cm]?[jt]sx?|vue|svelte|rb|php|go|rs|java|kt|scala|swift|cs|cc?|[ch]pp|h|exs?|dart|html|map)"
)
# A file whose whole content is one long word holds a key, unless its name says that it is something else.
NO_KEY_FILE = re.compile(r"(?i)hash|sha|sum|md5|commit|rev|version|stamp|cache|id$|\.pub$")
COMMENT = re.compile(r"^#.*", re.MULTILINE)
EXAMPLES = (".env.example", ".env.sample", ".env.template")


class Content(NamedTuple):
    text: str
    secrets: list[Secret]
    is_understood: bool  # whether all of its secrets can be found, so that the rest may be shown

    @property
    def blanked(self) -> str:
        return texts.blanked(self.text, self.secrets)


def size_of(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def is_log(path: str) -> bool:
    return path.endswith(".log")


def text_of(path: str) -> str:
    """Empty for a file that is too large or is no text, and for a pipe, which a .env may be."""
    with contextlib.suppress(PermissionError):
        if os.path.isfile(path) and size_of(path) <= LARGEST_FILE_BYTES:
            data = read_bytes(path)
            if b"\0" not in data:
                return data.decode(errors="surrogateescape")
    return ""


def examine(path: str) -> Content:
    examples = [os.path.join(os.path.dirname(path), name) for name in EXAMPLES]
    return _examine(path, tuple(examples), tuple(change_time(name) for name in (path, *examples)))


@lru_cache(maxsize=256)
def _examine(path: str, examples: tuple[str, ...], stamps: tuple[int, ...]) -> Content:
    text, name = text_of(path), os.path.basename(path)
    if is_log(path):
        text = text[-MAX_FILE_BYTES:]  # it grows with every command, and is examined again each time
    is_one_word = bool(texts.LONE_WORD.fullmatch(text.strip())) and not NO_KEY_FILE.search(name)
    if SOURCE_FILE.fullmatch(name):
        form = Form.SOURCE
    elif VARIABLES_FILE.search(name) or is_one_word:
        form = Form.VARIABLES
    elif CREDENTIALS_FILE.search(name) and not is_log(path) and len(text) <= MAX_FILE_BYTES:
        form = Form.CREDENTIALS
    else:
        form = Form.DATA
    found = texts.find(text, form)
    if found and path not in examples:
        public: set[str] = set()
        for example in examples:
            public.update(secret.value for secret in texts.find(text_of(example), Form.VARIABLES))
        found = [secret for secret in found if secret.value not in public]
    if len(text) > MAX_FILE_BYTES and form is not Form.VARIABLES:
        found = [secret for secret in found if texts.maskable(secret)]  # a data set may have a column `token`
    if is_one_word:
        return Content(text, found, is_understood=bool(found))
    return Content(text, found, is_understood=bool(text) and (form is Form.VARIABLES or _is_pem(text)))


def holds_only_certificates(path: str) -> bool:
    text = text_of(path)
    return "-----BEGIN" in text and "PRIVATE" not in text and _is_pem(text)


def _is_pem(text: str) -> bool:
    """Whether it holds only certificates, keys and comments."""
    return not COMMENT.sub("", texts.PRIVATE_KEY.sub("", texts.CERTIFICATE.sub("", text))).strip()
