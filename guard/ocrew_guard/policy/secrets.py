"""Knowing the values of the person's keys, so that none reaches a model or a log."""

from __future__ import annotations

import contextlib
import os
import re
from typing import NamedTuple

from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.policy import mirrors, scan
from ocrew_guard.policy.paths import expand
from ocrew_guard.rules.wildcard import matches_path

MASK = "[secret hidden by ocrew]"
SHORTEST = 8
MAX_FILE_BYTES = 200_000
SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "PWD", "SALT", "DSN")
URL_PASSWORD = r"://[^/\s:@]*:([^/\s@]+)@"
LOGIN_FIELD = r'"(?:key|access|refresh|token)"\s*:\s*"([^"]+)"'


class Known(NamedTuple):
    values: set[str]  # masked wherever they appear
    lines: set[str]  # whole lines of secret files, masked in a shell's output
    names: set[str]  # variables to which a secret file gives such a value


def _contents(path: str) -> str:
    with contextlib.suppress(PermissionError):
        if os.path.isfile(path):  # a password manager may serve .env through a pipe
            return read_text(path, MAX_FILE_BYTES)
    return ""


def _distinctive(value: str) -> bool:
    """Masking a word such as "postgres" would garble the source that an agent reads."""
    return len(value) >= SHORTEST and not (value.isalpha() and value.islower() and len(value) < 12)


def _named_as_secret(name: str, value: str) -> bool:
    """DB_PASSWORD and SECRET_KEY_BASE are; KEYCLOAK_REALM and PASSWORD_RESET_URL=http://... are not."""
    words = name.upper().split("_")
    if words[-1].rstrip("S0123456789").endswith(SECRET_ENDINGS) or words[-1].endswith(SECRET_ENDINGS):
        return True
    return any(word in SECRET_ENDINGS for word in words) and not value.startswith(("http", "/", "./"))


def _looks_random(value: str) -> bool:
    longest = max(re.split(r"[^A-Za-z0-9]", value), key=len)
    return len(longest) >= 16 and not longest.isalpha()


def in_files(project: Project, paths: list[str]) -> Known:
    known = Known(set(), set(), set())
    for path in paths:
        full = project.absolute(path)
        public = _contents(os.path.join(os.path.dirname(full), ".env.example"))
        for line in map(str.strip, _contents(full).splitlines()):
            if line.startswith(("#", "-----")) or line in public:
                continue
            name, _, value = (part.strip() for part in line.removeprefix("export ").partition("="))
            if not (name.isidentifier() and value.strip("=")):
                if _looks_random(line):
                    known.values.add(line)
                continue
            value = (
                value[1:].partition(value[0])[0] if value[0] in "\"'" else value.partition(" #")[0].strip()
            )
            known.lines.add(line)
            found = re.findall(URL_PASSWORD, value) if "@" in value else []
            if _named_as_secret(name, value) or _looks_random(value):
                found.append(value)
            if found:
                known.names.add(name)
            known.values.update(item for item in found if _distinctive(item) and item not in public)
    return known


def variables(project: Project) -> list[str]:
    return [name for name in os.environ if matches_path(name, project.settings.secrets.env)]


def known(project: Project) -> Known:
    found = in_files(project, scan.scan(project).secret)
    values = [os.environ[name] for name in variables(project)]
    for place in (os.path.join(project.common_dir, "config"), *expand(project, "~/.git-credentials")):
        values += re.findall(URL_PASSWORD, _contents(place))
    for place in expand(project, "~/.local/share/opencode/auth.json"):
        values += re.findall(LOGIN_FIELD, _contents(place))
    # Installs need to read these.
    values += [*mirrors.configured().logins, *mirrors.logins_in(_contents(project.absolute(".npmrc")))]
    found.values.update(filter(_distinctive, values))
    return found


def mask(text: str, secrets: Known, whole_lines: bool = False) -> str:
    for line in secrets.lines if whole_lines else ():
        if line in text:
            hidden = f"{line.partition('=')[0]}={MASK}".replace("\\", r"\\")
            text = re.sub(rf"(?<!\w){re.escape(line)}(?!\w)", hidden, text)
    for value in sorted(secrets.values, key=len, reverse=True):
        text = text.replace(value, MASK)
    return text


def mask_prompt(project: Project, text: str, secrets: Known) -> str:
    """OpenCode pastes an attached file into the prompt. What a person says of one of its lines can stay."""
    for path in scan.recent(project).secret:
        content = _contents(project.absolute(path)).strip()
        if len(content) >= SHORTEST:
            text = text.replace(content, MASK)
    return mask(text, secrets)


def require_absent(text: str, secrets: Known) -> None:
    """For arguments that are kept in the ledger or leave the machine."""
    if any(value in text for value in secrets.values):
        raise Refusal(
            "These arguments hold the value of a secret. Leave it out, and say where you saw it. "
            + setting("secrets")
        )
