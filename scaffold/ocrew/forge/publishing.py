"""Turns the workflow's plans, escalations and resolutions into issues. Every step can be repeated."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache

from ocrew.forge import editing, sections
from ocrew.forge.errors import ForgeDown, ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.outbox import Closing, Link
from ocrew.forge.records import ESCALATION_PREFIX, Issue
from ocrew_guard.ledger.workflow_events import Published

LONGEST_DECISION = 2000


class Publisher:
    """For one round of deliveries. `links` maps an item's id to its issue, as soon as that exists."""

    def __init__(self, repo: Repository, links: dict[str, Link]):
        self.repo = repo
        self.links = links
        # The issues to search for an item's marker are listed once for the whole round.
        self._candidates = cache(self._list_candidates)

    def publish(self, item: Published) -> None:
        if item.topic == "plan":
            self._plan(item)
        elif item.topic == "escalation":
            self._escalation(item)
        elif item.topic == "resolution":
            self._resolution(item)
        else:
            raise ForgeError("This project's guard is newer than ocrew. Update ocrew.")

    def _plan(self, item: Published) -> None:
        key = f"plan-{item.id}"
        epic = self._numbered(item.epic)
        text = item.body
        if epic:
            text = f"Epic: #{epic.number}\n\n{text}"
        issue = self._numbered(item.issue)
        if issue and not sections.has(issue.body, key):
            # A person wrote this issue, so its description stays, and the plan is added as a comment.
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
        if blocked is None:
            self._escalation_issue(item, item.body)
            return
        issue = self._escalation_issue(item, f"Blocks: #{blocked.number}\n\n{item.body}")
        self._block(blocked.number, issue.number)

    def _escalation_issue(self, item: Published, text: str) -> Issue:
        title = f"{ESCALATION_PREFIX} {item.title}"
        return self._issue_for(item, f"escalation-{item.id}", title, text, "escalation")

    def _resolution(self, item: Published) -> None:
        if item.body:  # It is empty if the decision was read from the forge, which then has it already.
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
            if link.topic != "escalation" or link.resolved:
                continue
            issue = self._numbered(link.number)
            if issue and issue.state == "closed":
                link.closed = self._decision_on(link.number)
            else:
                link.closed = None

    def _decision_on(self, number: int) -> Closing:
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
        if not number:
            return None
        issue = self.repo.find_issue(number)
        if issue is None or issue.is_pull:
            return None
        return issue

    def _linked(self, item: Published) -> Issue | None:
        if item.id not in self.links:
            return None
        return self._numbered(self.links[item.id].number)

    def _issue_for(self, item: Published, key: str, title: str, text: str, label: str) -> Issue:
        issue = self._linked(item) or self._search(item, key, label)
        if issue is None:
            issue = self.repo.create_issue(title, editing.as_section(self.repo, key, text), [label])
            item = item._replace(unrevised=False)  # The new issue gets all of the text.
        self._link(item, issue)
        if text:
            self._write(item, issue, key, text)
        return issue

    def _write(self, item: Published, issue: Issue, key: str, text: str) -> None:
        """A plan that was only loaded from its file may be older than what the forge has."""
        if not (item.unrevised and sections.has(issue.body, key)):
            editing.write_section(self.repo, issue, key, text)

    def _search(self, item: Published, key: str, label: str) -> Issue | None:
        """Finds an issue that another clone made for the item, or that we made but lost the reply for."""
        day = datetime.fromtimestamp(item.at, UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        numbers = [issue.number for issue in self._candidates(label, day) if sections.has(issue.body, key)]
        # It is read again, because a person may have edited it since it was listed.
        return self._numbered(min(numbers, default=None))

    def _list_candidates(self, label: str, day: datetime) -> list[Issue]:
        """The forge drops the labels of someone who may not set them, so all recent issues count too."""
        # The extra day allows for a clock that is ahead of the forge's.
        recent = self.repo.issues("all", since=day - timedelta(days=1))
        return [*recent, *self.repo.issues("all", label=label)]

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
