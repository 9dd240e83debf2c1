"""The crew's pull request. Its links and its evidence come from records, never from the model."""

from collections.abc import Iterator, Sequence

from ocrew.forge import editing
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.outbox import Link, Proposal
from ocrew.forge.records import Commit
from ocrew.forge.wording import one_line
from ocrew_guard.delivery import trailers
from ocrew_guard.ledger.events import Commit as Evidence

KEY = "pull"
COLUMNS = (trailers.AUTHORS, trailers.TESTS, trailers.REVIEW)
REMARKS = (trailers.REQUESTED_BY, trailers.AGREED_BY, trailers.OVERRIDE)


def submit(repo: Repository, wanted: Proposal, links: dict[str, Link], records: Sequence[Evidence]) -> str:
    """Open the pull request, or bring the open one up to date. Returns its address."""
    pushed = repo.find_branch(wanted.branch)
    pull = repo.open_pull_from(wanted.branch) if pushed else None
    base = pull.base if pull else wanted.base or repo.details.default_branch
    if wanted.branch == base:
        raise ForgeError(f"The work is on {base} itself. Make a branch with crew_git, and push that.")
    commits = repo.commits_between(base, wanted.branch) if pushed else []
    if pushed and not commits and pushed.commit == wanted.commit:
        raise ForgeError(f"{wanted.branch} has no commit that {base} lacks. Commit and push first.")
    if not any(commit.id == wanted.commit for commit in commits):
        raise ForgeError(
            f"Commit {wanted.commit[:10]} of {wanted.branch} is not on the forge. Push it first."
        )
    lines = [wanted.summary.strip(), "", *_related_issues(repo, wanted, links)]
    lines += ["\n## Gate evidence\n", *gate_evidence(commits, records), "\n## To try by hand\n"]
    lines += [f"- [ ] {' '.join(item.split())}" for item in wanted.by_hand] or ["The crew named nothing."]
    text = "\n".join(lines)
    if pull is None:
        return repo.create_pull(wanted.branch, base, wanted.title, editing.as_section(repo, KEY, text)).url
    editing.write_section(repo, pull, KEY, text)
    return pull.url


def _related_issues(repo: Repository, wanted: Proposal, links: dict[str, Link]) -> Iterator[str]:
    """The forge knows the relations that other clones made; `links`, those that are no dependency there."""
    number = wanted.issue
    if not number and wanted.plan in links:
        number = links[wanted.plan].number
    plans = {id: link for id, link in links.items() if link.topic == "plan" and link.number == number}
    blockers = {link.number for link in links.values() if link.plan in (*plans, wanted.plan)}
    if number:
        if repo.issue(number).is_escalation:
            raise ForgeError(f"#{number} is an escalation, which a pull request must not close.")
        yield f"- {'Part of' if wanted.partial else 'Closes'} #{number}"
        epics = {
            other.number for other in repo.blocked(number) if repo.owns(other) and other.has_label("epic")
        }
        epics |= {link.epic for link in plans.values() if link.epic}
        yield from (f"- Epic: #{epic}" for epic in sorted(epics - {number}))
        blockers |= {other.number for other in repo.blockers(number) if repo.owns(other)}
    for blocker in map(repo.find_issue, sorted(blockers)):
        if blocker and blocker.is_escalation:
            state = "still open" if blocker.state == "open" else "decided"
            yield f"- Escalation: #{blocker.number} ({state})"


def _cell(text: str) -> str:
    return one_line(text).replace("|", "\\|")


def gate_evidence(commits: Sequence[Commit], records: Sequence[Evidence]) -> Iterator[str]:
    """The trailers of each commit on the forge, with what this clone's ledger knows beyond them."""
    known = {record.commit: record for record in records}
    remarks: list[str] = []
    yield "| Commit | Authors | Tests | Review |\n|---|---|---|---|"
    for commit in commits:
        found = dict(trailers.parse(commit.message))
        subject = commit.message.strip().partition("\n")[0]
        cells = [f"{commit.id[:10]} {subject}", *(found.get(name, "no record") for name in COLUMNS)]
        yield f"| {' | '.join(map(_cell, cells))} |"
        remarks += _remarks(commit, known.get(commit.id))
    if remarks:
        yield from ["", *remarks]


def _remarks(commit: Commit, evidence: Evidence | None) -> Iterator[str]:
    start = f"- {commit.id[:10]}"
    for name, value in trailers.parse(commit.message):
        if name in REMARKS:
            yield f"{start} {name.removeprefix(trailers.PREFIX)}: {value}"
    if evidence is None:
        return
    if evidence.test_command and evidence.tests != "not-needed":
        yield f"{start} tests, run by the guard: `{one_line(evidence.test_command)}`"
    if evidence.review_summary:
        yield f"{start} review: {' '.join(evidence.review_summary.split())}"
    for finding in evidence.findings:
        yield f"  - {finding.severity}, `{finding.file}`: {one_line(finding.problem)}"
