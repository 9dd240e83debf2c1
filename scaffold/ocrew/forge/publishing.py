"""Turns the workflow's plans, escalations and resolutions into issues. Every step can be repeated."""

import re
from datetime import UTC, datetime

from ocrew.forge import editing, sections
from ocrew.forge.errors import ForgeDown, ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.outbox import Closing, Link
from ocrew.forge.records import ESCALATION_PREFIX, Issue
from ocrew_guard.ledger.workflow_events import Published

CLOCK_SLACK = 24 * 3600
LONGEST_DECISION = 2000


class Publisher:
    """`links` maps an item's id to its issue, and is filled as soon as that exists."""

    def __init__(self, repo: Repository, links: dict[str, Link]):
        self.repo = repo
        self.links = links

    def publish(self, item: Published) -> None:
        ways = {"plan": self._plan, "escalation": self._escalation, "resolution": self._resolution}
        if item.topic not in ways:
            raise ForgeError("This project's guard is newer than ocrew. Update ocrew.")
        ways[item.topic](item)

    def _plan(self, item: Published) -> None:
        key = f"plan-{item.id}"
        epic = self._numbered(item.epic)
        text = f"Epic: #{epic.number}\n\n{item.body}" if epic else item.body
        issue = self._numbered(item.issue)
        if issue and not sections.has(issue.body, key):
            self._link(item, issue)
            if sections.visible(item.body) not in issue.body:
                editing.comment_once(self.repo, issue.number, key, text)
        else:
            issue = self._issue_for(item, key, item.title, text, "implementation")
        if epic and epic.number != issue.number:
            design = f"## Plan: {item.title}\n\nImplementation: #{issue.number}\n\n{item.design or ''}"
            self._write(item, epic, f"design-{item.id}", design)
            if not epic.has_label("epic"):
                self.repo.add_labels(epic.number, ["epic"])
            self._block(epic.number, issue.number)

    def _escalation(self, item: Published) -> None:
        blocked = self.links.get(item.plan or "")
        text = f"Blocks: #{blocked.number}\n\n{item.body}" if blocked else item.body
        issue = self._escalation_issue(item, text)
        if blocked:
            self._block(blocked.number, issue.number)

    def _escalation_issue(self, item: Published, text: str) -> Issue:
        return self._issue_for(
            item, f"escalation-{item.id}", f"{ESCALATION_PREFIX} {item.title}", text, "escalation"
        )

    def _resolution(self, item: Published) -> None:
        if item.body:  # A decision that was taken from the forge has none.
            self._comment_and_close(item)
        if link := self.links.get(item.id):
            link.resolved = True

    def _comment_and_close(self, item: Published) -> None:
        issue = self._numbered(item.issue) if item.issue else self._linked(item)
        if issue is None:
            # The escalation's issue is gone, but the decision still has to be on record.
            issue = self._escalation_issue(item, "")
        editing.comment_once(self.repo, issue.number, f"resolution-{item.id}", item.body)
        # A number that a model passed on may be wrong, and must not close an ordinary issue.
        if issue.state == "open" and (issue.is_escalation or not item.issue):
            self.repo.edit_issue(issue.number, state="closed")

    def note_closings(self) -> None:
        """Note which of this clone's open escalations were closed elsewhere. That resolves none of them."""
        for link in self.links.values():
            if link.topic == "escalation" and not link.resolved:
                issue = self._numbered(link.number)
                link.closed = self._last_word(link.number) if issue and issue.state == "closed" else None

    def _last_word(self, number: int) -> Closing:
        """The last resolution that a clone has posted, or else the last comment."""
        comments = self.repo.comments(number)
        if not comments:
            return Closing(by="", decision="")
        posted = [comment for comment in comments if sections.has_kind(comment.body, "resolution")]
        last = (posted or comments)[-1]
        text = sections.visible(last.body).removeprefix("## Decision")
        text = re.sub(r"(?m)^## (.+?)\s*$", r"\1:", text)
        return Closing(last.author, " ".join(text.split())[:LONGEST_DECISION])

    def _numbered(self, number: int | None) -> Issue | None:
        issue = self.repo.find_issue(number) if number else None
        return None if issue is None or issue.is_pull else issue

    def _linked(self, item: Published) -> Issue | None:
        link = self.links.get(item.id)
        return self._numbered(link.number) if link else None

    def _issue_for(self, item: Published, key: str, title: str, text: str, label: str) -> Issue:
        issue = self._linked(item) or self._search(item, key, label)
        if issue is None:
            issue = self.repo.create_issue(title, editing.as_section(self.repo, key, text), [label])
        self._link(item, issue)
        if text:
            self._write(item, issue, key, text)
        return issue

    def _write(self, item: Published, issue: Issue, key: str, text: str) -> None:
        """A plan that was only loaded from its file may be older than what the forge has."""
        if not (item.unrevised and sections.has(issue.body, key)):
            editing.write_section(self.repo, issue, key, text)

    def _search(self, item: Published, key: str, label: str) -> Issue | None:
        """Finds an issue that another clone made for the same plan, or whose creation we never heard of."""
        since = datetime.fromtimestamp(item.at - CLOCK_SLACK, UTC)
        # The forge drops the labels of someone who may not set them, so recent issues count too.
        candidates = [*self.repo.issues("all", since=since), *self.repo.issues("all", label=label)]
        found = [issue for issue in candidates if sections.has(issue.body, key)]
        return min(found, key=lambda issue: issue.number, default=None)

    def _link(self, item: Published, issue: Issue) -> None:
        self.links[item.id] = Link(issue.number, issue.url, item.topic, item.epic, item.plan)

    def _block(self, number: int, blocker: int) -> None:
        """The text already links the two, so a refused dependency must not hold up the rest."""
        try:
            if self.repo.has_dependencies():
                editing.block(self.repo, number, blocker)
        except ForgeDown:
            raise
        except ForgeError as error:
            if error.status >= 500:
                raise
