"""A second account of how OpenCode resolves and applies rules. It shares no code with the product."""

import json
import re
from functools import cache

import yaml

V2_NAMES = {"bash": "shell", "task": "subagent", "write": "edit"}


@cache
def regex(pattern):
    body = re.escape(pattern.removesuffix(" *")).replace(r"\*", ".*").replace(r"\?", ".")
    return re.compile(body + ("( .*)?" if pattern.endswith(" *") else ""), re.DOTALL)


def fits(pattern, text):
    return regex(pattern).fullmatch(text) is not None


def winner(rules, tool, call):
    """The last of the (tool, pattern, action) that matches."""
    for rule in reversed(rules):
        if fits(rule[0], tool) and fits(rule[1], call):
            return rule
    return ("*", "*", "allow")


def verdict(rules, major, tool, call):
    return winner(rules, V2_NAMES.get(tool, tool) if major == 2 else tool, call)[2]


def listed(permission, major=1):
    rules = []
    for tool, block in permission.items():
        for pattern, action in ({"*": block} if isinstance(block, str) else block).items():
            rules.append((V2_NAMES.get(tool, tool) if major == 2 else tool, pattern, action))
    return rules


def stacked(lower, upper):
    if not isinstance(lower, dict) or not isinstance(upper, dict):
        return upper
    result = dict(lower)
    for key, value in upper.items():
        result[key] = stacked(lower.get(key), value)
    return result


def read_header(path):
    return yaml.load(path.read_text().split("---\n")[1], yaml.CSafeLoader) or {}


def layers(folders, major):
    """Each (agent, settings) in the order of loading; the agent is None for a whole configuration."""

    def configs(folder):
        for path in (folder / "opencode.json", folder / "opencode.jsonc"):
            if path.exists():
                config = json.loads(path.read_text())
                yield None, config
                yield from config.get("agent", {}).items()

    for folder in folders:
        yield from configs(folder)
    for folder in reversed(folders) if major == 1 else folders:
        yield from configs(folder / ".opencode")
        for path in sorted(folder.glob(".opencode/agents/*.md")):
            yield path.stem, read_header(path)


def resolve(folders, major):
    """The rules of each agent that the files name. `folders` lead from the top down to the project."""
    by_agent = {None: []}
    for name, settings in layers(folders, major):
        by_agent.setdefault(name, []).append(settings)
    rules = {}
    for name, stack in by_agent.items():
        rules[name], merged = [], {}
        for settings in stack:
            if major == 1:
                merged = stacked(merged, settings.get("permission", {}))
                rules[name] = listed(merged)
            elif "permissions" in settings:
                rules[name] += [(r["action"], r["resource"], r["effect"]) for r in settings["permissions"]]
            else:
                rules[name] += listed(settings.get("permission", {}), major)
    shared = rules.pop(None)
    return {name: shared + own for name, own in rules.items()}


def verdicts(folders, agent, tool, call):
    """What OpenCode 1 and 2 say."""
    return [verdict(resolve(folders, major)[agent], major, tool, call) for major in (1, 2)]
