"""Which of a new render's files are old files under a new path."""

from collections.abc import Mapping

from ocrew_sync.planning.baseline import Record
from ocrew_sync.project.layout import agent_name, lookalikes
from ocrew_sync.rendering.files import Render


def template_moves(base: Mapping[str, Record], render: Render) -> dict[str, str]:
    """The new path of each. Roles look alike, so a role moves only by its name or by the answers."""
    added = {
        path: file.text for path, file in render.files.items() if path not in base and file.kind == "merged"
    }
    moves = {}
    for old, record in base.items():
        if old in render.files or not record.text:
            continue
        if name := agent_name(old):
            found = [new for new in added if agent_name(new) == name or new == render.moves.get(old)]
        else:
            found = [new for new in added if "/" in old and new.partition("/")[2] == old.partition("/")[2]]
            others = {new: text for new, text in added.items() if not agent_name(new)}
            found = found or lookalikes(record.text, others, [])
        if len(found) == 1:
            moves[old] = found[0]
            del added[found[0]]
    return moves
