"""The tools that start a run: crew_change, crew_plan with `run`, and crew_run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.schema import Tool, tool
from ocrew_guard.opencode import attachments, before
from ocrew_guard.opencode.protocol import ScriptCommand, ToolCall, ToolOffer
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.scheduling import plans, runner, saved, small_changes
from ocrew_guard.scheduling.jobs import Job
from ocrew_guard.scheduling.journal import Journal
from ocrew_guard.scheduling.link import Link
from ocrew_guard.scheduling.messages import Example, Start
from ocrew_guard.scheduling.scheduler import Scheduler
from ocrew_guard.scheduling.scripts import ScriptRun
from ocrew_guard.scheduling.small_changes import ChangeArguments
from ocrew_guard.workflow import outcome, overview, planning
from ocrew_guard.workflow.plan_arguments import PlanArguments
from ocrew_guard.workflow.tools import plan_tool

RESULT_TOOL = "crew_result"
# Every request of the lead carries this text, so the rest is in the guide, which it reads when it needs it.
RUN_TEXT = """\
Run subagents from a Python script, for a vote, a fan-out or a loop. It can await agent(role, prompt, \
schema=None), parallel(calls) and pipeline(items, *stages); its last expression is the result. The `name` \
guide gives all functions and examples."""
GUIDE_NAME = "guide"
GUIDE = """\
A script is Python with top-level await, and has no files or network. All rules and the budget hold.

Await these four:
- await agent(role, prompt, schema=None, tier=None, paths=None): a fresh subagent's reply, or with a JSON \
schema its value; None if it was refused or failed. `paths` are claimed for it, and sent with the prompt.
- await parallel([agent(...), ...]): the list of results.
- await pipeline(items, *stages): a list. A stage takes the result of the one before, and None ends an item.
- await test(): {"passed", "output"}.

These answer at once, and need no await:
- is_done(reply): whether a reply reports success.
- gates(): {"tests", "review"} as bools, and "paths".
- budget(): {"preset", "left", "fix_rounds", "tokens_left"}.
- findings(): a list of {"id", "path", "message", "author", "status"}; status is blocking, minor or dismissed.
- phase(name): names the phase in the status.

The reviewer's verdict and the commit are agent() calls too. A rerun replays the calls that had finished.
The examples are design-jury, deep-review and partitions: pass one as `name` to run it, and add `show` to \
read it."""
RESULT_TEXT = "Hand in your result, as JSON in the schema that your brief gives."
RESULT_INPUT = {
    "type": "object",
    "properties": {"value": {"description": "The result"}},
    "required": ["value"],
}


class RunArguments(NamedTuple):
    script: str = ""
    name: Annotated[str, "A saved script instead"] = ""
    args: Annotated[str, "Its variable `args`"] = ""
    show: Annotated[bool, "Only print it"] = False
    fresh: Annotated[bool, "No replay"] = False


class Runs:
    """The tools, for one call. Without a rulebook and a link they can be described, but start nothing."""

    def __init__(self, rulebook: Rulebook | None = None, link: Link | None = None) -> None:
        self.rulebook = rulebook
        self.link = link

    def tools(self) -> list[Tool]:
        planner = plan_tool(self.rulebook)
        return [
            tool(planner.name, planner.description, PlanArguments, self._plan),
            self.change_tool(),
            self.run_tool(),
            Tool(RESULT_TOOL, RESULT_TEXT, RESULT_INPUT, _no_result_wanted),
        ]

    def change_tool(self) -> Tool:
        return tool("crew_change", small_changes.DESCRIPTION, ChangeArguments, self._change)

    def run_tool(self) -> Tool:
        return tool("crew_run", RUN_TEXT, RunArguments, self._run_script)

    def _change(self, project: Project, actor: Actor, args: ChangeArguments) -> str:
        return _with_facts(project, small_changes.run(self._scheduler(project, actor), args, self.rulebook))

    def _plan(self, project: Project, actor: Actor, args: PlanArguments) -> str:
        recorded = planning.crew_plan(project, actor, args, self.rulebook)
        if not args.run:
            return recorded
        return _with_facts(project, plans.run(self._scheduler(project, actor)))

    def _run_script(self, project: Project, actor: Actor, args: RunArguments) -> str:
        if not (args.script or args.name) or args.name == GUIDE_NAME:
            return GUIDE
        installed, program = runner.installed(project), runner.program(project)
        if installed is None or program is None:
            raise Refusal("Scripts need ocrew to be installed. Delegate, or use crew_plan with `run`.")
        text, words = _chosen_script(project, args, installed.examples)
        if args.show:
            return text
        scheduler = self._scheduler(project, actor)
        if args.fresh:
            scheduler.open_sessions.clear()
        journal = Journal(project, text, words, actor.session, args.fresh)
        start = Start(text, words, journal.began, self._known_agents(project), saved.roles_by_duty(project))
        script_run = ScriptRun(scheduler, journal, start, program, self._may_use(actor.role, "crew_test"))
        name = f"the script {args.name}" if saved.is_name(args.name) else "a script"
        return _with_facts(project, script_run.run(name))

    def _may_use(self, role: str, tool_name: str) -> bool:
        return not (self.rulebook and self.rulebook.of(role).withholding(tool_name))

    def _known_agents(self, project: Project) -> Sequence[str]:
        return list(self.rulebook.agents) if self.rulebook else project.settings.roles

    def _scheduler(self, project: Project, lead: Actor) -> Scheduler:
        if lead.parent or lead.role != project.settings.lead:
            raise Refusal(f"Only the {project.settings.lead} starts a run.")
        if self.link is None:
            raise Refusal("The plugin cannot start subagents. Ask the person to restart OpenCode.")
        return Scheduler(project, lead, self.link, lambda job: self._vet(project, lead, job))

    def _vet(self, project: Project, lead: Actor, job: Job) -> str:
        """The very decision that comes before the lead's own delegations."""
        brief = job.brief
        if self.rulebook and job.role in self.rulebook.agents:
            files = attachments.texts_of(project, self.rulebook, job.role, job.attached)
            brief = f"{brief}\n\n{files}".rstrip()
        call = ToolCall("subagent", {"agent": job.role, "prompt": brief}, rulebook=self.rulebook)
        allowed = before.decide(project, lead, call).args or call.args
        subagents = set(self._known_agents(project)) - {lead.role}
        if job.role not in subagents:
            raise Refusal(
                f"That is no subagent. The roles: {listed(subagents & {*project.settings.roles}, 30)}."
            )
        if job.check and not self._may_use(job.role, RESULT_TOOL):
            raise Refusal(f"{job.role} can take no schema: its file does not allow {RESULT_TOOL}.")
        return str(allowed["prompt"])


def _chosen_script(project: Project, args: RunArguments, examples: list[Example]) -> tuple[str, str]:
    """Its text, and its variable `args`."""
    if args.script and args.name:
        raise Refusal("Give either `script` or `name`.")
    if args.script:
        return args.script, args.args
    if args.name == saved.LAST:
        return saved.last(project)
    return saved.named(saved.available(project, examples), args.name).text, args.args


def _no_result_wanted(project: Project, actor: Actor, args: object) -> str:
    """The plugin hands a result that is wanted to its run, so only the others arrive here."""
    raise Refusal("No result was asked of you. Your closing reply is your report.")


def _with_facts(project: Project, text: str) -> str:
    data = overview.build(project, ledger.read(project))
    lines = outcome.of_the_whole(data)
    for check in data.by_hand:
        lines.append(f"By hand: {check}")
    return f"{text}\n\n[ocrew] " + "\n".join(lines)


def script_offers(project: Project) -> tuple[list[ToolOffer], list[ScriptCommand]]:
    """The tools and slash commands that exist only where ocrew is installed."""
    installed = runner.installed(project)
    if installed is None:
        return [], []
    run = Runs().run_tool()
    tools = [
        ToolOffer(run.name, run.description, run.arguments),
        ToolOffer(RESULT_TOOL, RESULT_TEXT, RESULT_INPUT),
    ]
    scripts = saved.commands(project, installed.examples)
    return tools, [ScriptCommand(script.name, script.summary, project.settings.lead) for script in scripts]


def instructions_for(project: Project, prompt: str) -> str:
    """What the lead is told when a person's prompt is a script's slash command."""
    typed = saved.TYPED_COMMAND.match(prompt)
    if typed is None:
        return ""
    installed = runner.installed(project)
    names = [script.name for script in saved.commands(project, installed.examples if installed else [])]
    if typed[1] not in names:
        return ""
    if installed is None:
        return f"/{typed[1]} is a saved script, and scripts need ocrew to be installed. Tell the person so."
    return f"Call crew_run with the `name` {typed[1]}, and the person's words after the command as `args`."
