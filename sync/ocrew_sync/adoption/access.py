"""Write out the access that the owner's agents had, where the project-wide deny would take it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS, Rule, decide, for_tool
from ocrew_guard.rules.wildcard import examples
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.documents.nodes import value_at, with_value
from ocrew_sync.merging.result import Note
from ocrew_sync.permissions.defaults import SYNONYMS, TOOLS, default_rules, tool_on
from ocrew_sync.permissions.layers import Agent, Setup, load
from ocrew_sync.permissions.rules import as_block
from ocrew_sync.permissions.sources import LINES, read_sources
from ocrew_sync.planning.draft import Draft

ANY_OTHER_TOOL = "a_custom_tool"


def setups(root: Path, draft: Draft) -> dict[int, Setup]:
    texts = {root / path: draft.text(path) or "" for path in draft.changes}
    sources = read_sources(root, personal=True, texts=texts)
    return {line: load(sources, line) for line in LINES}


def keep_access(root: Path, draft: Draft, before: dict[int, Setup], config: str) -> None:
    now, untouched = setups(root, draft), dict(draft.changes)
    places = {}
    for name, agent in (before[2].agents | before[1].agents).items():
        if list(_differences(name, before, now)):
            first = next((one for one in agent.definitions if one.source.own), None)
            if first or agent.builtin:
                file = first.source.path.relative_to(root).as_posix() if first else config
                places[name] = agent, file, first.path if first else ("agent", name)
            elif any(one.source.path.is_relative_to(before[1].sources.top) for one in agent.definitions):
                # An agent from the person's own configuration gets its access back from the plugin.
                cause = f"{name} is defined outside this project; here it has only what its own rules allow"
                draft.notes.append(Note(config, cause))

    # Losing access is reported; gaining any is never accepted.
    left_alone: set[str] = set()
    while True:
        draft.changes = dict(untouched)
        for name, (agent, file, path) in places.items():
            if name not in left_alone:
                inherited = default_rules(1, name if agent.builtin else "") + before[1].shared_rules
                _write_out(draft, file, path, _as_permission(inherited, agent))
        now = setups(root, draft)
        changed = {name: list(_differences(name, before, now)) for name in places}
        widened = {name for name in places if any(changed[name])} - left_alone
        if not widened:
            break
        left_alone |= widened
    for name in filter(changed.get, places):
        cause = f"{name} now falls under the project-wide deny, as its file cannot be edited safely"
        draft.notes.append(Note(places[name][1], f"{cause}; see ocrew check"))


def _write_out(draft: Draft, file: str, path: tuple[str, ...], inherited: dict[str, Any]) -> None:
    """Put the inherited rules before the agent's own, if its file can be read."""
    with suppress(OcrewError):
        text = draft.text(file) or ""
        if not path and not re.search(r"^---", text, re.MULTILINE) and not file.endswith("/README.md"):
            draft.write_text(file, f"---\n---\n{text}")
        document = draft.document(file)
        if document is None or not isinstance(agent := value_at(document.value, path) or {}, dict):
            return
        if "*" in inherited and isinstance(agent.get("tools"), dict):
            # The switches in `tools` come before all of `permission`, so the catch-all must come first there.
            inherited = dict(inherited)
            agent = {**agent, "tools": {"*": inherited.pop("*") == "allow"} | agent["tools"]}
        own = as_block(agent.get("permission"))
        permission = {tool: block for tool, block in inherited.items() if tool not in own}
        for tool, block in own.items():
            under = as_block(inherited.get(tool)) if isinstance(block, dict) and "*" not in block else {}
            permission[tool] = {p: a for p, a in under.items() if p not in block} | block if under else block
        draft.write_value(document, with_value(document.value, path, {**agent, "permission": permission}))


def _as_permission(rules: list[Rule], agent: Agent) -> dict[str, Any]:
    """The rules as a map, without the tools that the agent's own rules decide in full."""
    own = [rule for definition in agent.definitions for rule in definition.rules(1)]
    blocks: dict[str, dict[str, str]] = {}
    for rule in rules:
        if rule.file is None and rule.pattern.startswith("/"):
            continue  # A folder of this machine.
        if rule[:2] == ("*", "*"):
            blocks.clear()
        block = blocks.pop(rule.tool, {})
        kept = {} if rule.pattern == "*" else {p: action for p, action in block.items() if p != rule.pattern}
        blocks[rule.tool] = kept | {rule.pattern.replace(f"{Path.home()}/", "~/", 1): rule.action}
    return {
        tool: block["*"] if list(block) == ["*"] else block
        for tool, block in blocks.items()
        if not any(rule.pattern == "*" for rule in for_tool(own, tool))
    }


def _differences(name: str, before: dict[int, Setup], after: dict[int, Setup]) -> Iterator[bool]:
    """For each call that gets another answer than before, whether that is a wider one."""
    lines = [line for line in LINES if name in before[line].agents and name in after[line].agents]
    for line in lines:
        old, new = before[line].agents[name].rules, after[line].agents[name].rules
        named = (examples(rule.tool)[-1] for rule in old if rule.file)
        for tool in dict.fromkeys([*TOOLS, *(SYNONYMS.get(tool, tool) for tool in named), ANY_OTHER_TOOL]):
            was, now = (for_tool(rules, tool_on(line, tool)) for rules in (old, new))
            written = (rule for rule in was + now if rule.file or not rule.pattern.startswith("/"))
            for text in dict.fromkeys(text for rule in written for text in examples(rule.pattern)):
                had, has = decide(was, tool_on(line, tool), text), decide(now, tool_on(line, tool), text)
                if (
                    had
                    and has
                    and had.action != has.action
                    and not _is_default_of_1(had, has, name, tool, text)
                ):
                    yield ACTIONS.index(has.action) < ACTIONS.index(had.action)


def _is_default_of_1(had: Rule, has: Rule, name: str, tool: str, text: str) -> bool:
    """The two lines' defaults differ a little. One file serves both, and it gets OpenCode 1's."""
    default = decide(default_rules(1, name), tool, text)
    return had.file is None and default is not None and default.action == has.action
