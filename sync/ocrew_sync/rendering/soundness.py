"""What a render must satisfy that the template's own validators cannot judge."""

from collections.abc import Mapping
from functools import lru_cache

from ocrew_guard.core.errors import GuardError
from ocrew_guard.rules.evaluation import ACTIONS
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.rules import as_block, permission_paths
from ocrew_sync.project.layout import SETTINGS_FILE, has_rules
from ocrew_sync.rendering.answers import Given
from ocrew_sync.rendering.files import Render


def refuse_broken_rules(render: Render, template: str) -> None:
    """OpenCode gives full access to an agent whose header does not parse, so a fork's mistake stops here."""
    for path, file in render.files.items():
        if has_rules(path):
            try:
                _check_rules(path, file.text)
            except OcrewError as error:
                raise OcrewError(f"the template renders a broken file: {error}", template) from None


def refuse_broken_settings(render: Render, sources: Mapping[str, Given]) -> None:
    """The guard refuses every call while it cannot read its settings, so try them with its parser first."""
    if render.answers.get("settings") and SETTINGS_FILE in render.files:
        cause = _settings_fault(render.files[SETTINGS_FILE].text)
        if cause:
            raise sources["settings"].error("settings", cause)


@lru_cache(maxsize=256)
def _settings_fault(text: str) -> str | None:
    from ocrew_guard.core import settings  # slow to import, and few projects have this answer

    try:
        settings.parse(text)
    except GuardError as error:
        # Leave out the file and line, since this text is never written to that file.
        return str(error).partition(": ")[2]
    return None


@lru_cache(maxsize=256)
def _check_rules(path: str, text: str) -> None:
    document = parse_file(path, text)
    if document is None:
        return
    for at in permission_paths(document.value):
        for tool, block in as_block(value_at(document.value, at)).items():
            for pattern, action in as_block(block).items():
                if action not in ACTIONS:
                    raise document.error(f"{action} is not allow, ask or deny", *at, tool, pattern)
