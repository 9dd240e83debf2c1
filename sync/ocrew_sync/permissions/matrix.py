"""What each agent can do, each answer with a concrete call that shows it."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ocrew_sync.permissions import searches
from ocrew_sync.permissions.calls import hiding_rule, rule_for
from ocrew_sync.permissions.guard import Guard
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.searches import LEVELS, RUN_ANYTHING, Call, Reach, Search, search

# By agent, and then by ability.
Matrix = dict[str, dict[str, Reach]]


class Ability(NamedTuple):
    """`held_by_guard` says that a crew's guard closes the indirect ways."""

    direct: Sequence[Search] = ()
    indirect: Sequence[Search] = ()
    held_by_guard: bool = False


def _commands(*commands: str) -> Search:
    return Search("bash", commands)


ABILITIES = {
    "source": Ability([searches.EDIT_SOURCE], [searches.WRITE_SOURCE]),
    "config": Ability([searches.EDIT_CONFIG], [searches.WRITE_CONFIG], held_by_guard=True),
    "shell": Ability([searches.ANY_COMMAND]),
    "commit": Ability(
        [searches.GUARD_GIT, searches.COMMIT],
        [_commands("git -C . commit -m x"), RUN_ANYTHING],
        held_by_guard=True,
    ),
    "push": Ability(
        [searches.GUARD_GIT, searches.PUSH], [_commands("git -C . push"), RUN_ANYTHING], held_by_guard=True
    ),
    "web": Ability(
        [Search("webfetch", ("https://example.com",)), Search("websearch", ("*",))],
        [_commands("curl https://example.com", "wget https://example.com"), RUN_ANYTHING],
    ),
    "secrets": Ability(
        [searches.READ_SECRET],
        [_commands("cat .env"), Search("grep", ("*",)), RUN_ANYTHING],
        held_by_guard=True,
    ),
    "delegate": Ability(),
}


def matrix(setups: list[Setup], guard: Guard | None, abilities: Collection[str]) -> Matrix:
    """Where the major versions differ, the wider answer."""
    if guard and guard.missing:
        guard = None
    table: Matrix = {}
    for setup in setups:
        for name, row in _matrix_on(setup, guard, abilities).items():
            earlier = table.get(name, row)
            table[name] = {ability: _widest(earlier[ability], reach) for ability, reach in row.items()}
    return table


def delegates_of(setup: Setup, agent: Agent) -> Iterator[tuple[str, Reach]]:
    """By the rules alone, whatever the nesting limit."""
    if hiding_rule(setup, agent, "task"):
        return
    for name, other in setup.agents.items():
        if other.mode == "primary":
            continue
        rule = rule_for(setup, agent, "task", name)
        if rule.action != "deny":
            yield name, Reach("yes" if rule.action == "allow" else "ask", Call("task", name), rule)


def agents_reached(setup: Setup) -> dict[str, dict[str, Reach | None]]:
    """For each agent, those that it can set to work. One that it does not call itself has None."""
    delegates = {name: dict(delegates_of(setup, agent)) for name, agent in setup.agents.items()}
    table = {}
    for name, agent in setup.agents.items():
        depth = setup.nesting_limit - 1 if agent.mode == "subagent" else setup.nesting_limit
        reached: dict[str, Reach | None] = dict(delegates[name]) if depth > 0 else {}
        for _ in range(min(depth, len(delegates)) - 1):
            for other in list(reached):
                for further in delegates[other]:
                    reached.setdefault(further)
        table[name] = reached
    return table


def _widest(*reaches: Reach) -> Reach:
    return max(reaches, key=lambda reach: LEVELS.index(reach.level))


def _matrix_on(setup: Setup, guard: Guard | None, abilities: Collection[str]) -> Matrix:
    own: Matrix = {}
    for name, agent in setup.agents.items():
        key = _own_row, setup.identity, agent, guard and guard.identity, tuple(abilities)
        own[name] = setup.sources.memo.once(key, partial(_own_row, setup, agent, guard, abilities))
    table: Matrix = {}
    for name, reached in agents_reached(setup).items():
        row = table[name] = dict(own[name])
        if "delegate" in row:
            row["delegate"] = _widest(Reach("no"), *filter(None, reached.values()))
        for ability in abilities:
            able = [other for other in reached if own[other][ability].call]
            if able and not row[ability].call:
                row[ability] = own[able[0]][ability]._replace(level="delegated", through=able[0])
    return table


def _own_row(setup: Setup, agent: Agent, guard: Guard | None, abilities: Collection[str]) -> dict[str, Reach]:
    return {ability: _own_reach(setup, agent, guard, ABILITIES[ability]) for ability in abilities}


def _own_reach(setup: Setup, agent: Agent, guard: Guard | None, ability: Ability) -> Reach:
    # Without a crew there is no tool `crew_git`, whatever the rules would say to it.
    direct = [one for one in ability.direct if guard or one is not searches.GUARD_GIT]
    reach = search(setup, agent, *direct, guard=guard)
    if reach.call:
        return reach
    indirect = ability.indirect
    if guard and ability.held_by_guard:
        # The guard filters what a search finds, but only its sandbox holds a command.
        indirect = [one for one in indirect if one.tool == "bash" and not guard.has_sandbox]
    reach = search(setup, agent, *indirect, guard=guard)
    return reach._replace(level="indirect") if reach.call else reach
