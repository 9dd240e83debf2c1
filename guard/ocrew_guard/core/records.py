"""Turning JSON values into typed records, and back.

A record is a NamedTuple or a dataclass, in a module that has `from __future__ import annotations`. Its
fields may be str, int, float, bool, Any, a Literal, another record, or a list, tuple, Sequence, dict or
Mapping of those; `| None` may end a field's type. A field without a default is required. A field named like
a Python keyword ends in `_`, which its JSON key lacks.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import Annotated, Any, Callable, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

Record = TypeVar("Record")
Decoder = Callable[[Any], Any]
# The default of a Mapping field.
EMPTY: Mapping[str, Any] = MappingProxyType({})
DESCRIPTIONS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Mismatch(ValueError):
    """A value does not fit its record. `path` holds the keys and indexes that lead to it."""

    def __init__(self, cause: str, *path: str | int) -> None:
        super().__init__(cause)
        self.cause = cause
        self.path = path

    def inside(self, step: str | int) -> Mismatch:
        return Mismatch(self.cause, step, *self.path)

    def __str__(self) -> str:
        where = ".".join(map(str, self.path))
        return f'"{where}" {self.cause}' if where else self.cause


class Key(NamedTuple):
    """In `Annotated`, the JSON key of a field that has another name."""

    text: str


class Field(NamedTuple):
    name: str
    key: str
    type: Any
    required: bool
    nullable: bool


def decode(record: type[Record], value: object, *, strict: bool = False) -> Record:
    """Raises Mismatch. A key that the record lacks is passed over, unless `strict`."""
    decoded: Record = _decoder(record, strict)(value)  # type: ignore[arg-type]
    return decoded


def encode(value: Any) -> Any:
    """The value as plain dicts and lists. A field that has a default is left out while it is None."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    record: Any = type(value)
    if is_record(record):
        encoded = {}
        for field in fields(record):
            item = getattr(value, field.name)
            if item is not None or field.required:
                encoded[field.key] = encode(item)
        return encoded
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    return [encode(item) for item in value]


def is_record(kind: Any) -> bool:
    return hasattr(kind, "_fields") or hasattr(kind, "__dataclass_fields__")


@cache
def fields(record: Any) -> list[Field]:
    optional = _fields_with_defaults(record)
    namespace = vars(sys.modules[record.__module__])
    found = []
    for name, annotation in record.__annotations__.items():
        # Python 3.9 cannot evaluate `X | None`, so typing.get_type_hints is of no use here.
        source = getattr(annotation, "__forward_arg__", annotation)
        kind = eval(source.removesuffix(" | None"), namespace)
        nullable = source.endswith(" | None")
        found.append(Field(name, _key(name, kind), kind, name not in optional, nullable))
    return found


def _key(name: str, kind: Any) -> str:
    for note in getattr(kind, "__metadata__", ()):
        if isinstance(note, Key):
            return note.text
    return name.removesuffix("_")


def _fields_with_defaults(record: Any) -> set[str]:
    if hasattr(record, "_field_defaults"):
        return set(record._field_defaults)
    import dataclasses  # slow to import, and many runs have only NamedTuples

    names = set()
    for field in dataclasses.fields(record):
        if field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING:
            names.add(field.name)
    return names


@cache
def _decoder(kind: Any, strict: bool) -> Decoder:
    """Each type is inspected once, which keeps a long ledger quick to read."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if origin is Annotated:
        return _decoder(arguments[0], strict)
    if origin is Literal:
        return _choice_decoder(arguments)
    if origin in (list, tuple):
        return _sequence_decoder(origin, _decoder(arguments[0], strict))
    if origin is Sequence:
        return _sequence_decoder(list, _decoder(arguments[0], strict))
    if origin is Union:  # only Optional
        decode_present = _decoder(arguments[0], strict)
        return lambda value: None if value is None else decode_present(value)
    if origin in (dict, Mapping):
        return _mapping_decoder(_decoder(arguments[1], strict))
    if is_record(kind):
        return _record_decoder(kind, strict)
    return lambda value: value if type(value) is kind else _require(kind, value)


def _require(kind: type, value: Any) -> Any:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise Mismatch(f"must be {DESCRIPTIONS[kind]}")


def _choice_decoder(options: tuple[str, ...]) -> Decoder:
    def decode_choice(value: Any) -> Any:
        if value not in options:
            raise Mismatch(f"must be one of: {', '.join(options)}")
        return value

    return decode_choice


def _sequence_decoder(sequence: Any, decode_item: Decoder) -> Decoder:
    def decode_sequence(value: Any) -> Any:
        items: list[Any] = []
        for item in _require(list, value):
            try:
                items.append(decode_item(item))
            except Mismatch as mismatch:
                raise mismatch.inside(len(items)) from None
        return sequence(items)

    return decode_sequence


def _mapping_decoder(decode_item: Decoder) -> Decoder:
    def decode_mapping(value: Any) -> Any:
        items = {}
        for key, item in _require(dict, value).items():
            try:
                items[key] = decode_item(item)
            except Mismatch as mismatch:
                raise mismatch.inside(key) from None
        return items

    return decode_mapping


def _record_decoder(record: Any, strict: bool) -> Decoder:
    decoders = [(*field, _decoder(field.type, strict)) for field in fields(record)]
    known = [field.key for field in fields(record)]

    def decode_record(value: Any) -> Any:
        _require(dict, value)
        if strict:
            _reject_unknown(value, known)
        values: dict[str, Any] = {}
        for name, key, _, required, nullable, decode_field in decoders:
            if key not in value:
                if required:
                    raise Mismatch("is missing", key)
            elif nullable and value[key] is None:
                values[name] = None
            else:
                try:
                    values[name] = decode_field(value[key])
                except Mismatch as mismatch:
                    raise mismatch.inside(key) from None
        return record(**values)

    return decode_record


def _reject_unknown(given: dict[str, Any], known: list[str]) -> None:
    for key in given:
        if key in known:
            continue
        import difflib  # slow to import, and only an error needs it

        nearest = difflib.get_close_matches(key[:100].lower(), known, n=1, cutoff=0.5)
        if nearest:
            raise Mismatch(f'is not a known key. Did you mean "{nearest[0]}"?', key)
        raise Mismatch(f"is not a known key. The keys here are: {', '.join(known) or 'none'}", key)
