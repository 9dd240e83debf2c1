"""A plan as a Markdown file that travels with the repository. People may edit it, its tasks too."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, get_args

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.workflow_events import Assignment, Plan

FORMAT = 1
Strategy = Literal["serial", "parallel", "hybrid"]
SECTIONS = {
    "target": "Target design",
    "modules": "Modules",
    "data": "Data",
    "contracts": "Contracts",
    "migrations": "Migrations",
    "tests": "Test strategy",
    "pull_requests": "Pull request boundaries",
    "escalate_when": "Escalation criteria",
}
TASKS = "Tasks"
TASK_ID = r"[A-Za-z0-9][\w-]{0,31}"

STAMP = re.compile(r"<!-- ocrew plan (\d+) id=(\w+)(?: epic=(\d+))?(?: issue=(\d+))? -->")
STRATEGY = re.compile(rf"Strategy: ({'|'.join(get_args(Strategy))})\.?\s*(.*)")
TASK = re.compile(rf"[-*+]\s+\*\*({TASK_ID})\*\* \(([^()\s]+)\): (.+)")
DETAIL = re.compile(r"[-*+]\s+(Paths|Needs|Acceptance): (.*)")


class Section(NamedTuple):
    """A text, cut around the body of one of its sections."""

    before: str  # ends with the heading
    body: str
    after: str


def _find_section(text: str, heading: str) -> Section | None:
    found = re.search(rf"(?ms)^## {heading}[ \t]*$(.*?)(?=^## |\Z)", text)
    if not found:
        return None
    return Section(text[: found.start(1)], found[1], text[found.end(1) :])


def _with_section(text: str, heading: str, body: str) -> str:
    body = "\n\n" + re.sub(r"(?m)^## ", "### ", body.strip()) + "\n"
    section = _find_section(text, heading)
    if section is None:
        return f"{text.rstrip()}\n\n## {heading}{body}"
    if section.after:
        body += "\n"
    return section.before + body + section.after


def _task_list(plan: Plan, tasks: list[Assignment]) -> str:
    lines = [f"Strategy: {plan.strategy}. {plan.reason}", ""]
    for task in tasks:
        lines.append(f"- **{task.id}** ({task.owner}): {task.title}")
        details = {
            "Paths": ", ".join(f"`{path}`" for path in task.paths),
            "Needs": ", ".join(task.needs),
            "Acceptance": task.acceptance,
        }
        lines += [f"  - {label}: {value}" for label, value in details.items() if value]
    return "\n".join(lines)


def design_of(text: str) -> str:
    design = ""
    for heading in SECTIONS.values():
        section = _find_section(text, heading)
        if section:
            design += f"## {heading}{section.body}"
    return design.strip()


def _stamp(plan: Plan) -> str:
    fields = f"id={plan.id}"
    if plan.epic:
        fields += f" epic={plan.epic}"
    if plan.issue:
        fields += f" issue={plan.issue}"
    return f"<!-- ocrew plan {FORMAT} {fields} -->"


def render(text: str, plan: Plan, tasks: list[Assignment], design: dict[str, str]) -> str:
    """`text` with the stamp, the tasks and the given design sections replaced. All else stays."""
    stamp = _stamp(plan)
    text = STAMP.sub(stamp, text, count=1) if text else f"# {plan.goal}\n\n{stamp}\n"
    for key, heading in SECTIONS.items():
        if key in design:
            text = _with_section(text, heading, design[key])
    return _with_section(text, TASKS, _task_list(plan, tasks))


def parse(text: str, file: str) -> tuple[Plan, list[Assignment]]:
    stamp = STAMP.search(text)
    title = re.search(r"(?m)^# (.+)", text)
    section = _find_section(text, TASKS)
    if not (stamp and title and section):
        raise Refusal(
            f"{file}: a plan needs its title, its `<!-- ocrew plan` line and a `## {TASKS}` section. "
            "For a plan in another form, pass its goal and tasks to crew_plan."
        )
    version, plan_id, epic, issue = stamp.groups()
    if int(version) > FORMAT:
        raise Refusal(f"{file}: a newer ocrew wrote this plan. Run `ocrew sync` to update the guard.")
    plan = Plan(plan_id, one_line(title[1]), epic=int(epic or 0), issue=int(issue or 0), file=file)
    tasks: list[Assignment] = []
    first_line = section.before.count("\n") + 1
    lines = [line.strip() for line in section.body.split("\n")]
    for number, line in enumerate(lines, first_line):
        if found := STRATEGY.fullmatch(line):
            plan = plan._replace(strategy=found[1], reason=found[2])
        elif found := TASK.fullmatch(line):
            tasks.append(Assignment(id=found[1], owner=found[2], title=found[3]))
        elif tasks and (found := DETAIL.fullmatch(line)):
            tasks[-1] = _with_detail(tasks[-1], label=found[1], value=found[2])
        elif line:
            raise Refusal(
                f"{file}:{number}: expected `Strategy: serial. Why`, `- **ID** (owner): title`, or a task's "
                "`- Paths:`, `- Needs:` or `- Acceptance:`, each on one line. Other text belongs under "
                "another heading."
            )
    return plan, tasks


def _with_detail(task: Assignment, label: str, value: str) -> Assignment:
    if label == "Acceptance":
        return task._replace(acceptance=value)
    items = tuple(quoted or bare for quoted, bare in re.findall(r"`([^`]+)`|([^,\s]+)", value))
    if label == "Paths":
        return task._replace(paths=items)
    return task._replace(needs=items)
