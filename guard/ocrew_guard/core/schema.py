"""How a guard tool and a person's command are declared, and how a tool's arguments are checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

Schema = dict[str, Any]
MAX_TEXT = 50_000
MAX_ITEMS = 1000
TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


class Tool(NamedTuple):
    name: str
    description: str
    arguments: Schema
    run: Callable[[Project, Actor, dict[str, Any]], str]


class Command(NamedTuple):
    name: str
    help: str
    configure: Callable[[ArgumentParser], object]
    run: Callable[[Project, Namespace], int]
    person_only: bool = False


def _described(description: str, **schema: Any) -> Schema:
    return {**schema, "description": description} if description else schema


def text(description: str = "") -> Schema:
    return _described(description, type="string")


def choice(options: Sequence[str], description: str = "") -> Schema:
    return _described(description, type="string", enum=list(options))


def boolean(description: str = "") -> Schema:
    return _described(description, type="boolean")


def integer(description: str = "", minimum: int = 0, maximum: int = 1_000_000_000) -> Schema:
    return _described(description, type="integer", minimum=minimum, maximum=maximum)


def array(items: Schema, description: str = "") -> Schema:
    return _described(description, type="array", items=items)


def record(fields: dict[str, Schema], optional: Sequence[str] = (), description: str = "") -> Schema:
    required = [name for name in fields if name not in optional]
    return _described(description, type="object", properties=fields, required=required)


def validated(schema: Schema, value: Any, where: str) -> Any:
    """The value, without optional fields that were sent empty. OpenCode 1 checks nothing itself."""
    if type(value) is not TYPES[schema["type"]]:
        raise Refusal(f"{where} must be of type {schema['type']}. Correct it and call again.")
    if isinstance(value, dict):
        return _validated_record(schema, value, where)
    if isinstance(value, list):
        if len(value) > MAX_ITEMS:
            raise Refusal(f"{where} may have at most {MAX_ITEMS} items.")
        return [validated(schema["items"], item, f"{where}[{index}]") for index, item in enumerate(value)]
    if "enum" in schema and value not in schema["enum"]:
        raise Refusal(f"{where} must be one of: {', '.join(schema['enum'])}.")
    if "minimum" in schema and not schema["minimum"] <= value <= schema["maximum"]:
        raise Refusal(f"{where} must be from {schema['minimum']} to {schema['maximum']}.")
    if isinstance(value, str) and (not value.strip() or "\0" in value or len(value) > MAX_TEXT):
        raise Refusal(f"{where} must be text of 1 to {MAX_TEXT:,} characters.")
    return value


def _validated_record(schema: Schema, value: dict[str, Any], where: str) -> dict[str, Any]:
    fields = schema["properties"]
    given = {name: item for name, item in value.items() if item is not None and item != ""}
    for name in given:
        if name not in fields:
            raise Refusal(f"{where} has no field {name!r}. Its fields: {', '.join(fields) or 'none'}.")
    for name in schema["required"]:
        if name not in given:
            raise Refusal(f"{where} needs {name!r}. Add it and call again.")
    return {name: validated(fields[name], item, f"{where}.{name}") for name, item in given.items()}
