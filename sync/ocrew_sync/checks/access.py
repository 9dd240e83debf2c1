"""Ways around an agent's own restrictions."""

import re
from collections.abc import Iterator

from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.project import Project, example_of, quoted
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
        yield from _unattended(project, setup, agent)
        if project.guard and (agent.builtin or agent.name in project.guard.settings.roles):
            continue  # the crew's checks cover these
        no_edit = rule_for(setup, agent, "edit", SOURCE_FILE)
        restricted = no_edit.action == "deny" and no_edit.file and not search(setup, agent, EDIT_SOURCE).call
        if restricted:
            yield from shell_writes(project, setup, agent, no_edit)
            yield from _delegated_write(project, setup, agent, no_edit)
        if not project.guarded:
            yield from _edits_agents(project, setup, agent, bool(restricted))
            yield from _env_readable(project, setup, agent)
        yield from _nesting(project, setup, agent)
    for setup, one, agent in project.blocks() if not project.guarded else ():
        yield from _prefix_bypass(setup, agent, one.rules(setup.line))


def shell_writes(project: Project, setup: Setup, agent: Agent, no_edit: Rule) -> Iterator[Finding]:
    read_only = project.guard.settings.read_only if project.guard and project.guarded else ()
    if hiding_rule(setup, agent, "bash") or agent.name in read_only:
        return
    allows = [rule for rule in agent.rules_for(tool_on(setup.line, "bash")) if rule.action == "allow"]
    starts = ["echo x", *(rule.pattern.replace("*", "").strip() for rule in allows)]
    calls = [Call("bash", f"{start} > {SOURCE_FILE}") for start in starts if start and start[:2] != "cd"]
    reach = permitted(
        setup, agent, [*calls, *WRITING_OPTIONS.calls(setup, agent), *RUN_ANYTHING.calls(setup, agent)]
    )
    place = project.place(agent, no_edit if no_edit not in setup.shared_rules else None)
    if reach.level == "yes" and reach.call and reach.rule:
        yield found(
            "shell-writes",
            place,
            f"{agent.name} may not edit {SOURCE_FILE}, but may run `{reach.call.text}` "
            f"({project.where(reach.rule, place[0])}).",
            "Deny `bash`, or allow only exact commands.",
        )
    else:
        message = f"{agent.name} may not edit, but no rule is checked for `{WRITE_SOURCE.usual[0]}`."
        yield found("shell-writes", place, message, "Only `bash: deny`, or a sandbox, stops that.", "note")


def _edits_agents(project: Project, setup: Setup, agent: Agent, restricted: bool) -> Iterator[Finding]:
    denies = [rule for one in agent.definitions for rule in one.rules(setup.line) if rule.action == "deny"]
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
    if (rule.action, rule.pattern) == ("allow", "*") and rule_for(
        setup, agent, "bash", "cat .env"
    ).action != "allow":
        message = "This allow lifts OpenCode's default question, so `.env` is read without asking."
        yield found("env-readable", project.place(agent, rule), message, 'Add `"*.env": deny` under `read`.')


def _delegated_write(project: Project, setup: Setup, agent: Agent, no_edit: Rule) -> Iterator[Finding]:
    if agent.mode == "subagent" and setup.nesting_limit < 2:
        return
    for name, reach in delegates_of(setup, agent):
        chosen = reach.rule and reach.rule.pattern != "*"
        if (
            reach.level == "yes"
            and not chosen
            and search(setup, setup.agents[name], EDIT_SOURCE).level == "yes"
        ):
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


def _prefix_bypass(setup: Setup, agent: Agent, rules: list[Rule]) -> Iterator[Finding]:
    for rule in rules:
        if rule.action == "deny" and rule.tool == tool_on(setup.line, "bash") and rule.pattern[:1].isalpha():
            command = example_of(rule)[1]
            if rule_for(setup, agent, "bash", f"CI=1 {command}").action == "allow":
                if rule_for(setup, agent, "bash", command).action == "deny":
                    message = f"{quoted(rule)} misses `CI=1 {command}`, which is allowed."
                    remedy = 'Start from `"*": deny` or `ask`, and allow what is needed.'
                    yield found("prefix-bypass", (rule.file, rule.line), message, remedy)
                return


def live_asks(setup: Setup, agent: Agent) -> Iterator[tuple[Rule, Call]]:
    for rule in agent.rules:
        if rule.action == "ask":
            call = Call(*example_of(rule))
            if rule_for(setup, agent, *call) is rule and not hiding_rule(setup, agent, call.tool):
                yield rule, Call(tool_on(1, call.tool), "*" if rule.pattern == "*" else call.text)


def _unattended(project: Project, setup: Setup, agent: Agent) -> Iterator[Finding]:
    strict = project.options.unattended
    for rule, call in live_asks(setup, agent) if strict or agent.mode == "subagent" else ():
        if strict or (rule.file and not project.guard):
            place = project.place(agent, rule)
            yield found(
                "unattended-ask",
                place,
                f"Under `opencode run` nobody answers when {agent.name} asks about `{call}` "
                f"({project.where(rule, place[0])}). OpenCode 1 then stops the agent and still exits 0.",
                "For unattended runs, write `allow` or `deny`.",
                None if strict else "note",
            )
            if not strict:
                return
