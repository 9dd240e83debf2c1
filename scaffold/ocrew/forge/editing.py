"""Changes to issues that are safe to repeat, and that keep what people wrote."""

from typing import NamedTuple

from ocrew.forge import sections
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.records import Issue, PullRequest

ROOM_FOR_MARKERS = 1000
KEPT_ENDING = 2000
CUT = "\n\n[The forge takes no more here, so the middle of this text is in the comments.]\n\n"


class Fitted(NamedTuple):
    """A text within the forge's limit, and the parts that had to be cut out of its middle."""

    text: str
    middle: list[str]


def _fitted(repo: Repository, text: str) -> Fitted:
    text = sections.as_sent(text)  # A key must be masked before a cut can go through it.
    room = repo.longest_text - ROOM_FOR_MARKERS
    if len(text) <= room:
        return Fitted(text, [])
    start = room - KEPT_ENDING - len(CUT)
    middle = text[start:-KEPT_ENDING]
    parts = [middle[at : at + room] for at in range(0, len(middle), room)]
    return Fitted(text[:start] + CUT + text[-KEPT_ENDING:], parts)


def as_section(repo: Repository, key: str, text: str) -> str:
    """For a new description. Once it is on the forge, `comment_middle` completes it."""
    return sections.marked(key, _fitted(repo, text).text)


def comment_middle(repo: Repository, number: int, key: str, text: str) -> None:
    parts = _fitted(repo, text).middle
    for count, part in enumerate(parts, 1):
        heading = f"The middle of the text, part {count} of {len(parts)}:"
        _comment_unless_said(repo, number, f"part{count}-{key}", f"{heading}\n\n{part}")


def comment_once(repo: Repository, number: int, key: str, text: str) -> None:
    """Comment, unless the latest comment with this key already says the same."""
    _comment_unless_said(repo, number, key, _fitted(repo, text).text)
    comment_middle(repo, number, key, text)


def _comment_unless_said(repo: Repository, number: int, key: str, text: str) -> None:
    earlier = [comment.body for comment in repo.comments(number) if sections.has(comment.body, key)]
    if not earlier or not sections.has(earlier[-1], key, text):
        repo.comment(number, sections.marked(key, text))


def write_section(repo: Repository, issue: Issue | PullRequest, key: str, text: str) -> bool:
    """Put the text into the description, and return whether it was new.

    It goes into a comment instead if a person has edited the earlier text, or if it does not fit.
    """
    body = sections.rewritten(issue.body, key, _fitted(repo, text).text)
    if body is None or len(body) > repo.longest_text:
        comment_once(repo, issue.number, key, f"This replaces the description's version.\n\n{text}")
        return True
    if body != issue.body:
        repo.edit_issue(issue.number, body=body)
    comment_middle(repo, issue.number, key, text)
    return body != issue.body


def block(repo: Repository, number: int, blocker: int) -> None:
    """Forgejo answers a duplicate or a cycle with an unexplained 500, so both are checked for first."""
    if blocker in blocker_numbers(repo, number):
        return
    if _waits_for(repo, blocker, number):
        raise ForgeError(f"#{blocker} already waits for #{number}; that would be a cycle.")
    repo.add_blocker(number, blocker)


def unblock(repo: Repository, number: int, blocker: int) -> None:
    if blocker in blocker_numbers(repo, number):
        repo.remove_blocker(number, blocker)


def blocker_numbers(repo: Repository, number: int) -> set[int]:
    return {issue.number for issue in repo.blockers(number) if repo.owns(issue)}


def _waits_for(repo: Repository, start: int, goal: int) -> bool:
    reached, frontier = {start}, [start]
    while frontier and goal not in reached:
        further = blocker_numbers(repo, frontier.pop()) - reached
        reached |= further
        frontier += further
    return goal in reached
