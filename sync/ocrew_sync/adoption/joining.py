"""Join the crew's part to a file that the owner already has."""

from typing import Any

from ocrew_sync.adoption.stripping import GUIDE
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.merging.documents import as_map
from ocrew_sync.merging.result import Merged
from ocrew_sync.merging.values import ValueMerge
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.planning.guest.edits import appended
from ocrew_sync.project.layout import CONFIG_FILES

# These would change what the owner's agents, and OpenCode's own, run on or may do.
LEFT_TO_THE_OWNER = ("model", "agent")


def join(path: str, mine: str, theirs: str) -> Merged | None:
    if path in CONFIG_FILES:
        return _join_config(parse_jsonc(mine, path), parse_jsonc(theirs, path))
    if path != GUIDE:
        return None
    if "\0" in mine:
        raise OcrewError("the file is not UTF-8 text", path, 1)
    addition = theirs
    if theirs.startswith("# "):
        addition = theirs.partition("\n\n")[2]  # The owner's file has its own title.
    return Merged(appended(mine, addition), theirs)


def without_owners_part(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in LEFT_TO_THE_OWNER}


def _join_config(mine: Document, theirs: Document) -> Merged:
    own, crew = as_map(mine), without_owners_part(theirs.value)
    if "enabled_providers" in own:
        # The crew's value blocks every provider until the plugin removes the setting, which would remove the
        # owner's limit too. So the owner's list stays, and only gains the provider that the crew needs.
        crew["enabled_providers"] = list(crew.get("provider") or [theirs.value["model"].split("/")[0]])
        crew.pop("policies", None)
    elif isinstance(own.get("policies"), list) and "policies" in crew:
        own = {**own, "policies": crew.pop("policies") + own["policies"]}
    if isinstance(own.get("tools"), dict) and "*" not in as_block(own.get("permission")):
        # These switches come before all of `permission`, and would be left behind the new deny.
        own = {**own, "tools": {"*": False} | own["tools"]}
    merge = ValueMerge(prefer=None)
    value, _ = merge.merge_maps({}, own, crew, ())
    notes = []
    for clash in merge.clashes:
        notes.append(f"kept your {clash.subject}: {clash.mine} (the crew's is {clash.template})")
    return Merged(rewrite(mine, value, new=theirs).text, theirs.text, notes=tuple(notes))
