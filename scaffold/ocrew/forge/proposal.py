"""The crew's pull request. Its links and its evidence come from records, never from the model."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew.forge import sections
from ocrew.forge.client import ForgeError, Json
from ocrew.forge.repository import Repository, is_escalation, label_names, one_line

KEY = "pull"
TRAILER = re.compile(r"^Crew-([A-Za-z-]+): *(.*?)\s*$", re.MULTILINE)
SHOWN_TRAILERS = ("Requested-By", "Agreed-By", "Override")


class Proposal(NamedTuple):
    branch: str
    commit: str
    base: str
    title: str
    summary: str
    by_hand: list[str]
    issue: int = 0
    partial: bool = False
    plan: str = ""


def submit(repo: Repository, wanted: Proposal, issues: dict[str, Json], records: list[Json]) -> str:
    """Open the pull request, or bring the open one up to date. Returns its address."""
    pushed = repo.branch(wanted.branch)
    pull = repo.open_pull_from(wanted.branch) if pushed else None
    base = pull["base"]["ref"] if pull else wanted.base or repo.details["default_branch"]
    if wanted.branch == base:
        raise ForgeError(f"The work is on {base} itself. Make a branch with crew_git, and push that.")
    commits = repo.commits_between(base, wanted.branch) if pushed else []
    if pushed and not commits and pushed["commit"]["id"] == wanted.commit:
        raise ForgeError(f"{wanted.branch} has no commit that {base} lacks. Commit and push first.")
    if not any(commit["sha"] == wanted.commit for commit in commits):
        raise ForgeError(
            f"Commit {wanted.commit[:10]} of {wanted.branch} is not on the forge. Push it first."
        )
    text = "\n".join(
        [
            wanted.summary.strip(),
            "",
            *_links(repo, wanted, issues),
            "\n## Gate evidence\n",
            *gate_evidence(commits, records),
            "\n## To try by hand\n",
            *([f"- [ ] {' '.join(item.split())}" for item in wanted.by_hand] or ["The crew named nothing."]),
        ]
    )
    if pull:
        repo.write_section(pull, KEY, text)
    else:
        pull = repo.create_pull(wanted.branch, base, wanted.title, sections.marked(KEY, text))
    return str(pull["html_url"])


def _links(repo: Repository, wanted: Proposal, issues: dict[str, Json]) -> Iterator[str]:
    """The forge knows the links that other clones made; `issues`, those that are no dependency there."""
    number = wanted.issue or issues.get(wanted.plan, {}).get("number")
    plans = {key for key, plan in issues.items() if (plan["topic"], plan["number"]) == ("plan", number)}
    blockers = {entry["number"] for entry in issues.values() if entry.get("plan") in {*plans, wanted.plan}}
    if number:
        if is_escalation(repo.issue(number)):
            raise ForgeError(f"#{number} is an escalation, which a pull request must not close.")
        yield f"- {'Part of' if wanted.partial else 'Closes'} #{number}"
        epics = {other["number"] for other in repo.related(number, "blocks") if _is_epic(repo, other)}
        epics |= {issues[plan]["epic"] for plan in plans if "epic" in issues[plan]}
        yield from (f"- Epic: #{epic}" for epic in sorted(epics - {number}))
        blockers |= {other["number"] for other in repo.related(number, "dependencies") if repo.owns(other)}
    for blocker in sorted(blockers):
        if (other := repo.forge.find(f"{repo.path}/issues/{blocker}")) and is_escalation(other):
            yield f"- Escalation: #{blocker} ({'still open' if other['state'] == 'open' else 'decided'})"


def _is_epic(repo: Repository, issue: Json) -> bool:
    return repo.owns(issue) and "epic" in label_names(issue)


def _cell(text: str) -> str:
    return one_line(text).replace("|", "\\|")


def gate_evidence(commits: list[Json], records: list[Json]) -> Iterator[str]:
    """The trailers of each commit on the forge, with what this clone's ledger knows beyond them."""
    known = {record["commit"]: record for record in records}
    details: list[str] = []
    yield "| Commit | Authors | Tests | Review |\n|---|---|---|---|"
    for commit in reversed(commits):
        message, short = commit["commit"]["message"].strip(), commit["sha"][:10]
        found = TRAILER.findall(message.rpartition("\n\n")[2])
        trailers = dict(found)
        cells = [trailers.get(name, "no record") for name in ("Authors", "Tests", "Review")]
        yield f"| {short} {' | '.join(map(_cell, [message.partition(chr(10))[0], *cells]))} |"
        details += [f"- {short} {name}: {value}" for name, value in found if name in SHOWN_TRAILERS]
        record = known.get(commit["sha"], {})
        if record.get("test_command") and record["tests"] != "not-needed":
            details.append(f"- {short} tests, run by the guard: `{one_line(record['test_command'])}`")
        if record.get("review_summary"):
            details.append(f"- {short} review: {' '.join(record['review_summary'].split())}")
        for finding in record.get("findings") or []:
            details.append(f"  - {finding['severity']}, `{finding['file']}`: {one_line(finding['problem'])}")
    yield from ["", *details] if details else []
