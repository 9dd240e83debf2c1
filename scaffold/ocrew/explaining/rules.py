"""Show one rule and where it is written."""

from pathlib import Path
from typing import Any

from ocrew.inspecting import printable, shown_path
from ocrew_guard.rules.evaluation import Rule

ACTION_STYLES = {"allow": "green", "ask": "yellow", "deny": "red"}


def rule_as_json(rule: Rule | None, root: Path) -> dict[str, Any]:
    """None stands for a call that OpenCode checks against no rule."""
    if rule is None:
        return {"action": "allow", "file": None, "line": None, "pattern": None, "key": None}
    file = rule.file and shown_path(rule.file, root)
    return {"action": rule.action, "file": file, "line": rule.line, "pattern": rule.pattern, "key": rule.tool}


def rule_text(rule: Rule, root: Path) -> str:
    return printable(f'{rule.tool} "{rule.pattern}": {rule.action}  ({rule_place(rule, root)})')


def rule_place(rule: Rule | None, root: Path) -> str:
    if rule is None:
        return "none"
    if rule.file is None:
        return "OpenCode's default"
    return f"{shown_path(rule.file, root)}:{rule.line}"
