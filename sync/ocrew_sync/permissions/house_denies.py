"""The house's denies that the plugin gives to a person's own agents, whose files sync never edits."""

from contextlib import suppress

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.definitions import as_resolved
from ocrew_sync.permissions.rules import as_block


def denies_from_plugin(settings_file: str, text: str, major: int) -> tuple[Rule, ...]:
    """They come after all of the agent's own rules. Settings that do not parse give none."""
    rules = []
    with suppress(OcrewError):
        document = parse_file(settings_file, text)
        assert document
        for tool, patterns in as_block(value_at(document.value, ["house_denies"])).items():
            if isinstance(patterns, list):
                place = settings_file, document.line_of("house_denies", tool)
                rules += [Rule(tool, str(pattern), "deny", *place) for pattern in patterns]
    return tuple(as_resolved(rule, major) for rule in rules)
