"""The secrets in one file, and what commands are shown in its place."""

from __future__ import annotations

import contextlib
import os
import re
from functools import lru_cache
from typing import NamedTuple

from ocrew_guard.core.files import read_bytes
from ocrew_guard.policy.secrets import texts
from ocrew_guard.policy.secrets.texts import Form, Secret
from ocrew_guard.policy.tool_folders import stamp

MAX_FILE_BYTES = 200_000
VARIABLES_FILE = re.compile(r"(?i)(?:^|[._-])(?:env|envrc|vars|flaskenv)(?:$|[._-])")
SOURCE_FILE = re.compile(r".*\.(?:py|[cm]?[jt]sx?|rb|php|go|rs|java|kt|swift|cs|c|cpp|h|exs?|dart|html|map)")
# A file that is one long word is a key, unless its name says that it is something else.
NO_KEY_FILE = re.compile(r"(?i)hash|sha|sum|md5|commit|rev|version|stamp|cache|id$|\.pub$")
EXAMPLES = (".env.example", ".env.sample", ".env.template")


class Content(NamedTuple):
    text: str
    secrets: list[Secret]
    is_understood: bool  # all that is left once these secrets are blanked is harmless

    @property
    def blanked(self) -> str:
        return texts.blanked(self.text, self.secrets)


def text_of(path: str) -> str:
    """Nothing for a file that is too large or no text. A password manager may serve .env through a pipe."""
    with contextlib.suppress(PermissionError):
        if os.path.isfile(path):
            data = read_bytes(path, MAX_FILE_BYTES + 1)
            if len(data) <= MAX_FILE_BYTES and b"\0" not in data:
                return data.decode(errors="surrogateescape")
    return ""


def examine(path: str) -> Content:
    examples = [os.path.join(os.path.dirname(path), name) for name in EXAMPLES]
    return _examine(path, tuple(examples), tuple(stamp(name) for name in (path, *examples)))


@lru_cache(maxsize=256)
def _examine(path: str, examples: tuple[str, ...], stamps: tuple[int, ...]) -> Content:
    text, name = text_of(path), os.path.basename(path)
    is_one_word = bool(texts.LONE_WORD.fullmatch(text.strip())) and not NO_KEY_FILE.search(name)
    if SOURCE_FILE.fullmatch(name):
        form = Form.SOURCE
    elif VARIABLES_FILE.search(name) or is_one_word:
        form = Form.VARIABLES
    else:
        form = Form.DATA
    found = texts.find(text, form)
    if found and path not in examples:
        public = {one.value for example in examples for one in texts.find(text_of(example), Form.VARIABLES)}
        found = [secret for secret in found if secret.value not in public]
    if is_one_word:
        return Content(text, found, is_understood=bool(found))
    is_certificate = not texts.CERTIFICATE.sub("", re.sub(r"(?m)^#.*", "", text)).strip()
    return Content(text, found, is_understood=bool(text) and (form is Form.VARIABLES or is_certificate))
