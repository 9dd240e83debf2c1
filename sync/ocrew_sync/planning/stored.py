"""What a project remembers: its answers, its template and its baseline."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.documents.nodes import Document, value_at
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.house.record import HouseRecord
from ocrew_sync.planning.baseline import BASELINE_FILE, Baseline, parse_baseline
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.earlier_rules import was_delivered
from ocrew_sync.planning.versions import Versions, versions_of
from ocrew_sync.rendering.answers import Given, answers_in
from ocrew_sync.rendering.source import absolute_location


class Stored(NamedTuple):
    """A project made by stock Copier has no baseline yet."""

    document: Document
    answers: dict[str, Given]
    location: str
    commit: str | None
    baseline: Baseline | None

    @property
    def ref(self) -> str | None:
        return self.baseline.ref if self.baseline else None

    @property
    def house(self) -> HouseRecord | None:
        return self.baseline.house if self.baseline else None

    @property
    def versions(self) -> Versions:
        return versions_of(self.answers["_src_path"].value, self.commit, self.house)


def read_stored(draft: Draft, root: Path) -> Stored:
    document = parse_yaml(draft.text(draft.answers_file) or "", draft.answers_file)
    answers = answers_in(document)
    location, commit = (answers[name].value if name in answers else None for name in ("_src_path", "_commit"))
    if not isinstance(location, str) or not location.isprintable():
        raise document.error("_src_path must name the template; restore this file from git", "_src_path")
    data = draft.read(BASELINE_FILE)
    baseline = None if data is None else parse_baseline(data)
    if rules := answers.get("house_rules"):
        answers["house_rules"] = rules._replace(was_accepted=partial(was_delivered, draft, baseline))
    return Stored(
        document,
        answers,
        _find_template(location, root),
        str(commit) if commit else None,
        baseline,
    )


def answers_to_keep(stored: Stored) -> dict[str, Given]:
    """The stored answers, less the retired default model of 0.1.0, which had no answer `settings`."""
    answers = dict(stored.answers)
    fallback = answers.get("fallback_model")
    if "settings" not in answers and fallback and fallback.value == "openai/gpt-5":
        del answers["fallback_model"]
    return answers


def _find_template(location: str, root: Path) -> str:
    """Stock Copier records a relative path as it was typed, from wherever it ran."""
    places = [absolute_location(location, start) for start in (root, Path())]
    if places[0] == places[1]:
        return places[0]
    return next((place for place in places if Path(place, "copier.yml").exists()), places[0])


def first_answers(stored: Stored, root: Path) -> dict[str, Given]:
    """The answers that the files were made from, which the owner may have edited since."""
    from ocrew_sync.core.git import ask_git

    file = stored.document.file
    only_the_id = ("--format=%H", "-s", "--no-textconv", "--no-show-signature")
    made = ask_git(root, "log", "-1", *only_the_id, "-G^_commit:", "--", file)
    text = made and ask_git(root, "cat-file", "blob", f"{made}:./{file}")
    answers = answers_in(parse_yaml(text, file)) if text else {}
    if "_commit" not in answers or answers["_commit"].value != stored.commit:
        answers = dict(stored.answers)
    # Left out of the base, a house deny counts as incoming, and is sure to arrive.
    if "house_rules" in answers and isinstance(rules := answers["house_rules"].value, list):
        answers["house_rules"] = Given([rule for rule in rules if value_at(rule, ("action",)) != "deny"])
    return answers
