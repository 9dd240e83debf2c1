"""Ways around an agent's own restrictions."""

import re
from collections.abc import Iterator
from functools import partial

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.project import Block, Project, example_of, place_of, quoted, where
from ocrew_sync.permissions.calls import hiding_rule, rule_for
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.matrix import delegates_of
from ocrew_sync.permissions.searches import (
    ANY_EDIT,
    EDIT_CONFIG,
    EDIT_SOURCE,
    RUN_ANYTHING,
    WRITE_SOURCE,
    Call,
    Search,
    permitted,
    search,
)

SOURCE_FILE = "src/main.py"
WRITING_OPTIONS = Search(
    "bash", (f"git diff --output={SOURCE_FILE}", f"sed -i s/a/b/ {SOURCE_FILE}", f"sort -o {SOURCE_FILE} x")
)
BEYOND_MARKDOWN = ANY_EDIT._replace(
    usual=(SOURCE_FILE,), counts=re.compile(r"(?!/|\.\.|.*\.mdx?$).+").fullmatch
)
BEYOND_PROSE = BEYOND_MARKDOWN._replace(
    counts=re.compile(
        r"(?!/|\.\.|.*\.(mdx?|markdown|qmd|rst|adoc|asciidoc|rdoc)$|docs?/.*\.txt$).+"
    ).fullmatch
)


def check_access(project: Project) -> Iterator[Finding]:
    for setup, agent in project.agents():
        yield from project.findings_once(
            setup, (_unattended, agent), partial(_unattended, project, setup, agent)
        )
        has_crews_checks = project.guard and (agent.builtin or agent.name in project.guard.settings.roles)
        if not has_crews_checks:
            yield from _check_agent(project, setup, agent)
    if not project.guarded:
        for block in project.blocks:
            yield from _prefix_bypass(block)


def _check_agent(project: Project, setup: Setup, agent: Agent) -> Iterator[Finding]:
    no_edit = rule_for(setup, agent, "edit", SOURCE_FILE)
    is_told_not_to_edit = no_edit.action == "deny" and no_edit.file is not None
    restricted = is_told_not_to_edit and search(setup, agent, EDIT_SOURCE).call is None
    if restricted:
        yield from _shell_writes(project, setup, agent, no_edit)
        yield from _delegated_write(project, setup, agent, no_edit)
    if not project.guarded:
        yield from _edits_agents(project, setup, agent, restricted)
        yield from _env_readable(project, setup, agent)
    yield from _nesting(project, setup, agent)


def _shell_writes(project: Project, setup: Setup, agent: Agent, no_edit: Rule) -> Iterator[Finding]:
    is_read_only = project.guard and project.guarded and agent.name in project.guard.settings.read_only
    if is_read_only or hiding_rule(setup, agent, "bash"):
        return
    allows = [rule for rule in agent.rules_for(tool_on(setup.major, "bash")) if rule.action == "allow"]
    starts = ["echo x", *(rule.pattern.replace("*", "").strip() for rule in allows)]
    calls = [
        Call("bash", f"{start} > {SOURCE_FILE}") for start in starts if start and not start.startswith("cd")
    ]
    calls += [*WRITING_OPTIONS.calls(setup, agent), *RUN_ANYTHING.calls(setup, agent)]
    reach = permitted(setup, agent, calls)
    place = project.place(agent, no_edit if no_edit not in setup.shared_rules else None)
    if reach.level == "yes" and reach.call and reach.rule:
        yield found(
            "shell-writes",
            place,
            f"{agent.name} may not edit {SOURCE_FILE}, but may run `{reach.call.text}` "
            f"({where(reach.rule, place.file)}).",
            "Deny `bash`, or allow only exact commands.",
        )
    else:
        message = f"{agent.name} may not edit, but no rule is checked for `{WRITE_SOURCE.usual[0]}`."
        yield found("shell-writes", place, message, "Only `bash: deny`, or a sandbox, stops that.", "note")


def _edits_agents(project: Project, setup: Setup, agent: Agent, restricted: bool) -> Iterator[Finding]:
    denies = []
    for definition in agent.definitions:
        denies += [rule for rule in definition.rules(setup.major) if rule.action == "deny"]
    # Without limits on editing or the shell, there is nothing to escape from.
    if not any(rule.tool in ("*", "edit", "bash", "shell") for rule in denies):
        return
    reach = search(setup, agent, EDIT_CONFIG)
    if reach.level == "yes" and reach.call:
        yield found(
            "edits-agents",
            project.place(agent, reach.rule if reach.rule not in setup.shared_rules else None),
            f"{agent.name} may write {reach.call.text}, and so can lift its own limits.",
            'End its `edit` rules with denies for "*.opencode/*", "*opencode.json*" and "*AGENTS.md".',
            None if restricted else "note",
        )


def _env_readable(project: Project, setup: Setup, agent: Agent) -> Iterator[Finding]:
    rule = rule_for(setup, agent, "read", ".env")
    # With `cat` at hand, the question was no protection anyway.
    has_cat = rule_for(setup, agent, "bash", "cat .env").action == "allow"
    if rule.action == "allow" and rule.pattern == "*" and not has_cat:
        message = "This allow lifts OpenCode's default question, so `.env` is read without asking."
        yield found("env-readable", project.place(agent, rule), message, 'Add `"*.env": deny` under `read`.')


def _delegated_write(project: Project, setup: Setup, agent: Agent, no_edit: Rule) -> Iterator[Finding]:
    if agent.mode == "subagent" and setup.nesting_limit < 2:
        return
    delegates = dict(delegates_of(setup, agent))
    chosen = {name for name, reach in delegates.items() if reach.rule and reach.rule.pattern != "*"}
    if project.guard and "general" in chosen:
        # It is meant to have edits made, so the crew's arrival gave it nothing new.
        chosen.update(project.guard.settings.roles)
    for name, reach in delegates.items():
        if name in chosen or reach.level != "yes":
            continue
        if search(setup, setup.agents[name], EDIT_SOURCE).level == "yes":
            message = f"{agent.name} may not edit, but may delegate to {name}, which does not inherit that."
            remedy = 'List the agents that it needs under `task`, after `"*": deny`.'
            yield found("delegated-write", project.place(agent, no_edit), message, remedy)
            return


def _nesting(project: Project, setup: Setup, agent: Agent) -> Iterator[Finding]:
    rule = rule_for(setup, agent, "task", agent.name)
    if agent.mode == "subagent" and rule.action == "allow" and rule.file and rule.tool != "*":
        limit = setup.nesting_limit
        yield found(
            "nested-delegation",
            project.place(agent, rule),
            f"This lets subagents such as {agent.name} start themselves. Only `subagent_depth`, now {limit}, "
            "limits that; nothing limits their number.",
            "Give subagents `task: deny`.",
            None if limit > 1 else "note",
        )


def _prefix_bypass(block: Block) -> Iterator[Finding]:
    """One example is enough for a block."""
    setup, agent = block.setup, block.agent
    for rule in block.rules:
        if (
            rule.action != "deny"
            or rule.tool != tool_on(setup.major, "bash")
            or not rule.pattern[:1].isalpha()
        ):
            continue
        _, command = example_of(rule)
        if rule_for(setup, agent, "bash", f"CI=1 {command}").action != "allow":
            continue
        if rule_for(setup, agent, "bash", command).action == "deny":
            message = f"{quoted(rule)} misses `CI=1 {command}`, which is allowed."
            remedy = 'Start from `"*": deny` or `ask`, and allow what is needed.'
            yield found("prefix-bypass", place_of(rule), message, remedy)
        return


def live_asks(setup: Setup, agent: Agent) -> Iterator[tuple[Rule, Call]]:
    for rule in agent.rules:
        if rule.action == "ask":
            call = Call(*example_of(rule))
            if rule_for(setup, agent, *call) is rule and not hiding_rule(setup, agent, call.tool):
                yield rule, Call(tool_on(1, call.tool), "*" if rule.pattern == "*" else call.text)


def _unattended(project: Project, setup: Setup, agent: Agent) -> Iterator[Finding]:
    """Without --unattended, only the first ask that a subagent was given is worth a note."""
    if project.options.unattended:
        asks, severity = list(live_asks(setup, agent)), "error"
    elif agent.mode == "subagent" and not project.guard:
        asks, severity = [(rule, call) for rule, call in live_asks(setup, agent) if rule.file][:1], "note"
    else:
        return
    for rule, call in asks:
        place = project.place(agent, rule)
        message = (
            f"Under `opencode run` nobody answers when {agent.name} asks about `{call}` "
            f"({where(rule, place.file)}). OpenCode 1 then stops the agent and still exits 0."
        )
        yield found(
            "unattended-ask", place, message, "For unattended runs, write `allow` or `deny`.", severity
        )
