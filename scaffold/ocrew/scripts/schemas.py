"""Checking a script's JSON schemas, and its subagents' values against them."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from ocrew_guard.core.wording import one_line

FAULTS_SHOWN = 5


class Checked(NamedTuple):
    value: Any
    faults: str = ""


def fault_in(schema: Any) -> str:
    if not isinstance(schema, dict):
        return 'a schema is a dict in JSON Schema, such as {"type": "boolean"}'
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"the schema is not valid at {error.json_path}: {one_line(error.message)}"
    return ""


def check(schema: dict[str, Any], value: Any) -> Checked:
    """Models often send JSON as text. That counts, if the text does not fit and what it spells does."""
    faults = _faults(schema, value)
    if faults and isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = json.loads(value)
            faults = _faults(schema, value)
    return Checked(value, faults)


def _faults(schema: dict[str, Any], value: Any) -> str:
    kind = validator_for(schema, Draft202012Validator)
    # With an empty registry, a `$ref` to an address is an error and not a download.
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        errors: Iterator[ValidationError] = validator.iter_errors(value)
        faults = [f"value{error.json_path[1:]}: {one_line(error.message, 200)}." for error in errors]
    except (Unresolvable, RecursionError) as error:
        return f"the schema has a reference that cannot be followed ({one_line(str(error), 200)})."
    return " ".join(faults[:FAULTS_SHOWN])
