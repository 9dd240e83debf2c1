"""Copier's questions, answered without asking: from the caller, the project, or the defaults."""

import json
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from ocrew_sync.core.errors import OcrewError, WrongCall
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.rendering.answers import Given
from ocrew_sync.rendering.engine import Engine, Variables
from ocrew_sync.rendering.errors import NeedsCopier

KNOWN_FIELDS = {"type", "help", "default", "validator", "when", "ask", "choices", "placeholder", "multiline"}
MAX_ANSWER_CHARACTERS = 1_000_000
NO = ("", "false", "no", "n", "off", "0", "none", "null", "~")


@lru_cache(maxsize=256)
def from_json(text: str) -> Any:
    return json.loads(text)


@lru_cache(maxsize=64)
def _from_yaml(text: str) -> Any:
    return parse_yaml(text, "the answer").value


def _to_text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("give text, not a list or map")
    return "" if value is None else str(value)


def _to_bool(value: Any) -> bool:
    return str(value).strip().lower() not in NO


def _to_json_value(value: Any) -> Any:
    return from_json(value) if isinstance(value, str) else value


def _to_yaml_value(value: Any) -> Any:
    return _from_yaml(value) if isinstance(value, str) else value


CASTS: dict[str, Callable[[Any], Any]] = {
    "str": _to_text,
    "int": int,
    "float": float,
    "bool": _to_bool,
    "json": _to_json_value,
    "yaml": _to_yaml_value,
}


def cast(name: str, given: Given, kind: str) -> Any:
    try:
        return CASTS[kind](given.value)
    except OcrewError as error:
        where = f", in line {error.line} of its text" if "\n" in given.value else ""
        raise given.error(name, error.cause + where) from None
    except (ValueError, TypeError) as error:
        raise given.error(name, str(error)) from None


def refuse_unknown(given: dict[str, Given], known: Collection[str]) -> None:
    """Copier ignores an unknown answer; a misspelt `house_rules` must not pass in silence."""
    for name, answer in given.items():
        if name not in known:
            close = get_close_matches(name, known, 1)
            hint = f"did you mean {close[0]}?" if close else f"the answers are {', '.join(known)}"
            raise answer.error(name, f"the template has no such answer; {hint}")


def _are_plain(choices: Any) -> bool:
    """Whether the choices are a list of values. A map, labelled pairs and Jinja are left to Copier."""
    if not isinstance(choices, list):
        return False
    return not any("{" in str(choice) or isinstance(choice, list) for choice in choices)


def _type_implied_by(default: Any) -> str:
    name = type(default).__name__
    return name if name in CASTS else "yaml"


class Question:
    def __init__(self, name: str, details: Any, engine: Engine) -> None:
        self.name, self.engine = name, engine
        if not isinstance(details, dict):
            details = {"default": details}
        self.details: dict[str, Any] = details
        self.type = self.details.get("type") or _type_implied_by(self.details.get("default"))
        self.is_computed = self.details.get("when") is False
        self.choices = self.details.get("choices", [])
        if not (_are_plain(self.choices) and self.type in CASTS and KNOWN_FIELDS.issuperset(self.details)):
            raise NeedsCopier

    def field(self, field: str, variables: Variables, missing: Any = None) -> Any:
        """One of the question's details, such as `default`, with its Jinja rendered."""
        value = self.details.get(field, missing)
        if isinstance(value, list) and "{{" in str(value):
            raise NeedsCopier
        if isinstance(value, str):
            return self.engine.render_text(f"copier.yml ({self.name}, {field})", value, variables)
        return value

    def answer(
        self, variables: Variables, given: Given | None, last: Given | None, excused: list[str]
    ) -> bool:
        """Set this question's variable. True if the answer belongs in the answers file.

        `given` is this run's answer, and `last` the stored one. Complaints of the validator that do not stop
        the render are added to `excused`.
        """
        applies = _to_bool(self.field("when", variables, True))
        source = given
        if source is None and applies:
            source = last
        if source is None:
            if "default" in self.details:
                source = Given(self.field("default", variables))
            elif applies:
                raise WrongCall(f"the template needs an answer: pass -d {self.name}=VALUE")
            else:
                return False
        value = cast(self.name, source, self.type)
        text = source.value if isinstance(source.value, str) else None
        variables.set(self.name, value, text)
        if applies and len(str(source.value)) > MAX_ANSWER_CHARACTERS:
            raise source.error(self.name, f"longer than the limit of {MAX_ANSWER_CHARACTERS:,} characters")
        if self.choices and value not in map(CASTS[self.type], self.choices):
            raise source.error(self.name, f"choose one of {', '.join(map(str, self.choices))}")
        if not applies:
            return False
        for problem in self.problems(variables):
            if not source.excuses(problem):
                raise source.error(self.name, problem)
            excused.append(f"{self.name} {problem}")
        return True

    def problems(self, variables: Variables) -> list[str]:
        text: str = self.field("validator", variables, "")
        return text.strip().splitlines()
