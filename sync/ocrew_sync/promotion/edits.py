"""All of a project's hand edits."""

from collections.abc import Iterator

from ocrew_sync.project.layout import agent_name
from ocrew_sync.promotion.agent_edits import agent_edits
from ocrew_sync.promotion.edit import Edit
from ocrew_sync.promotion.obstacles import with_obstacles
from ocrew_sync.promotion.own_agents import own_agents
from ocrew_sync.promotion.own_files import own_files
from ocrew_sync.promotion.own_servers import with_own_servers
from ocrew_sync.promotion.project import Project


def find_edits(project: Project) -> list[Edit]:
    """Those that can be lifted come first. An edit that several agents have is listed once."""
    grouped: dict[tuple[str, str], Edit] = {}
    for path in project.texts:
        for edit in _edits_in(project, path):
            key = edit.summary, repr(edit.additions) if edit.agents else edit.file
            first = grouped.setdefault(key, edit)
            grouped[key] = first._replace(agents=tuple(dict.fromkeys(first.agents + edit.agents)))
    edits = [*with_own_servers(project, list(grouped.values())), *own_agents(project), *own_files(project)]
    return sorted(edits, key=lambda edit: not edit.additions)


def _edits_in(project: Project, path: str) -> Iterator[Edit]:
    agent, base, place = agent_name(path), project.texts[path], project.places[path]
    mine = project.draft.text(place) if place else None
    if place is None or mine is None:
        yield Edit((agent,) if agent else (), path, 1, "deleted")
    elif mine != base and agent is None:
        yield Edit((), place, 1, "edited")
    elif mine != base and agent:
        yield from with_obstacles(project, path, mine, list(agent_edits(agent, place, base, mine)))
