"""Run every check on one project."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.checks.access import check_access
from ocrew_sync.checks.agent_files import check_agent_files
from ocrew_sync.checks.catalog import SEVERITIES, Finding, Place, found
from ocrew_sync.checks.config_files import check_config_files
from ocrew_sync.checks.crew import check_crew
from ocrew_sync.checks.keys import check_keys
from ocrew_sync.checks.order import check_order
from ocrew_sync.checks.patterns import check_patterns
from ocrew_sync.checks.project import Options, Project
from ocrew_sync.checks.references import check_references
from ocrew_sync.checks.tool_names import check_tool_names
from ocrew_sync.checks.twins import check_twins
from ocrew_sync.checks.values import check_values
from ocrew_sync.checks.waivers import Waived, apply_waivers
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.guard import read_guard
from ocrew_sync.permissions.layers import setups_for
from ocrew_sync.permissions.memo import Memo
from ocrew_sync.permissions.plugin import with_plugin
from ocrew_sync.permissions.sources import read_sources

FAMILIES = (
    check_config_files,
    check_agent_files,
    check_twins,
    check_values,
    check_keys,
    check_tool_names,
    check_order,
    check_patterns,
    check_references,
    check_access,
    check_crew,
)
# The two major versions may trace these to different rules of one agent.
ABOUT_AN_AGENT = ("shell-writes", "delegated-write")
# On a line that holds many keys, only the wording tells two of these apart.
ABOUT_A_KEY = ("bad-value", "misspelt-key", "inert-key")


class Summary(NamedTuple):
    """A report without its parsed files, which a worker can send and a fleet's run can keep."""

    root: Path
    majors: list[int]
    files: list[Path]
    findings: list[Finding]
    waived: list[Waived]


class Report(NamedTuple):
    """Here a finding's file is a whole path."""

    project: Project
    findings: list[Finding]
    waived: list[Waived]

    def summary(self) -> Summary:
        sources = self.project.sources
        files = [sources.root / source.path for source in sources.files if source.own]
        return Summary(sources.root, self.project.majors, files, self.findings, self.waived)


def check_project(
    root: Path, options: Options, texts: Mapping[Path, str] | None = None, memo: Memo | None = None
) -> Report:
    """`texts` stand in for files. Projects that are checked with one `memo` share their work."""
    sources = read_sources(root, options.personal, texts, memo or Memo())
    findings = []
    for source in sources.files:
        if source.error and source.unreadable:
            findings.append(_unreadable(source.error, str(source.path), "Mend or remove the file."))
    try:
        guard = read_guard(sources.root)
    except OcrewError as error:
        guard = None
        findings.append(_unreadable(error, str(error.file), "Mend the file."))
    setups = [with_plugin(setup, guard) for setup in setups_for(sources, options.major)]
    project = Project(sources, setups, guard, options)
    for family in FAMILIES:
        try:
            findings.extend(family(project))
        except OcrewError as error:
            findings.append(_unreadable(error, str(error.file), "Mend the file."))

    def located(finding: Finding) -> Finding:
        return finding._replace(file=sources.whole_path(finding.file))

    standing, waived = apply_waivers(_without_repeats(findings), sources.files)
    standing = sorted(map(located, standing), key=lambda finding: (finding.file, finding.line, finding.id))
    return Report(project, standing, [Waived(located(finding), reason) for finding, reason in waived])


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """Both major versions often find the same fault; the more severe account of it stays."""
    unique: dict[Hashable, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity)):
        unique.setdefault((finding.file, finding.id, _fault_of(finding)), finding)
    return list(unique.values())


def _fault_of(finding: Finding) -> Hashable:
    if finding.id in ABOUT_AN_AGENT:
        return finding.message
    if finding.id in ABOUT_A_KEY:
        return finding.line, finding.message.partition(".")[0]
    if finding.id == "unattended-ask" and finding.severity == "error":
        return finding.line, finding.message
    return finding.line


def _unreadable(error: OcrewError, file: str, remedy: str) -> Finding:
    return found("unreadable", Place(file, error.line), f"Not checked: {error.cause}.", remedy)
