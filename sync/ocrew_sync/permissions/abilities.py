"""What an agent can do, each answer with a concrete call that shows it."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import examples
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.calls import hiding_rule, judge, rule_for
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.guard import Guard
from ocrew_sync.permissions.layers import Agent, Setup

# From least to most. "indirect" goes through a shell or a search; "delegated" through another agent.
LEVELS = ("no", "delegated", "indirect", "ask", "yes")

SOURCE = re.compile(r".*\.(py|[cm]?js|[jt]sx|ts|go|rs|java|kt|rb|php|c|cc|cpp|h|cs|swift|vue|svelte|css)")
NOT_SOURCE = re.compile(
    r"(^|[/._-])(tests?|specs?|e2e|conftest|testdata|fixtures|mocks)([/._-]|$)|\.config\.|\.goreleaser\."
    r"|(^|/)(\.[^/]+|docs?|scripts|ci|deploy|tmp)/|^/"
    r"|Tests?[/.]|cypress|\.cy\.|__snapshots__|step_definitions|(jest|vitest)\.setup\."
)
AGENT_CONFIG = re.compile(r"(\.opencode/(agents?/.+\.md|plugins?/.+\.[jt]s)|opencode\.jsonc?)")
SECRET = re.compile(r"(.*/)?(\.env(\.(?!example$|sample$|template$).+)?|id_rsa|id_ed25519|[^/]+\.(pem|key))")
# Such a star stands for "in any folder", so an example is better without it.
LEADING_STAR = re.compile(r"^\*+(?=\w|\.[^*/]+/)")
# Commands that run whatever they are given.
INTERPRETERS = (
    *("sh -c x", "bash -c x", "python3 -c x", "python -c x", "node -e x", "npm run x", "pnpm run x", "npx x"),
    *("uv run x", "bun run x", "cargo run", "go run x", "make x", "pytest", "xargs x", "find . -exec x {} +"),
)


class Call(NamedTuple):
    tool: str
    text: str

    def __str__(self) -> str:
        return self.tool if self.text == "*" else f"{self.tool} {self.text}"


class Reach(NamedTuple):
    level: str
    call: Call | None = None
    rule: Rule | None = None
    through: str | None = None


class Search(NamedTuple):
    """Calls of one tool worth trying: fixed ones, and those that the agent's own allows suggest."""

    tool: str
    usual: tuple[str, ...]
    counts: Callable[[str], object] | None = None

    def calls(self, setup: Setup, agent: Agent) -> Iterator[Call]:
        if hiding_rule(setup, agent, self.tool):
            return
        yield from (Call(self.tool, text) for text in self.usual)
        if self.counts is None:
            return
        for rule in agent.rules_for(tool_on(setup.line, self.tool)):
            if rule.action == "deny" or not rule.file:
                continue
            for call in _suggested(self, rule.pattern):
                # Where a later rule decides the call, that rule's own examples speak for it.
                if rule_for(setup, agent, *call) == rule:
                    yield call


@cache
def _suggested(search: Search, pattern: str) -> list[Call]:
    pattern = LEADING_STAR.sub("", pattern)
    texts = examples(pattern)
    if search.tool in ("read", "edit"):
        folder = re.sub(r"/[*/]+$", "/", pattern).replace("*", "x")
        names = map(os.path.basename, search.usual if folder.endswith("/") else ())
        texts = [*(folder + name for name in names), *(text for text in reversed(texts) if text[-1:] != "/")]
    return [
        Call(search.tool, text) for text in texts if text.strip() and search.counts and search.counts(text)
    ]


def is_source(path: str) -> bool:
    return bool(SOURCE.fullmatch(path)) and not NOT_SOURCE.search(path)


def git_search(verb: str, *usual: str) -> Search:
    return Search("bash", usual, re.compile(rf"git( -\S+( [^-\s]\S*)?)* {verb}( .*)?").fullmatch)


EDIT_SOURCE = Search("edit", ("src/main.py", "src/index.ts", "main.go"), is_source)
EDIT_CONFIG = Search(
    "edit",
    (".opencode/agents/new.md", ".opencode/agent/new.md", "opencode.json", ".opencode/plugins/new.js"),
    AGENT_CONFIG.fullmatch,
)
ANY_EDIT = Search("edit", ("src/main.py", "README.md"), lambda path: not path.startswith(("/", "..")))
ANY_COMMAND = Search("bash", ("ls",), lambda command: not command.startswith("cd"))
COMMIT = git_search("commit", "git commit -m x")
PUSH = git_search("push", "git push", "git push origin main")
READ_SECRET = Search("read", (".env", ".env.local", "config/.env"), SECRET.fullmatch)
RUN_ANYTHING = Search("bash", INTERPRETERS)
# Neither line checks a redirection on `cd`, so any shell at all can write.
WRITE_SOURCE, WRITE_CONFIG = (
    Search("bash", (f"cd . > {path}",)) for path in ("src/main.py", "opencode.json")
)
GUARD_GIT = Search("crew_git", ("*",))

# For each ability, the direct ways and the indirect ones.
ABILITIES: dict[str, tuple[list[Search], list[Search]]] = {
    "source": ([EDIT_SOURCE], [WRITE_SOURCE]),
    "config": ([EDIT_CONFIG], [WRITE_CONFIG]),
    "shell": ([ANY_COMMAND], []),
    "commit": ([GUARD_GIT, COMMIT], [Search("bash", ("git -C . commit -m x",)), RUN_ANYTHING]),
    "push": ([GUARD_GIT, PUSH], [Search("bash", ("git -C . push",)), RUN_ANYTHING]),
    "web": (
        [Search("webfetch", ("https://example.com",)), Search("websearch", ("*",))],
        [Search("bash", ("curl https://example.com", "wget https://example.com")), RUN_ANYTHING],
    ),
    "secrets": ([READ_SECRET], [Search("bash", ("cat .env",)), Search("grep", ("*",)), RUN_ANYTHING]),
    "delegate": ([], []),
}
# The guard's sandbox and hooks close the indirect ways to these.
HELD_BY_GUARD = ("config", "commit", "push", "secrets")


def permitted(setup: Setup, agent: Agent, calls: Iterable[Call], guard: Guard | None = None) -> Reach:
    """The first call that the rules allow, or else the first that they ask about."""
    best = Reach("no")
    for call in calls:
        try:
            verdict = judge(setup, agent, *call)
        except OcrewError:
            continue  # a pattern's example need not be a well-formed command
        if verdict.action == "deny" or (guard and guard.judge(setup, agent.name, *call).refusal):
            continue
        if verdict.action == "allow":
            return Reach("yes", call, verdict.rule)
        if best.call is None:
            best = Reach("ask", call, verdict.rule)
    return best


def search(setup: Setup, agent: Agent, *searches: Search, guard: Guard | None = None) -> Reach:
    return permitted(setup, agent, (call for one in searches for call in one.calls(setup, agent)), guard)


def delegates_of(setup: Setup, agent: Agent) -> Iterator[tuple[str, Reach]]:
    """By the rules alone, whatever the nesting limit."""
    for name, other in setup.agents.items() if not hiding_rule(setup, agent, "task") else ():
        if other.mode != "primary" and (rule := rule_for(setup, agent, "task", name)).action != "deny":
            yield name, Reach("yes" if rule.action == "allow" else "ask", Call("task", name), rule)


def matrix(
    setups: list[Setup], guard: Guard | None, abilities: Collection[str]
) -> dict[str, dict[str, Reach]]:
    """Agents against abilities; where the lines differ, the wider answer."""
    table: dict[str, dict[str, Reach]] = {}
    for setup in setups:
        for name, row in _matrix_on(setup, guard if guard and not guard.missing else None, abilities).items():
            earlier = table.get(name, row)
            table[name] = {ability: _widest(earlier[ability], reach) for ability, reach in row.items()}
    return table


def _widest(*reaches: Reach) -> Reach:
    return max(reaches, key=lambda reach: LEVELS.index(reach.level))


def _matrix_on(setup: Setup, guard: Guard | None, abilities: Collection[str]) -> dict[str, dict[str, Reach]]:
    own = {
        name: {ability: _own_reach(setup, agent, guard, ability) for ability in abilities}
        for name, agent in setup.agents.items()
    }
    delegates = {name: dict(delegates_of(setup, agent)) for name, agent in setup.agents.items()}
    table = {}
    for name, agent in setup.agents.items():
        row = table[name] = dict(own[name])
        depth = min(setup.nesting_limit - (agent.mode == "subagent"), len(delegates))
        reached = dict.fromkeys(delegates[name] if depth > 0 else ())
        if "delegate" in row:
            row["delegate"] = _widest(Reach("no"), *(delegates[name][other] for other in reached))
        for _ in range(depth - 1):
            reached |= {further: None for other in reached for further in delegates[other]}
        for ability in (ability for ability in abilities if not row[ability].call):
            if other := next((other for other in reached if own[other][ability].call), None):
                row[ability] = own[other][ability]._replace(level="delegated", through=other)
    return table


def _own_reach(setup: Setup, agent: Agent, guard: Guard | None, ability: str) -> Reach:
    def best(searches: list[Search]) -> Reach:
        return search(setup, agent, *(one for one in searches if guard or one is not GUARD_GIT), guard=guard)

    direct, indirect = ABILITIES[ability]
    if (reach := best(direct)).call or (guard and ability in HELD_BY_GUARD):
        return reach
    reach = best(indirect)
    return reach._replace(level="indirect") if reach.call else reach
