"""Repeat the render that stock Copier made a project from, since Copier leaves no baseline.

The owner may have edited the answers since. A render of those would make the edit pass for a hand edit to
the files, and it would never take effect.
"""

import re
from collections.abc import Callable
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.house.entries import is_single
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.stored import Stored
from ocrew_sync.project.layout import SETTINGS_FILE
from ocrew_sync.rendering.answers import Given, answers_in
from ocrew_sync.rendering.files import Render

Answers = dict[str, Given]

# The answers that the guard's settings repeat.
ANSWERS_IN_SETTINGS = (
    "stack",
    "test_command",
    "router_url",
    "fallback_model",
    "forge",
    "forge_url",
    "budget",
)
WORD = re.compile(r"\w+")


def first_render(draft: Draft, stored: Stored, root: Path, render: Callable[[Answers], Render]) -> Render:
    """Raises an error if git does not have the first answers, and the present ones do not fit the files."""
    committed = _committed_answers(stored, root)
    if committed is not None:
        return render(_without_house_denies(committed))
    _refuse_edited_values(draft, stored.answers)
    whole = render(_without_house_denies(stored.answers))
    without_entries = render({name: given for name, given in stored.answers.items() if is_single(name)})
    _refuse_edited_entries(draft, whole, without_entries)
    return whole


def _without_house_denies(answers: Answers) -> Answers:
    """The merge then takes each house deny for a new one, and adds any that a file lacks."""
    rules = answers.get("house_rules")
    if rules is None or not isinstance(rules.value, list):
        return answers
    others = [rule for rule in rules.value if value_at(rule, ("action",)) != "deny"]
    return answers | {"house_rules": Given(others)}


def _committed_answers(stored: Stored, root: Path) -> Answers | None:
    """The answers in the git commit that recorded the project's present version of the template."""
    file = stored.document.file
    only_the_id = ("--format=%H", "-s", "--no-textconv", "--no-show-signature")
    commit = ask_git(root, "log", "-1", *only_the_id, "-G^_commit:", "--", file)
    text = commit and ask_git(root, "cat-file", "blob", f"{commit}:./{file}")
    if not text:
        return None
    answers = answers_in(parse_yaml(text, file))
    if "_commit" in answers and answers["_commit"].value == stored.commit:
        return answers
    return None


def _refuse_edited_values(draft: Draft, answers: Answers) -> None:
    settings = draft.value(SETTINGS_FILE)
    for name in ANSWERS_IN_SETTINGS:
        in_settings = value_at(settings, [name])
        if name in answers and in_settings is not None and _words(in_settings) != _words(answers[name].value):
            raise OcrewError(
                f"the answer {name} differs from {SETTINGS_FILE}, and git has no earlier answers"
            )


def _words(value: object) -> set[str]:
    """What stays the same when the template writes a list as JSON, or trims an address."""
    return set(WORD.findall(str(value or ""))) - {"v1"}


def _refuse_edited_entries(draft: Draft, whole: Render, without_entries: Render) -> None:
    """The files must have each line that entries such as roles add, and none that they take away."""
    for path, file in whole.files.items():
        plain, mine = without_entries.files.get(path), draft.text(path)
        if file.kind != "merged" or (plain and mine is None):
            continue
        wanted = _lines(file.text)
        affected = wanted ^ _lines(plain.text if plain else "")
        if affected & _lines(mine or "") != affected & wanted:
            raise OcrewError(f"{path} does not fit the answers, and git has no earlier answers")


def _lines(text: str) -> set[tuple[str, ...]]:
    """Each line as its words, so that quotes, commas and indents do not count."""
    return {tuple(WORD.findall(line)) for line in text.split("\n")} - {()}
