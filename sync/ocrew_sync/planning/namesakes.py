"""What a project already has under a name that the template wants to use."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document, value_at, with_value, without_key
from ocrew_sync.merging.result import Conflict, Note
from ocrew_sync.planning.draft import FILE_REMOVED, FILE_REPLACED, Draft
from ocrew_sync.project.layout import AGENT_FOLDERS, CONFIG_FILES, agent_name
from ocrew_sync.rendering.files import Render

NAME_CLASH = "name clash"
THE_CREWS = "the crew's "


def namesakes(draft: Draft, path: str) -> dict[str, int]:
    """The files that already define what the template wants to put at `path`, each with the line."""
    name = agent_name(path)
    if name is None:
        return {} if draft.read(path) is None else {path: 1}
    found = {}
    for folder in AGENT_FOLDERS:
        if draft.read(f"{folder}/{name}.md") is not None:
            found[f"{folder}/{name}.md"] = 1
    for config in _configs_defining(draft, name):
        found[config.file] = config.line_of("agent", name)
    return found


def name_clash(path: str, owners_file: str, line: int) -> Conflict:
    return Conflict(
        owners_file, line, NAME_CLASH, "your own; renaming it also settles this", THE_CREWS + path
    )


def give_way(names: Iterable[str], taken: Container[str | None], render: Render) -> list[dict[str, str]]:
    """Entries for the answer `roles` that rename these roles, each to a name that is not `taken`."""
    ids = {role["name"]: role["id"] for role in render.computed.get("team", ())}
    entries = []
    for name in sorted(ids.keys() & names):
        new_name = f"crew-{name}"
        while new_name in taken or new_name in ids:
            new_name = f"o{new_name}"
        entries.append({"name": ids[name], "rename": new_name})
    return entries


def later_renames(draft: Draft, render: Render) -> list[dict[str, str]]:
    """In an adopted repository, rename each new role whose name one of the owner's agents has."""
    clashes = [conflict.template for conflict in draft.conflicts if conflict.subject == NAME_CLASH]
    if not clashes or draft.read(".ocrew/adoption.json") is None:
        return []
    taken = {agent_name(path) for path in draft.files.under(".opencode")}
    names = [agent_name(clash.removeprefix(THE_CREWS)) or "" for clash in clashes]
    return give_way(names, taken, render)


def notes_on_renames(draft: Draft, renames: Iterable[dict[str, str]]) -> Iterator[Note]:
    for entry in renames:
        yield Note(draft.answers_file, f"you have a {entry['name']}, so the crew's is {entry['rename']}")


def remove_namesakes(draft: Draft, path: str, crews_config: str) -> None:
    """Remove what the owner has under the name of `path`, and keep a copy.

    `crews_config` is the template's configuration. Its entry for the role under `agents` was left out while
    the owner had an agent of that name, and is added now.
    """
    name = agent_name(path) or ""
    for file in namesakes(draft, path):
        if file in CONFIG_FILES and (config := draft.document(file)):
            draft.keep_copy(file, f"your agent {name} was taken out, and the rest stays")
            value = without_key(config.value, ("agent", name))
            if lock := value_at(parse_jsonc(crews_config, file).value, ("agents", name)):
                value = with_value(value, ("agents", name), lock)
            draft.write_value(config, value)
        else:
            draft.keep_copy(file, FILE_REPLACED if file == path else FILE_REMOVED)
            draft.write(file, None)


def _configs_defining(draft: Draft, name: str) -> Iterator[Document]:
    for path in CONFIG_FILES:
        # A configuration that cannot be read is reported by its own merge.
        with suppress(OcrewError):
            config = draft.document(path)
            if config and value_at(config.value, ("agent", name)) is not None:
                yield config
