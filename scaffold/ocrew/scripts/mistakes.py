"""Mistakes that a type checker cannot see, in the arguments of agent() that a script spells out."""

import ast
import contextlib
import difflib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ocrew.scripts import schemas
from ocrew_guard.core.schema import MAX_TEXT
from ocrew_guard.core.settings import TIERS

PARAMETERS = ("role", "prompt", "schema", "tier", "paths")


def in_argument(name: str, value: Any) -> str:
    """What is wrong with one argument of agent(), or nothing."""
    if name in ("role", "prompt"):
        is_text = isinstance(value, str) and value.strip() and len(value) <= MAX_TEXT and "\0" not in value
        return "" if is_text else f"the {name} must be text of 1 to {MAX_TEXT:,} characters"
    if value is None:
        return ""
    if name == "schema":
        return schemas.fault_in(value)
    if name == "tier":
        return "" if value in TIERS else f"the tier must be one of: {', '.join(TIERS)}"
    if isinstance(value, list | tuple) and all(isinstance(path, str) and "\0" not in path for path in value):
        return ""
    return "paths must be a list of files and folders"


def in_script(script: str, agents: Sequence[str]) -> list[str]:
    """Each with its line. Wrong syntax is left to the type checker."""
    try:
        tree = ast.parse(script)
    except (SyntaxError, ValueError, RecursionError):
        return []
    constants = _constants(tree)
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "agent":
            for name, value in _spelt_out(node, constants).items():
                mistake = in_argument(name, value)
                if name == "role" and not mistake:
                    mistake = _misspelling(value, agents)
                if mistake:
                    found.append(f"line {node.lineno}: {mistake}")
    return found


def _misspelling(role: str, agents: Sequence[str]) -> str:
    """Any other role that does not exist is refused when it is called, like a forbidden one."""
    meant = difflib.get_close_matches(role.lower(), agents, n=1, cutoff=0.8)
    return f"there is no role {role}; did you mean {meant[0]}?" if meant and role not in agents else ""


def _constants(tree: ast.Module) -> dict[str, ast.expr]:
    """The names that are given a value once, at the top, and never stand before a dot or a bracket."""
    touched: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            touched.append(node.id)
        elif isinstance(node, ast.arg):
            touched.append(node.arg)
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.value, ast.Name):
            touched.append(node.value.id)
    times = Counter(touched)
    constants = {}
    for node in tree.body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            constants[node.targets[0].id] = node.value
    return {name: value for name, value in constants.items() if times[name] == 1}


def _spelt_out(call: ast.Call, constants: dict[str, ast.expr]) -> dict[str, Any]:
    given = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg in PARAMETERS}
    if not any(isinstance(argument, ast.Starred) for argument in call.args):
        given.update(zip(PARAMETERS, call.args, strict=False))
    values = {}
    for name, node in given.items():
        if isinstance(node, ast.Name):
            node = constants.get(node.id, node)
        with contextlib.suppress(ValueError, TypeError):  # it is computed
            values[name] = ast.literal_eval(node)
    return values
