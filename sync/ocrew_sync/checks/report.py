"""Run every check on one project."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.checks.access import check_access
from ocrew_sync.checks.catalog import SEVERITIES, Finding, found
from ocrew_sync.checks.crew import check_crew
from ocrew_sync.checks.files import check_files
from ocrew_sync.checks.keys import check_keys
from ocrew_sync.checks.order import check_order
from ocrew_sync.checks.patterns import check_patterns
from ocrew_sync.checks.project import Options, Project
from ocrew_sync.checks.references import check_references
from ocrew_sync.checks.tool_names import check_tool_names
from ocrew_sync.checks.waivers import apply_waivers
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.explanation import setups_for
from ocrew_sync.permissions.guard import read_guard
from ocrew_sync.permissions.sources import read_sources

FAMILIES = (
    check_files,
    check_keys,
    check_tool_names,
    check_order,
    check_patterns,
    check_references,
    check_access,
    check_crew,
)


# The two lines may trace these to different rules of one agent.
ABOUT_AN_AGENT = ("shell-writes", "delegated-write")


class Summary(NamedTuple):
    """A report without its parsed files and repairs, which a worker can send and a fleet's run can keep."""

    root: Path
    lines: list[int]
    files: list[Path]
    findings: list[Finding]
    waived: list[tuple[Finding, str]]


class Report(NamedTuple):
    project: Project
    findings: list[Finding]
    waived: list[tuple[Finding, str]]

    def summary(self) -> Summary:
        sources = self.project.sources
        return Summary(
            sources.root,
            self.project.lines,
            [source.path for source in sources.files if source.own],
            [finding._replace(fix=None) for finding in self.findings],
            [(finding._replace(fix=None), reason) for finding, reason in self.waived],
        )


def check_project(root: Path, options: Options, texts: Mapping[Path, str] | None = None) -> Report:
    sources = read_sources(root, options.personal, texts)
    project = Project(sources, setups_for(sources, options.line), None, options)
    findings: list[Finding] = []
    try:
        project = project._replace(guard=read_guard(sources.root))
    except OcrewError as error:
        findings.append(_unreadable(error))
    for family in FAMILIES:
        try:
            findings.extend(family(project))
        except OcrewError as error:
            findings.append(_unreadable(error))
    # Both lines often find the same fault; the more severe account of it stays.
    unique: dict[object, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity)):
        # On a line that holds many keys, only the wording tells two faults apart.
        detail = (
            finding.message.split(".")[0] if finding.id in ("bad-value", "misspelt-key", "inert-key") else ""
        )
        if (finding.id, finding.severity) == ("unattended-ask", "error"):
            detail = finding.message
        place = finding.message if finding.id in ABOUT_AN_AGENT else finding.line
        unique.setdefault((finding.file, place, finding.id, detail), finding)
    standing, waived = apply_waivers(list(unique.values()), sources.files)
    return Report(
        project, sorted(standing, key=lambda finding: (finding.file, finding.line, finding.id)), waived
    )


def _unreadable(error: OcrewError) -> Finding:
    return found("unreadable", (error.file, error.line), f"Not checked: {error.cause}.", "Mend the file.")
