"""Taking secrets out of text that goes to a model or into the ledger."""

from __future__ import annotations

import re

from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.project import Project
from ocrew_guard.policy.secrets import files, inventory, values
from ocrew_guard.policy.secrets.knowledge import Known

MASK = "[secret hidden by ocrew]"


def mask(text: str, secrets: Known, assignments: bool = False) -> str:
    """`assignments` is for text that may quote a secret file. It also masks the 1234 in `PIN=1234`."""
    for value in secrets.values:
        text = text.replace(value, MASK)
    for secret in secrets.assignments if assignments else ():
        written = secret.lead + secret.value
        if written in text:
            hidden = (secret.lead + MASK).replace("\\", r"\\")
            text = re.sub(rf"(?<!\w){re.escape(written)}(?!\w)", hidden, text)
    return text


def mask_prompt(project: Project, text: str, secrets: Known) -> str:
    """OpenCode pastes an attached file into the prompt. What a person says of one of its lines can stay."""
    for content in _closed_texts(project):
        if len(content) >= values.SHORTEST_MASKED:
            text = text.replace(content, MASK)
    return mask(text, secrets)


def mask_attachment(project: Project, text: str, secrets: Known) -> str:
    """Here OpenCode has numbered the file's lines."""
    for content in _closed_texts(project):
        lines = [line.strip() for line in content.splitlines() if line.strip()]
        if lines and all(line in text for line in lines):
            for line in sorted(lines, key=len, reverse=True):
                text = text.replace(line, MASK)
    return mask(text, secrets, assignments=True)


def _closed_texts(project: Project) -> list[str]:
    paths = map(project.absolute, inventory.current(project).named)
    return [files.text_of(path).removeprefix("\ufeff").strip() for path in paths]


def require_absent(text: str, secrets: Known) -> None:
    """For arguments that are kept in the ledger or leave the machine."""
    if any(value in text for value in secrets.private):
        raise Refusal(
            "These arguments hold the value of a secret. Leave it out, and say where you saw it. "
            + setting("secrets")
        )
