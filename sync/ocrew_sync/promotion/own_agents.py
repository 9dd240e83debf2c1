"""An agent that a person made, as a role with the house rules that give it the same access."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.merging.documents import as_map
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.neighbours import Neighbours
from ocrew_sync.permissions.rules import as_block, flatten, is_catch_all_deny
from ocrew_sync.project.layout import AGENT_FOLDERS, agent_name
from ocrew_sync.promotion.agent_edits import prompt_of
from ocrew_sync.promotion.edit import Addition, Edit
from ocrew_sync.promotion.project import Project, rule_entry, rules_in

CARRIED_KEYS = ("description", "mode", "name", "permission", "permissions", "prompt", "system", "tools")
# Where a config has its agents and their prompts, in the syntax of OpenCode 1 and of OpenCode 2.
PROMPT_KEYS = {"agent": "prompt", "agents": "system"}
# The share of a role's rules that an agent must have to count as a copy of it.
LEAST_LIKENESS = 0.6
# A copy of a crew's agent ends with what every role gets anyway.
SHARED_PROMPT = re.compile(r"^## How the crew works\n", re.MULTILINE)


def own_agents(project: Project) -> Iterator[Edit]:
    for path in project.own_files(*AGENT_FOLDERS):
        if name := agent_name(path):
            document = project.draft.document(path)
            header = as_map(document) if document else {}
            prompt = prompt_of(project.draft.text(path) or "")
            yield _as_role(project, Edit((name,), path, 1, "new agent"), {**header, "prompt": prompt})
    crew = project.present.computed.get("crew", {})
    known = {agent["name"] for agent in [*project.team, *crew.get("opencode_agents", ())]}
    for config in project.draft.configs():
        for section, prompt_key in PROMPT_KEYS.items():
            for name, agent in as_block(value_at(config.value, (section,))).items():
                if name in known or not isinstance(agent, dict) or prompt_key not in agent:
                    continue
                edit = Edit((name,), config.file, config.line_of(section, name), "new agent")
                if re.search(r"\{(env|file):", repr(agent)):
                    yield edit.blocked("{env:} and {file:} would not expand in a role")
                else:
                    yield _as_role(project, edit, {**agent, "prompt": agent[prompt_key]})


def _as_role(project: Project, edit: Edit, agent: dict[str, Any]) -> Edit:
    [name], wanted = edit.agents, _rules_of(project, agent)
    if obstacle := _obstacle(project, name, agent, wanted):
        return edit.blocked(obstacle)
    role = _role(project, name, agent, wanted)
    if refusal := project.refusal([role]):
        return edit.blocked(refusal)

    path = f"{AGENT_FOLDERS[0]}/{name}.md"
    given = rules_in(path, project.render_with([role], [path]).files[path].text)
    rules = [Rule(tool, "*", "deny") for tool in _closed_tools(role, given, wanted)]
    rules += _further_rules(_by_tool(project, given), _by_tool(project, wanted))
    rules += _house_denies_behind(project, rules)
    additions = (role, *(Addition("house_rules", {"agents": [name], **rule_entry(rule)}) for rule in rules))
    if refusal := project.refusal(additions):
        return edit.blocked(refusal)
    if left_out := [key for key in agent if key not in CARRIED_KEYS]:
        edit = edit._replace(summary=f"new agent (a role leaves out its {', '.join(left_out)})")
    return edit._replace(additions=additions)


def _obstacle(project: Project, name: str, agent: dict[str, Any], rules: Sequence[Rule]) -> str | None:
    if any(name in (role["id"], role["name"]) for role in project.team):
        return "the crew has a role of this name"
    if agent.get("mode") == "primary" or agent.get("disable") or agent.get("disabled"):
        return "only an enabled subagent can become a role"
    if "permissions" in agent:
        if "permission" in agent or "tools" in agent:
            return "OpenCode 1 and 2 read different rules here; keep either `permissions` or `permission`"
        if not isinstance(agent["permissions"], list) or len(rules) != len(agent["permissions"]):
            return "`permissions` must be a list of action, resource and effect"
    if any(rule.tool == "*" and (rule.action != "deny" or position) for position, rule in enumerate(rules)):
        return "a role has only the tools that it names; replace the rule for `*` with one for each tool"
    if any(rule.tool == "task" and rule.action != "deny" for rule in rules):
        return "only the role that leads may delegate"
    return None


def _rules_of(project: Project, agent: dict[str, Any]) -> list[Rule]:
    """The older `tools` map counts too; `permission` outranks it."""
    checked_as = project.present.computed.get("crew", {}).get("misnamed_tools", {})
    if isinstance(agent.get("permissions"), list):
        return _listed_rules(agent["permissions"])
    switches = {}
    for tool, is_on in as_block(agent.get("tools")).items():
        switches[checked_as.get(tool, tool)] = "allow" if is_on else "deny"
    return flatten(switches | as_block(agent.get("permission")))


def _listed_rules(items: list[Any]) -> list[Rule]:
    """The well-formed rules of OpenCode 2's list, under the names that house rules give the tools."""
    rules = []
    for item in items:
        tool, pattern, action = (value_at(item, (key,)) for key in ("action", "resource", "effect"))
        if isinstance(tool, str) and isinstance(pattern, str) and action in ACTIONS:
            rules.append(Rule(tool_on(1, tool), pattern, action))
    return rules


def _role(project: Project, name: str, agent: dict[str, Any], rules: Sequence[Rule]) -> Addition:
    entry: dict[str, Any] = {"name": name}
    if like := _copied_role(project, rules):
        entry["like"] = like
    entry["description"] = " ".join(str(agent.get("description") or "").split())
    edits = _by_tool(project, rules).get("edit", [])
    if edits and edits[0] == Rule("edit", "*", "deny"):
        edits = edits[1:]
    allowed = [rule.pattern for rule in edits if rule.action == "allow"]
    if allowed or like:
        entry["edit"] = allowed
    entry["prompt"] = SHARED_PROMPT.split(str(agent["prompt"]))[0].strip() + "\n"
    return Addition("roles", entry)


def _copied_role(project: Project, rules: Sequence[Rule]) -> str | None:
    """The crew's role that has the most in common with these rules."""
    wanted = set(rules)
    best, best_likeness = None, LEAST_LIKENESS
    for role in project.team:
        path = f"{AGENT_FOLDERS[0]}/{role['name']}.md"
        # A role that only this project has cannot be named in a house file.
        if role["id"] != role["origin"] or "lead" in role["duties"] or path not in project.texts:
            continue
        its_own = set(rules_in(path, project.texts[path]))
        likeness = len(wanted & its_own) / len(wanted | its_own)
        if likeness > best_likeness:
            best, best_likeness = role["id"], likeness
    return best


def _by_tool(project: Project, rules: Sequence[Rule]) -> dict[str, list[Rule]]:
    """Without the protections, which every role gets and no house rule lifts."""
    protections = set()
    for tool, groups in project.present.computed.get("crew", {}).get("protections", {}).items():
        for group in groups:
            protections |= {Rule(tool, pattern, group["action"]) for pattern in group["patterns"]}
    blocks = defaultdict(list)
    for rule in rules:
        if rule.tool != "*" and rule not in protections:
            blocks[rule.tool].append(rule)
    return blocks


def _closed_tools(role: Addition, given: Sequence[Rule], wanted: Sequence[Rule]) -> list[str]:
    """The tools that the role would get, and that the agent's author meant it not to have."""
    named = {rule.tool for rule in wanted}
    given_tools = dict.fromkeys(rule.tool for rule in given)
    unnamed = [tool for tool in given_tools if tool != "*" and tool not in named]
    if "like" in role.entry:
        return unnamed
    if any(map(is_catch_all_deny, wanted)):
        return [tool for tool in unnamed if not tool.startswith("crew_")]
    return []


def _further_rules(given: dict[str, list[Rule]], wanted: dict[str, list[Rule]]) -> list[Rule]:
    """The house rules that turn the `given` access to each tool into the `wanted`."""
    rules: list[Rule] = []
    for tool, block in wanted.items():
        start = given.get(tool, [])
        if block[0] == Rule(tool, "*", "deny") and block[1 : len(start) + 1] == start:
            block = block[1:]  # what no rule allows is denied anyway
        if block[: len(start)] == start:
            rules += block[len(start) :]
        elif block[0].pattern == "*":
            rules += block
        else:
            rules += [Rule(tool, "*", "deny"), *block]
    return rules


def _house_denies_behind(project: Project, rules: Sequence[Rule]) -> list[Rule]:
    """The house's denies for all agents that these later rules would lift, unless they are repeated."""
    allows = Neighbours(rule for rule in rules if rule.action != "deny")
    for_all = (Rule(**entry) for entry in project.present.house_rules if "agents" not in entry)
    return [rule for rule in for_all if rule.action == "deny" and allows.of(rule)]
