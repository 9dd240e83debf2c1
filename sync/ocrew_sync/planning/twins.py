"""An agent that is defined twice: in another folder, or in the JSON configuration as well."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, Path, value_at, with_value
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.merging.precedence import find_leak, incoming_rules
from ocrew_sync.merging.result import Conflict, Merged, Side
from ocrew_sync.merging.values import subject_of
from ocrew_sync.permissions.rules import as_block, flatten, merge_deep
from ocrew_sync.planning.draft import Draft
from ocrew_sync.project.layout import AGENT_FOLDERS, CONFIG_FILES, agent_name


def configs_defining(draft: Draft, name: str) -> Iterator[Document]:
    for path in CONFIG_FILES:
        # A configuration that cannot be read is reported by its own merge.
        with suppress(OcrewError):
            data = draft.read(path)
            config = draft.document(path) if data and f'"{name}"'.encode() in data else None
            if config and value_at(config.value, ("agent", name)) is not None:
                yield config


def namesakes(draft: Draft, path: str) -> list[tuple[str, int]]:
    """The places that already define what the template wants to put at `path`."""
    name = agent_name(path)
    paths = [f"{folder}/{name}.md" for folder in AGENT_FOLDERS] if name else [path]
    found = [(other, 1) for other in paths if draft.read(other) is not None]
    for config in configs_defining(draft, name) if name else ():
        found.append((config.file, config.line_of("agent", name or "")))
    return found


def remove_namesakes(draft: Draft, path: str, crews_config: str) -> None:
    """`crews_config` has the guard's lock on the role, which could not stand beside the owner's entry."""
    name = agent_name(path) or ""
    for file, _ in namesakes(draft, path):
        draft.keep_copy(file)
        if file in CONFIG_FILES and (config := draft.document(file)):
            value = _without(config.value, ("agent", name))
            lock = value_at(parse_jsonc(crews_config, file).value, ("agents", name))
            draft.write_value(config, with_value(value, ("agents", name), lock) if lock else value)
        else:
            draft.write(file, None)


def check_twin(
    draft: Draft, path: str, base: str, merged: Merged, was_unsettled: tuple[Path, ...], prefer: Side | None
) -> Merged:
    """OpenCode 1 gives a key the place that it has in the JSON twin, which can put a deny before an allow."""
    name = agent_name(path) or ""
    for config in configs_defining(draft, name):
        at = ("agent", name, "permission")
        twin = value_at(config.value, at)
        if not isinstance(twin, dict) or any(
            conflict.subject == "unreadable" for conflict in merged.conflicts
        ):
            continue
        old, own, new = (_permission(path, text) for text in (base, merged.text, merged.base))
        meant = flatten(new)
        incoming = set(incoming_rules(old, new))
        for deny in (rule for rule in meant if rule.action == "deny"):
            key = ("permission", deny.tool, deny.pattern)
            is_new = deny in incoming or key in was_unsettled
            if not is_new or find_leak(deny, meant, flatten(own)) or prefer == "mine":
                continue
            if not find_leak(deny, meant, flatten(merge_deep(twin, own))):
                continue
            in_block = deny.pattern in as_block(twin.get(deny.tool))
            culprit = (*at, deny.tool, deny.pattern) if in_block else (*at, deny.tool)
            if prefer == "template":
                draft.keep_copy(config.file)
                current = draft.document(config.file) or config
                draft.write_value(current, _without(current.value, culprit))
                continue
            mine = f"this entry moves the rule ahead of the allows in {path}"
            conflict = Conflict(
                config.file,
                config.line_of(*culprit),
                subject_of(culprit),
                mine,
                f"{yaml_text(deny.pattern)}: deny",
            )
            merged = merged._replace(
                conflicts=(*merged.conflicts, conflict), unsettled=(*merged.unsettled, key)
            )
    return merged


def _permission(path: str, text: str) -> Any:
    document = parse_file(path, text)
    return document and value_at(document.value, ("permission",))


def _without(value: Any, path: Path) -> Any:
    parent = as_block(value_at(value, path[:-1]))
    return with_value(value, path[:-1], {key: item for key, item in parent.items() if key != path[-1]})
