"""Answers as people give them: on the command line, in a data file, or in the project's answers file."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ocrew_sync.core.errors import OcrewError, WrongCall
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.rewrite import rewrite

ENTRY_NUMBER = re.compile(r"entry (\d+):")


class Given(NamedTuple):
    """An answer and where it was written. A scalar is its text, until its question gives it a type.

    `by_caller` says that it came from the command line. A list that was put together from several has
    `parts`: for each entry, the list that it came from and its index there. `was_accepted` says whether an
    earlier version of ocrew accepted an entry of a stored list.
    """

    value: Any
    document: Document | None = None
    by_caller: bool = False
    parts: "tuple[tuple[Given, int], ...]" = ()
    was_accepted: Callable[[Any], bool] | None = None

    def excuses(self, cause: str) -> bool:
        """Whether a validator's complaint is about an entry that an earlier version accepted.

        A rule for an agent that no longer exists is never excused, since a later change caused that.
        """
        numbered = ENTRY_NUMBER.match(cause)
        if numbered is None or "unknown agent" in cause:
            return False
        source, index = self, int(numbered[1]) - 1
        while source.parts:
            source, index = source.parts[index]
        is_list = isinstance(source.value, list)
        return is_list and source.was_accepted is not None and source.was_accepted(source.value[index])

    def error(self, name: str, cause: str) -> OcrewError:
        path: list[str | int] = [name]
        if numbered := ENTRY_NUMBER.match(cause):
            index = int(numbered[1]) - 1
            if self.parts:
                source, index = self.parts[index]
                return source.error(name, f"entry {index + 1}:{cause[numbered.end() :]}")
            path.append(index)
        kind = WrongCall if self.by_caller else OcrewError
        if self.document is None:
            return kind(f"{name}: {cause}")
        return kind(f"{name}: {cause}", self.document.file, self.document.line_of(*path))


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


def typed_answers(pairs: Iterable[str]) -> dict[str, Given]:
    answers = {}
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
        elif answer not in (value[name], written[name].value) and (answer or value[name]):
            value[name] = _with_old_items(answer, value[name])
    return rewrite(document, value).text


def canonical(value: Any) -> str:
    """The same text for equal values. Copier sorts the keys of an entry, and people do not."""
    return json.dumps(value, sort_keys=True)


def _with_old_items(new: Any, old: Any) -> Any:
    """`new`, with its list items in the key order that `old` has, so that their text is not rewritten."""
    if not (isinstance(new, list) and isinstance(old, list)):
        return new
    old_items = {canonical(item): item for item in old}
    return [old_items.get(canonical(item), item) for item in new]
