"""Which of the person's environment variables hold secrets."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ocrew_guard.policy import mirrors
from ocrew_guard.policy.secrets import texts, values
from ocrew_guard.policy.secrets.texts import Form, Secret
from ocrew_guard.rules.wildcard import matches_path

PROXY_VARIABLE = re.compile(r"\w*_PROXY")


class Variables(NamedTuple):
    dropped: list[str]  # the whole value is a secret
    blanked: dict[str, str]  # the value with a blank for each secret in it, such as a URL's password
    secrets: list[Secret]


def examine(environment: Mapping[str, str], secret_names: tuple[str, ...]) -> Variables:
    found = Variables([], {}, [])
    for name, value in environment.items():
        if not (name.isascii() and name.isidentifier()):
            continue  # no shell can name it
        if matches_path(name, secret_names) or values.is_secret(name, value, by_looks=True):
            found.secrets.append(Secret(0, len(value), value, name, f"{name}="))
            if not _installs_need(name):
                found.dropped.append(name)
        parts = texts.find(value, Form.DATA)
        found.secrets.extend(parts)
        if parts and name not in found.dropped and not _installs_need(name):
            found.blanked[name] = texts.blanked(value, parts)
    return found


def _installs_need(name: str) -> bool:
    """A login in the address of a mirror or a proxy stays, and is only masked."""
    if values.judge_name(name) is values.Name.SECRET:
        return False
    is_mirror = mirrors.MIRROR_VARIABLE.fullmatch(name.upper()) or PROXY_VARIABLE.fullmatch(name.upper())
    return bool(is_mirror) or name in mirrors.JAVA_VARIABLES
