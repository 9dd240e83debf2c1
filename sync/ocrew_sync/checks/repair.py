"""Work out the unambiguous repairs in memory. One that lets an agent do more is made only on request."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.checks.catalog import Finding
from ocrew_sync.checks.edits import Edit, NewText, edited
from ocrew_sync.checks.repair_effects import Effect, effects_of_repair, harms_of
from ocrew_sync.checks.report import Report, check_project
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.source_file import Source, parse


class Held(NamedTuple):
    """A repair that was not made. `reason` goes on from "it would"."""

    finding: Finding
    reason: str
    widens: bool


class Repair(NamedTuple):
    """`texts` holds each changed file's old and new text."""

    after: Report
    fixed: list[Finding]
    held: list[Held]
    texts: dict[Path, tuple[str, str]]
    effects: list[Effect]


class Batch(NamedTuple):
    findings: list[Finding]
    text: str


def plan_repair(before: Report, may_widen: bool = False) -> Repair:
    """All repairs are tried together first: one may undo what another widens, and mostly none widens."""
    repairer = Repairer(before, may_widen)
    repairer.run(judges_each_step=False)
    if harms_of(before.project, repairer.report.project, repairer.texts, may_widen):
        repairer = Repairer(before, may_widen)
        repairer.run(judges_each_step=True)
    sources = before.project.sources
    old = {sources.root / source.path: source.text for source in sources.files}
    texts = {path: (old[path], text) for path, text in repairer.texts.items()}
    effects = effects_of_repair(before.project, repairer.report.project, texts)
    held = [one for one in map(repairer.why_held, repairer.report.findings) if one]
    return Repair(repairer.report, repairer.fixed, held, texts, effects)


class Repairer:
    """Each round mends one kind of fault in each file, since that may reveal or settle others."""

    def __init__(self, before: Report, may_widen: bool) -> None:
        self.before = self.report = before
        self.may_widen = may_widen
        self.root = before.project.sources.root
        self.texts: dict[Path, str] = {}
        self.fixed: list[Finding] = []
        self.seen_texts: set[tuple[str, str]] = set()
        self.given_up: set[tuple[str, Edit | None]] = set()
        self.held: dict[tuple[str, Edit | None], Held] = {}
        # After a refused batch the file's next is half as long, to find the repairs that are at fault.
        self.batch_limits: dict[str, int] = {}

    def why_held(self, finding: Finding) -> Held | None:
        held = self.held.get((finding.file, finding.fix))
        return held and held._replace(finding=finding)

    def run(self, judges_each_step: bool) -> None:
        project = self.before.project
        while batches := dict(self.next_batches()):
            texts = self.texts | {Path(file): batch.text for file, batch in batches.items()}
            report = check_project(self.root, project.options, texts, project.sources.memo)
            harms = {}
            if judges_each_step:
                harms = harms_of(project, report.project, list(map(Path, batches)), self.may_widen)
            for path, harm in harms.items():
                findings = batches[str(path)].findings
                self.batch_limits[str(path)] = len(findings) // 2
                if len(findings) == 1:
                    self.given_up.add((str(path), findings[0].fix))
                    self.held[str(path), findings[0].fix] = Held(findings[0], harm.reason, harm.widens)
            if not harms:
                self.texts, self.report = texts, report
                for file, batch in batches.items():
                    self.fixed += batch.findings
                    self.seen_texts.add((file, batch.text))
                    self.batch_limits.pop(file, None)

    def next_batches(self) -> Iterator[tuple[str, Batch]]:
        findings_by_file: dict[str, list[Finding]] = {}
        for finding in self.report.findings:
            if finding.fix:
                findings_by_file.setdefault(finding.file, []).append(finding)
        sources = {str(self.root / source.path): source for source in self.report.project.sources.files}
        real_paths = set()
        for file, findings in findings_by_file.items():
            real = Path(os.path.realpath(file))
            # A link may lead to a file that other projects share, or that this one has under another name.
            if not real.is_relative_to(self.root) or real in real_paths:
                continue
            if batch := self.batch_for(sources[file], findings):
                real_paths.add(real)
                yield file, batch

    def batch_for(self, source: Source, findings: list[Finding]) -> Batch | None:
        file = findings[0].file
        while untried := [finding for finding in findings if (file, finding.fix) not in self.given_up]:
            first = untried[0]
            alike = [one for one in untried if one.id == first.id and type(one.fix) is type(first.fix)]
            limit = 1 if isinstance(first.fix, NewText) else self.batch_limits.get(file)
            batch = alike[: limit or None]
            text = _mended(source, batch)
            if text is not None and (file, text) not in self.seen_texts:
                return Batch(batch, text)
            self.batch_limits[file] = len(batch) // 2
            if len(batch) == 1:
                self.given_up.add((file, first.fix))
        return None


def _mended(source: Source, findings: list[Finding]) -> str | None:
    """None if the edits change nothing, or break the file."""
    try:
        text = edited(source, [finding.fix for finding in findings if finding.fix])
    except OcrewError:
        return None
    breaks = source.document is not None and parse(source._replace(text=text)).error is not None
    return None if text == source.text or breaks else text
