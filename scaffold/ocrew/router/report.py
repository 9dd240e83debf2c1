"""What `ocrew router` found and did, as text and as JSON."""

import shlex
from typing import NamedTuple

from ocrew import output
from ocrew.router.catalog import Model
from ocrew.router.changes import Change
from ocrew.router.client import Json
from ocrew.router.limits import Limits
from ocrew.router.problems import Problem
from ocrew.router.profiles import FILE, Profiles
from ocrew.router.suggestions import suggest

SEVERITY_STYLES = {"error": "red", "warning": "yellow"}


class Outcome(NamedTuple):
    url: str
    file: Profiles
    changes: list[Change]
    problems: list[Problem]
    limits: dict[str, Limits]  # those that were written to OpenCode's config

    @property
    def errors(self) -> set[str]:
        return {problem.id for problem in self.problems if problem.severity == "error"}


def as_json(outcome: Outcome) -> Json:
    profiles = []
    for change in outcome.changes:
        profiles.append(
            {
                "name": change.profile.name,
                "state": change.state,
                "targets": change.profile.target_names,
                "compression": change.profile.compression,
                "differences": {name: field._asdict() for name, field in change.differences.items()},
            }
        )
    return {
        "url": outcome.url,
        "profiles": profiles,
        "findings": [problem._asdict() | {"file": FILE} for problem in outcome.problems],
        "limits": {name: limits._asdict() for name, limits in outcome.limits.items()},
    }


def differences(change: Change, url: str) -> str:
    lines = [output.paint(f"{change.profile.name} at {url}", "bold")]
    for name, field in change.differences.items():
        lines.append(output.paint(f"  - {name}: {_as_text(field.router)}", "red"))
        lines.append(output.paint(f"  + {name}: {_as_text(field.file)}", "green"))
    return "\n".join(lines)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return str(value).lower()


def findings(outcome: Outcome) -> str:
    lines = []
    for problem in outcome.problems:
        severity = output.paint(problem.severity, SEVERITY_STYLES[problem.severity])
        lines.append(f"{outcome.file.document.file}:{problem.line}: {severity}: {problem.message}")
    return "\n".join(lines)


def new_limits(outcome: Outcome) -> str:
    if not outcome.limits:
        return ""
    lines = ["Fitted OpenCode's config to the targets. Commit it, and start OpenCode again."]
    for name, limits in outcome.limits.items():
        inputs = "text and images" if limits.images else "text only"
        lines.append(f"  {name}: a window of {limits.window:,} tokens, {inputs}")
    return "\n".join(lines)


def next_step(outcome: Outcome, choices: dict[str, Model]) -> str:
    states = {change.state for change in outcome.changes}
    if "empty-tier" in outcome.errors:
        return _how_to_fill(outcome.file, choices)
    if outcome.errors:
        return "The router was not changed."
    if "differs" in states:
        return "Every project on this router shares these profiles. To replace them, add --overwrite."
    if "missing" in states:
        return "To create the missing profiles, add --apply."
    return ""


def _how_to_fill(file: Profiles, choices: dict[str, Model]) -> str:
    if not choices:
        return "No provider besides OpenAI is connected to the router. Connect one in its dashboard."
    command = "  ocrew router --apply"
    for tier, targets in suggest(choices, file.tiers).items():
        command += " \\\n    --set " + shlex.quote(f"{tier}={','.join(targets)}")
    offer = output.count(len(choices), "target")
    return f"Choose among the router's {offer} with `ocrew router --fill`, or take:\n{command}"
