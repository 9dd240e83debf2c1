"""Look for a call of some kind that an agent may make."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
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
        for rule in agent.rules_for(tool_on(setup.major, self.tool)):
            if rule.action == "deny" or not rule.file:
                continue
            for call in _suggested(self.tool, self.usual, rule.pattern):
                # Where a later rule decides the call, that rule's own examples speak for it.
                if self.counts(call.text) and rule_for(setup, agent, *call) == rule:
                    yield call


@cache
def _suggested(tool: str, usual: tuple[str, ...], pattern: str) -> list[Call]:
    pattern = LEADING_STAR.sub("", pattern)
    texts = examples(pattern)
    if tool in ("read", "edit"):
        folder = re.sub(r"/[*/]+$", "/", pattern).replace("*", "x")
        texts = [text for text in reversed(texts) if not text.endswith("/")]
        if folder.endswith("/"):
            texts = [folder + os.path.basename(path) for path in usual] + texts
    return [Call(tool, text) for text in texts if text.strip()]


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
# Neither major version checks a redirection on `cd`, so any shell at all can write.
WRITE_SOURCE = Search("bash", ("cd . > src/main.py",))
WRITE_CONFIG = Search("bash", ("cd . > opencode.json",))
GUARD_GIT = Search("crew_git", ("*",))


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
