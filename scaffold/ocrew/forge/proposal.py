"""The crew's pull request. Its links and its evidence come from records, never from the model."""

from collections.abc import Iterator, Sequence

from ocrew.forge import editing
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.outbox import Link, Proposal
from ocrew.forge.records import Branch, Commit
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery import trailers
from ocrew_guard.ledger.events import Commit as Evidence

KEY = "pull"
COLUMNS = (trailers.AUTHORS, trailers.TESTS, trailers.REVIEW)
REMARKS = (trailers.REQUESTED_BY, trailers.AGREED_BY, trailers.OVERRIDE)


def submit(repo: Repository, wanted: Proposal, links: dict[str, Link], records: Sequence[Evidence]) -> str:
    """Open the pull request, or bring the open one up to date. Returns its address."""
    pushed = repo.find_branch(wanted.branch)
    pull = None
    if pushed:
        pull = repo.open_pull_from(wanted.branch)
    base = pull.base if pull else (wanted.base or repo.details.default_branch)
    commits = _pushed_commits(repo, wanted, base, pushed)
    lines = [wanted.summary.strip(), "", *_related_issues(repo, wanted, links)]
    lines += ["\n## Gate evidence\n", *gate_evidence(commits, records), "\n## To try by hand\n"]
    for item in wanted.by_hand:
        lines.append(f"- [ ] {' '.join(item.split())}")
    if not wanted.by_hand:
        lines.append("The crew named nothing.")
    text = "\n".join(lines)
    if pull is None:
        pull = repo.create_pull(wanted.branch, base, wanted.title, editing.as_section(repo, KEY, text))
    editing.write_section(repo, pull, KEY, text)
    return pull.url


def _pushed_commits(repo: Repository, wanted: Proposal, base: str, pushed: Branch | None) -> list[Commit]:
    """The commits that the pull request would have. Raises unless the wanted commit is one of them."""
    if wanted.branch == base:
        raise ForgeError(f"The work is on {base} itself. Make a branch with crew_git, and push that.")
    if pushed:
        commits = repo.commits_between(base, wanted.branch)
        if any(commit.id == wanted.commit for commit in commits):
            return commits
        if not commits and pushed.commit == wanted.commit:
            raise ForgeError(f"{wanted.branch} has no commit that {base} lacks. Commit and push first.")
    raise ForgeError(f"Commit {wanted.commit[:10]} of {wanted.branch} is not on the forge. Push it first.")


def _related_issues(repo: Repository, wanted: Proposal, links: dict[str, Link]) -> Iterator[str]:
    """A line for the plan's issue, and one for each of its epics and escalations.

    They are looked up on the forge, which knows what other clones did, and in this clone's `links`,
    which also work where the forge has issue dependencies turned off.
    """
    number = wanted.issue
    if not number and wanted.plan in links:
        number = links[wanted.plan].number
    plan_ids = {wanted.plan}
    epics = set()
    for plan_id, link in links.items():
        if link.topic == "plan" and link.number == number:
            plan_ids.add(plan_id)
            if link.epic:
                epics.add(link.epic)
    blockers = {link.number for link in links.values() if link.plan in plan_ids}

    if number:
        if repo.issue(number).is_escalation:
            raise ForgeError(f"#{number} is an escalation, which a pull request must not close.")
        relation = "Part of" if wanted.partial else "Closes"
        yield f"- {relation} #{number}"
        for waiting in repo.blocked(number):
            if repo.owns(waiting) and waiting.has_label("epic"):
                epics.add(waiting.number)
        blockers |= editing.blocker_numbers(repo, number)
    for epic in sorted(epics - {number}):
        yield f"- Epic: #{epic}"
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
        cells = [f"{commit.id[:10]} {subject}"]
        cells += [found.get(name, "no record") for name in COLUMNS]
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
