"""A plan as a Markdown file that travels with the repository. People may edit it, its tasks too."""

from __future__ import annotations

import re
from typing import Literal, get_args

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


def _span(text: str, heading: str) -> tuple[int, int] | None:
    """Where the body of a section starts and ends."""
    found = re.search(rf"(?ms)^## {heading}[ \t]*$(.*?)(?=^## |\Z)", text)
    return found.span(1) if found else None


def _with_section(text: str, heading: str, body: str) -> str:
    body = "\n\n" + re.sub(r"(?m)^## ", "### ", body.strip()) + "\n"
    span = _span(text, heading)
    if span is None:
        return f"{text.rstrip()}\n\n## {heading}{body}"
    rest = text[span[1] :]
    return text[: span[0]] + body + (f"\n{rest}" if rest else "")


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
    spans = {heading: _span(text, heading) for heading in SECTIONS.values()}
    return "".join(
        f"## {heading}{text[span[0] : span[1]]}" for heading, span in spans.items() if span
    ).strip()


def render(text: str, plan: Plan, tasks: list[Assignment], design: dict[str, str]) -> str:
    """`text` with the stamp, the tasks and the given design sections replaced. All else stays."""
    links = "".join(
        f" {key}={number}" for key, number in (("epic", plan.epic), ("issue", plan.issue)) if number
    )
    stamp = f"<!-- ocrew plan {FORMAT} id={plan.id}{links} -->"
    text = STAMP.sub(stamp, text, count=1) if text else f"# {plan.goal}\n\n{stamp}\n"
    for key, heading in SECTIONS.items():
        if key in design:
            text = _with_section(text, heading, design[key])
    return _with_section(text, TASKS, _task_list(plan, tasks))


def parse(text: str, file: str) -> tuple[Plan, list[Assignment]]:
    stamp, title, span = STAMP.search(text), re.search(r"(?m)^# (.+)", text), _span(text, TASKS)
    if not (stamp and title and span):
        raise Refusal(
            f"{file}: a plan needs its title, its `<!-- ocrew plan` line and a `## {TASKS}` section. "
            "For a plan in another form, pass its goal and tasks to crew_plan."
        )
    if int(stamp[1]) > FORMAT:
        raise Refusal(f"{file}: a newer ocrew wrote this plan. Run `ocrew sync` to update the guard.")
    plan = Plan(stamp[2], one_line(title[1]), epic=int(stamp[3] or 0), issue=int(stamp[4] or 0), file=file)
    tasks: list[Assignment] = []
    first_line = text.count("\n", 0, span[0]) + 1
    for number, line in enumerate(map(str.strip, text[span[0] : span[1]].split("\n")), first_line):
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
    return task._replace(paths=items) if label == "Paths" else task._replace(needs=items)
