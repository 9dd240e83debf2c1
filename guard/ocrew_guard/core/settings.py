"""The owner's settings, with one person's override merged over them."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_text

FORMAT = 1
SHARED = ".ocrew/settings.json"
PERSONAL = ".ocrew/local/settings.json"
MAX_CHARACTERS = 1_000_000
REQUIRED = ("protected", "secrets", "committer", "reviewer")
DEFAULTS: dict[str, Any] = {
    "format": FORMAT,
    "roles": [],
    "committer": "",
    "reviewer": "",
    "read_only": [],
    "protected": [],
    "secrets": {"files": [], "except": [], "env": [], "home": []},
    "needs": {},
    "sandbox": {"mode": "auto", "writable": []},
    "test_command": "",
    "test_timeout": 1800,
    "test_files": [],
    "doc_files": [],
    "router_url": "",
}
KINDS = {str: "text", list: "a list of texts", dict: "an object", int: "a whole number"}
STRING = r'("(?:[^"\\\n]|\\.)*")'


def load(root: str) -> dict[str, Any]:
    if not os.path.isfile(os.path.join(root, SHARED)):
        raise GuardError(f"{SHARED} is missing. Restore it from git, or run `ocrew sync`.")
    shared = _read(root, SHARED)
    for key in REQUIRED:
        if key not in shared:
            raise GuardError(f'{SHARED}: "{key}" is missing. Restore it from git.')
    return _merged(_merged(DEFAULTS, shared), _read(root, PERSONAL))


def _read(root: str, name: str) -> dict[str, Any]:
    text = read_text(os.path.join(root, name), MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise GuardError(f"{name}: larger than {MAX_CHARACTERS:,} characters")
    try:
        value = _parse(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise GuardError(f"{name}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise GuardError(f"{name}: nested too deeply") from None
    if not isinstance(value, dict):
        raise GuardError(f"{name}:1: must hold an object")
    fault = _fault(value)
    if fault:
        key, cause = fault
        line = text.count("\n", 0, max(text.find(f'"{key}"'), 0)) + 1
        raise GuardError(f'{name}:{line}: "{key}" {cause}')
    return value


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        # Comments and trailing commas go; their line breaks stay, for the error's line number.
        bare = re.sub(STRING + r"|//[^\n]*|/\*[\s\S]*?\*/", lambda m: m[1] or "\n" * m[0].count("\n"), text)
        return json.loads(re.sub(STRING + r"|,(?=\s*[\]}])", lambda m: m[1] or "", bare))


def _fault(given: dict[str, Any]) -> tuple[str, str] | None:
    fault = _wrong_kind(given, DEFAULTS)
    if fault:
        return fault
    if given.get("format", FORMAT) > FORMAT:
        return "format", "is newer than this guard. Run `ocrew sync`."
    if given.get("sandbox", {}).get("mode", "auto") not in ("auto", "required", "off"):
        return "mode", "must be auto, required or off"
    names = list(given.get("secrets", {}).get("env", []))
    for role, needs in given.get("needs", {}).items():
        fault = _wrong_kind({role: needs}, {role: {"env": [], "files": []}})
        if fault:
            return fault
        names += needs.get("env", [])
    for name in names:
        if not (name.isascii() and name.translate({42: "x", 63: "x", 95: "x"}).isalnum()):
            return name, "is not the name of a variable (letters, digits, _, * and ?)"
    return None


def _wrong_kind(given: dict[str, Any], model: dict[str, Any]) -> tuple[str, str] | None:
    for key, example in model.items():
        value = given.get(key, example)
        if type(value) is not type(example) or (
            isinstance(value, list) and not all(isinstance(item, str) for item in value)
        ):
            return key, f"must be {KINDS[type(example)]}"
        fault = _wrong_kind(value, example) if isinstance(value, dict) else None
        if fault:
            return fault
    return None


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both else value
    return merged
