"""What a project remembers: its answers, its template and its baseline."""

from pathlib import Path
from typing import NamedTuple

from ocrew_sync.answers import Given, answers_in
from ocrew_sync.baseline import BASELINE_FILE, Baseline, parse_baseline
from ocrew_sync.discovery import ANSWERS_FILE
from ocrew_sync.documents.nodes import Document
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.draft import Draft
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


def read_stored(draft: Draft, root: Path) -> Stored:
    document = parse_yaml(draft.text(ANSWERS_FILE) or "", ANSWERS_FILE)
    answers = answers_in(document)
    location, commit = (answers[name].value if name in answers else None for name in ("_src_path", "_commit"))
    if not isinstance(location, str) or not location.isprintable():
        raise document.error("_src_path must name the template; restore this file from git", "_src_path")
    baseline = draft.read(BASELINE_FILE)
    return Stored(
        document,
        answers,
        absolute_location(location, root),
        str(commit) if commit else None,
        None if baseline is None else parse_baseline(baseline),
    )
