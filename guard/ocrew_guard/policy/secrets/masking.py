"""Taking secrets out of text that goes to a model or into the ledger."""

from __future__ import annotations

import re

from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.project import Project
from ocrew_guard.policy.secrets import encodings, files, inventory, values
from ocrew_guard.policy.secrets.knowledge import Known

MASK = "[secret hidden by ocrew]"
LENGTH_OF_AN_END = 16


def mask(text: str, secrets: Known, assignments: bool = False) -> str:
    """`assignments` is for text that may quote a secret file. It also masks the 1234 in `PIN=1234`."""
    if secrets.values or secrets.assignments:
        for block in encodings.blocks_hiding(text, lambda decoded: _holds_one(decoded, secrets)):
            text = text.replace(block, MASK)
    hidden_values = [value for value in secrets.values if not (value in text and secrets.is_published(value))]
    text = encodings.replace_escaped(text, hidden_values, MASK)
    for value in hidden_values:
        text = text.replace(value, MASK)
    for secret in secrets.assignments if assignments else ():
        written = secret.lead + secret.value
        if written in text and not secrets.is_published(written):
            hidden = (secret.lead + MASK).replace("\\", r"\\")
            text = re.sub(rf"(?<!\w){re.escape(written)}(?!\w)", hidden, text)
    return text


def _holds_one(decoded: str, secrets: Known) -> bool:
    """Either end of a value is enough, because `head` or `tail` may have cut a dump short."""
    for value in secrets.values:
        if value[:LENGTH_OF_AN_END] in decoded or value[-LENGTH_OF_AN_END:] in decoded:
            return True
    return any(secret.lead + secret.value in decoded for secret in secrets.assignments)


def mask_prompt(project: Project, text: str, secrets: Known) -> str:
    """OpenCode pastes an attached secret file into the prompt whole. A line that the person typed stays."""
    for content in _closed_texts(project):
        if len(content) >= values.SHORTEST_MASKED:
            text = text.replace(content, MASK)
    return mask(text, secrets)


def mask_attachment(project: Project, text: str, secrets: Known) -> str:
    """As `mask_prompt`, for an attachment in which OpenCode has numbered the lines."""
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
    """Refuse a secret in arguments that are kept in the ledger or leave the machine."""
    if mask(text, secrets._replace(values=secrets.private, assignments=[])) != text:
        raise Refusal(
            "These arguments hold the value of a secret. Leave it out, and say where you saw it. "
            + setting("secrets")
        )
