"""How a guard tool is declared, and how its arguments are checked.

A tool's arguments are a record. In a field's `Annotated`, a text describes it to the model.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Callable, Literal, NamedTuple, get_args, get_origin

from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.records import Record, decode, fields, is_record

Schema = dict[str, Any]
MAX_TEXT = 50_000
MAX_ITEMS = 1000
TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


class Range(NamedTuple):
    """In `Annotated`, the bounds of a whole number."""

    minimum: int = 0
    maximum: int = 1_000_000_000


class Tool(NamedTuple):
    name: str
    description: str
    arguments: Schema
    run: Callable[[Project, Actor, object], str]


def tool(
    name: str, description: str, record: type[Record], run: Callable[[Project, Actor, Record], str]
) -> Tool:
    schema = schema_of(record)

    def check_and_run(project: Project, actor: Actor, given: object) -> str:
        return run(project, actor, decode(record, validated(schema, given, name)))

    return Tool(name, description, schema, check_and_run)


def schema_of(kind: Any) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        schema = schema_of(arguments[0])
        for note in arguments[1:]:
            schema.update(note._asdict() if isinstance(note, Range) else {"description": note})
        return schema
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin in (list, Sequence):
        return {"type": "array", "items": schema_of(arguments[0])}
    if is_record(kind):
        properties = {field.key: schema_of(field.type) for field in fields(kind)}
        required = [field.key for field in fields(kind) if field.required]
        return {"type": "object", "properties": properties, "required": required}
    return {"type": {str: "string", int: "integer", bool: "boolean"}[kind]}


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
    bounds = Range(schema["minimum"], schema["maximum"]) if "minimum" in schema else Range()
    if type(value) is int and not bounds.minimum <= value <= bounds.maximum:
        raise Refusal(f"{where} must be from {bounds.minimum} to {bounds.maximum}.")
    if isinstance(value, str) and (not value.strip() or "\0" in value or len(value) > MAX_TEXT):
        raise Refusal(f"{where} must be text of 1 to {MAX_TEXT:,} characters.")
    return value


def _validated_record(schema: Schema, value: dict[str, Any], where: str) -> dict[str, Any]:
    properties = schema["properties"]
    given = {name: item for name, item in value.items() if item is not None and item != ""}
    for name in given:
        if name not in properties:
            raise Refusal(f"{where} has no field {name!r}. Its fields: {', '.join(properties) or 'none'}.")
    for name in schema["required"]:
        if name not in given:
            raise Refusal(f"{where} needs {name!r}. Add it and call again.")
    return {name: validated(properties[name], item, f"{where}.{name}") for name, item in given.items()}
