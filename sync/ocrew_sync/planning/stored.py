"""What a project remembers: its answers, its template and its baseline."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.documents.nodes import Document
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
    location = answers.get("_src_path", Given(None)).value
    commit = answers.get("_commit", Given(None)).value
    if not isinstance(location, str) or not location.isprintable():
        raise document.error("_src_path must name the template; restore this file from git", "_src_path")
    data = draft.read(BASELINE_FILE)
    baseline = None if data is None else parse_baseline(data)
    if rules := answers.get("house_rules"):
        answers["house_rules"] = rules._replace(was_accepted=partial(was_delivered, draft, baseline))
    return Stored(
        document, answers, _find_template(location, root), str(commit) if commit else None, baseline
    )


def answers_to_keep(stored: Stored) -> dict[str, Given]:
    """The stored answers, without 0.1.0's default for `fallback_model`, so that today's default applies.

    Answers from 0.1.0 are those that lack `settings`.
    """
    answers = dict(stored.answers)
    fallback = answers.get("fallback_model")
    if "settings" not in answers and fallback and fallback.value == "openai/gpt-5":
        del answers["fallback_model"]
    return answers


def _find_template(location: str, root: Path) -> str:
    """Stock Copier records a relative path as it was typed, from wherever it ran."""
    from_project, from_here = absolute_location(location, root), absolute_location(location, Path())
    if from_project != from_here and not _is_template(from_project) and _is_template(from_here):
        return from_here
    return from_project


def _is_template(folder: str) -> bool:
    return Path(folder, "copier.yml").exists()
