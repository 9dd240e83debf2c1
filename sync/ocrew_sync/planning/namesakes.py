"""What a project already has under a name that the template wants to use."""

from collections.abc import Iterator
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, value_at, with_value, without_key
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.layout import AGENT_FOLDERS, CONFIG_FILES, agent_name


def namesakes(draft: Draft, path: str) -> dict[str, int]:
    """The files that already define what the template wants to put at `path`, each with the line."""
    name = agent_name(path)
    if name is None:
        return {} if draft.read(path) is None else {path: 1}
    paths = (f"{folder}/{name}.md" for folder in AGENT_FOLDERS)
    found = {other: 1 for other in paths if draft.read(other) is not None}
    for config in _configs_defining(draft, name):
        found[config.file] = config.line_of("agent", name)
    return found


def remove_namesakes(draft: Draft, path: str, crews_config: str) -> None:
    """`crews_config` has the guard's lock on the role, which could not stand beside the owner's entry."""
    name = agent_name(path) or ""
    for file in namesakes(draft, path):
        draft.keep_copy(file)
        if file in CONFIG_FILES and (config := draft.document(file)):
            value = without_key(config.value, ("agent", name))
            if lock := value_at(parse_jsonc(crews_config, file).value, ("agents", name)):
                value = with_value(value, ("agents", name), lock)
            draft.write_value(config, value)
        else:
            draft.write(file, None)


def _configs_defining(draft: Draft, name: str) -> Iterator[Document]:
    for path in CONFIG_FILES:
        # A configuration that cannot be read is reported by its own merge.
        with suppress(OcrewError):
            config = draft.document(path)
            if config and value_at(config.value, ("agent", name)) is not None:
                yield config
