"""Which of a new render's files are old files under a new path."""

from collections.abc import Mapping

from ocrew_sync.planning.baseline import Record
from ocrew_sync.project.layout import agent_name, lookalikes
from ocrew_sync.rendering.files import Render


def template_moves(base: Mapping[str, Record], render: Render) -> dict[str, str]:
    """The new path of each moved file, by its old one.

    Agents resemble each other, so one counts as moved only if it keeps its name, or the answers rename it.
    """
    added = {}
    for path, file in render.files.items():
        if path not in base and file.kind == "merged":
            added[path] = file.text
    moves = {}
    for old, record in base.items():
        if old in render.files or not record.text:
            continue
        found = _possible_new_paths(old, record.text, added, render)
        if len(found) == 1:
            moves[old] = found[0]
            del added[found[0]]
    return moves


def _possible_new_paths(old: str, text: str, added: Mapping[str, str], render: Render) -> list[str]:
    if name := agent_name(old):
        return [new for new in added if agent_name(new) == name or new == render.moves.get(old)]
    in_other_folder = [new for new in added if differ_in_top_folder(old, new)]
    if in_other_folder:
        return in_other_folder
    others = {new: new_text for new, new_text in added.items() if not agent_name(new)}
    return lookalikes(text, others, rivals=[])


def differ_in_top_folder(old: str, new: str) -> bool:
    """Whether all after the first folder is the same, as with .forgejo/x and .github/x."""
    return "/" in old and old.partition("/")[2] == new.partition("/")[2]
