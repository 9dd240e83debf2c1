"""Work out the unambiguous repairs in memory, and what they change in effect."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.checks.catalog import Finding
from ocrew_sync.checks.project import example_of
from ocrew_sync.checks.report import Report, check_project
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.sources import Source, parse

MAX_ROUNDS = 200


class Effect(NamedTuple):
    subject: str
    before: str
    after: str
    lines: list[int]


class Repair(NamedTuple):
    """`texts` holds each changed file's old and new text."""

    after: Report
    fixed: list[Finding]
    texts: dict[Path, tuple[str, str]]
    effects: list[Effect]


def plan_repair(before: Report) -> Repair:
    """One repair a file in each round, because each moves the lines and may reveal or settle others."""
    root, report = before.project.sources.root, before
    texts: dict[Path, str] = {}
    fixed: list[Finding] = []
    tried: set[tuple[str, str]] = set()
    for _ in range(MAX_ROUNDS):
        # A link may lead to a file that other projects share.
        sources = {
            str(s.path): s for s in report.project.sources.files if s.path.resolve().is_relative_to(root)
        }
        done_before = len(fixed)
        for finding in report.findings:
            source = sources.get(finding.file)
            text = _mended(source, finding) if source else None
            if source and text is not None and (finding.file, text) not in tried:
                tried |= {(finding.file, text), (finding.file, source.text)}
                texts[source.path] = text
                fixed.append(finding)
                real = os.path.realpath(source.path)
                sources = {file: other for file, other in sources.items() if os.path.realpath(file) != real}
        if len(fixed) == done_before:
            break
        report = check_project(root, before.project.options, texts)
    # Rules that were ignored until now may hold a value that stops OpenCode 1; such a file stays as it is.
    while (fatal := report.project.setups[0].fatal) and not before.project.setups[0].fatal:
        if texts.pop(Path(str(fatal.file)), None) is None:
            break
        fixed = [finding for finding in fixed if finding.file != fatal.file]
        report = check_project(root, before.project.options, texts)
    old = {source.path: source.text for source in before.project.sources.files}
    changes = {path: (old[path], text) for path, text in texts.items()}
    return Repair(report, fixed, changes, _effects(before, report, {str(path) for path in texts}))


def _mended(source: Source, finding: Finding) -> str | None:
    try:
        text = finding.fix() if finding.fix else source.text
    except OcrewError:
        return None
    breaks = source.document is not None and parse(source._replace(text=text)).error is not None
    return None if text == source.text or breaks else text


def _effects(before: Report, after: Report, files: set[str]) -> list[Effect]:
    lines: dict[tuple[str, str, str], list[int]] = {}
    for old in before.project.setups:
        for change in dict.fromkeys(_changes(old.line, before, after, files)):
            lines.setdefault(change, []).append(old.line)
    return [Effect(*change, numbers) for change, numbers in lines.items()]


def _changes(line: int, before: Report, after: Report, files: set[str]) -> Iterator[tuple[str, str, str]]:
    pair = [setup for report in (before, after) for setup in report.project.setups if setup.line == line]
    old, new = pair[0], pair[-1]
    if old.fatal:
        yield from [("OpenCode", "does not start", "starts")] if not new.fatal else []
        return
    yield from ((name, "loaded", "not loaded") for name in old.agents if name not in new.agents)
    for name, agent in new.agents.items():
        if name not in old.agents:
            yield name, "not loaded", "loaded"
            continue
        for tool, text in dict.fromkeys(example_of(rule) for rule in agent.rules if rule.file in files):
            was, now = (rule_for(s, s.agents[name], tool, text).action for s in (old, new))
            if was != now:
                shown = "any other tool" if tool == "x" else tool_on(1, tool)
                yield f"{name}: {shown}" + ("" if text == "x" else f" `{text}`"), was, now
