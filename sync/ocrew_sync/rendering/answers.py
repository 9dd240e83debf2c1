"""Answers as people give them: on the command line, in a data file, or in the project's answers file."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError, WrongCall
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.documents.yaml_nodes import parse_yaml


class Given(NamedTuple):
    """An answer and where it was written. A scalar is its text, until its question gives it a type."""

    value: Any
    document: Document | None = None
    by_caller: bool = False

    def error(self, name: str, cause: str) -> OcrewError:
        kind = WrongCall if self.by_caller else OcrewError
        if self.document is None:
            return kind(f"{name}: {cause}")
        entry = re.match(r"entry (\d+):", cause)
        line = self.document.line_of(name, int(entry[1]) - 1) if entry else self.document.line_of(name)
        return kind(f"{name}: {cause}", self.document.file, line)


def answers_in(document: Document, by_caller: bool = False) -> dict[str, Given]:
    if not isinstance(document.value, dict | None):
        raise document.error("expected answers, as KEY: VALUE lines")
    answers = {}
    for name, value in (document.value or {}).items():
        entry = document.root.entry(name)
        if entry and isinstance(value, int | float):
            value = document.source_of(entry.node.alias_of or entry.node)
        answers[name] = Given(value, document, by_caller)
    return answers


def callers_answers(pairs: Iterable[str], data_file: Path | None) -> dict[str, Given]:
    answers = {}
    if data_file is not None:
        written = answers_in(parse_yaml(read_text(data_file), str(data_file)), by_caller=True)
        answers = {name: given for name, given in written.items() if not name.startswith("_")}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise WrongCall(f"-d takes KEY=VALUE, not {pair!r}")
        answers[name] = Given(value, by_caller=True)
    return answers


def with_answers(document: Document, answers: dict[str, Any]) -> str:
    """The answers file's text, changed only where an answer means something else now."""
    value = dict(document.value or {})
    written = answers_in(document)
    for name, answer in answers.items():
        if answer is None and name.startswith("_"):
            value.pop(name, None)
        elif name not in written:
            value[name] = answer
        elif answer != value[name] and answer != written[name].value and (answer or value[name]):
            kept = value[name] if isinstance(value[name], list) else []
            # Reusing equal items keeps their spelling and comments.
            is_list = isinstance(answer, list)
            value[name] = (
                [next((old for old in kept if old == new), new) for new in answer] if is_list else answer
            )
    return rewrite(document, value).text
