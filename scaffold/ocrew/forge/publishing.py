"""Turns the workflow's plans, escalations and resolutions into issues. Every step can be repeated."""

import re
from datetime import UTC, datetime

from ocrew.forge import sections
from ocrew.forge.client import ForgeDown, ForgeError, Json
from ocrew.forge.repository import ESCALATION_PREFIX, Repository, is_escalation
from ocrew.forge.views import author

CLOCK_SLACK = 24 * 3600
LONGEST_DECISION = 2000


class Publisher:
    """`issues` maps an event's id to its issue, and is filled as soon as that exists."""

    def __init__(self, repo: Repository, issues: dict[str, Json]):
        self.repo = repo
        self.issues = issues

    def publish(self, event: Json) -> None:
        ways = {"plan": self._plan, "escalation": self._escalation, "resolution": self._resolution}
        if event["topic"] not in ways:
            raise ForgeError("This project's guard is newer than ocrew. Update ocrew.")
        ways[event["topic"]](event)

    def _plan(self, event: Json) -> None:
        repo, key = self.repo, f"plan-{event['id']}"
        epic = self._named(event.get("epic"))
        text = f"Epic: #{epic['number']}\n\n{event['body']}" if epic else event["body"]
        if (issue := self._named(event.get("issue"))) and not sections.has(issue["body"] or "", key):
            self._record(event, issue)
            if sections.visible(event["body"]) not in (issue["body"] or ""):
                repo.comment_once(issue["number"], key, text)
        else:
            issue = self._issue_for(event, key, event["title"], text, "implementation")
        if epic and epic["number"] != issue["number"]:
            heading = f"## Plan: {event['title']}\n\nImplementation: #{issue['number']}"
            self._write(event, epic, f"design-{event['id']}", f"{heading}\n\n{event.get('design') or ''}")
            repo.add_labels(epic["number"], ["epic"])
            self._block(epic["number"], issue["number"])

    def _escalation(self, event: Json) -> None:
        blocked = self.issues.get(event.get("plan") or "")
        text = f"Blocks: #{blocked['number']}\n\n{event['body']}" if blocked else event["body"]
        title = f"{ESCALATION_PREFIX} {event['title']}"
        issue = self._issue_for(event, f"escalation-{event['id']}", title, text, "escalation")
        if blocked:
            self._block(blocked["number"], issue["number"])

    def _resolution(self, event: Json) -> None:
        if event["body"]:  # A decision that was taken from the forge has none.
            self._comment_and_close(event)
        self.issues.get(event["id"], {})["resolved"] = True

    def _comment_and_close(self, event: Json) -> None:
        number = event.get("issue") or self.issues.get(event["id"], {}).get("number")
        if (issue := self._named(number)) is None:
            # The escalation's issue is gone, but the decision still has to be on record.
            title = f"{ESCALATION_PREFIX} {event['title']}"
            issue = self._issue_for(event, f"escalation-{event['id']}", title, "", "escalation")
        self.repo.comment_once(issue["number"], f"resolution-{event['id']}", event["body"])
        # A number that a model passed on may be wrong, and must not close an ordinary issue.
        if issue["state"] == "open" and (is_escalation(issue) or not event.get("issue")):
            self.repo.edit_issue(issue["number"], state="closed")

    def note_closings(self) -> None:
        """Note which of this clone's open escalations were closed elsewhere. That resolves none of them."""
        for known in self.issues.values():
            if known["topic"] == "escalation" and not known.get("resolved"):
                issue = self._named(known["number"])
                if issue and issue["state"] == "closed":
                    known["closed"] = self._last_word(known["number"])
                else:
                    known.pop("closed", None)

    def _last_word(self, number: int) -> Json:
        """The last resolution that a clone has posted, or else the last comment."""
        comments = self.repo.comments(number)
        posted = [comment for comment in comments if sections.has_kind(comment["body"], "resolution")]
        if not comments:
            return {"by": "", "decision": ""}
        last = (posted or comments)[-1]
        text = re.sub(
            r"(?m)^## (.+?)\s*$", r"\1:", sections.visible(last["body"]).removeprefix("## Decision")
        )
        return {"by": author(last), "decision": " ".join(text.split())[:LONGEST_DECISION]}

    def _named(self, number: int | None) -> Json | None:
        issue = self.repo.forge.find(f"{self.repo.path}/issues/{int(number)}") if number else None
        return None if issue is None or issue.get("pull_request") else dict(issue)

    def _issue_for(self, event: Json, key: str, title: str, text: str, label: str) -> Json:
        issue = self._named(self.issues.get(event["id"], {}).get("number")) or self._search(event, key, label)
        if issue is None:
            issue = self.repo.create_issue(title, sections.marked(key, text), [label])
        self._record(event, issue)
        if text:
            self._write(event, issue, key, text)
        return issue

    def _write(self, event: Json, issue: Json, key: str, text: str) -> None:
        """A plan that was only loaded from its file may be older than what the forge has."""
        if not (event.get("unrevised") and sections.has(issue["body"] or "", key)):
            self.repo.write_section(issue, key, text)

    def _search(self, event: Json, key: str, label: str) -> Json | None:
        """Finds an issue that another clone made for the same plan, or whose creation we never heard of."""
        since = datetime.fromtimestamp(event["at"] - CLOCK_SLACK, UTC).isoformat(timespec="seconds")
        # The forge drops the labels of someone who may not set them, so recent issues count too.
        candidates = [
            *self.repo.issues(state="all", since=since),
            *self.repo.issues(state="all", labels=label),
        ]
        found = [issue for issue in candidates if sections.has(issue["body"], key)]
        return min(found, key=lambda issue: issue["number"], default=None)

    def _record(self, event: Json, issue: Json) -> None:
        links = {name: event[name] for name in ("epic", "plan") if event.get(name)}
        self.issues[event["id"]] = {
            "number": issue["number"],
            "url": issue["html_url"],
            "topic": event["topic"],
            **links,
        }

    def _block(self, number: int, blocker: int) -> None:
        """The text already links the two, so a refused dependency must not hold up the rest."""
        try:
            if self.repo.has_dependencies():
                self.repo.set_dependency(number, blocker)
        except ForgeDown:
            raise
        except ForgeError as error:
            if error.status >= 500:
                raise
