"""Changes to issues that are safe to repeat, and that keep what people wrote."""

from ocrew.forge import sections
from ocrew.forge.errors import ForgeError
from ocrew.forge.interface import Repository
from ocrew.forge.records import Issue, PullRequest

ROOM_FOR_MARKERS = 1000
KEPT_ENDING = 2000
CUT = "\n\n[The middle of this text is left out, because the forge takes no more.]\n\n"


def shortened(repo: Repository, text: str) -> str:
    """The text, without its middle if it is longer than the forge allows."""
    room = repo.longest_text - ROOM_FOR_MARKERS
    if len(text) <= room:
        return text
    return text[: room - KEPT_ENDING - len(CUT)] + CUT + text[-KEPT_ENDING:]


def as_section(repo: Repository, key: str, text: str) -> str:
    return sections.marked(key, shortened(repo, text))


def comment_once(repo: Repository, number: int, key: str, text: str) -> None:
    """Comment, unless the latest comment with this key already says the same."""
    text = shortened(repo, text)
    earlier = [comment.body for comment in repo.comments(number) if sections.has(comment.body, key)]
    if not earlier or not sections.has(earlier[-1], key, text):
        repo.comment(number, sections.marked(key, text))


def write_section(repo: Repository, issue: Issue | PullRequest, key: str, text: str) -> bool:
    """Put the text into the description, and return whether it was new.

    It goes into a comment instead if a person has edited the earlier text, or if it does not fit.
    """
    body = sections.rewritten(issue.body, key, shortened(repo, text))
    if body is None or len(body) > repo.longest_text:
        comment_once(repo, issue.number, key, f"This replaces the description's version.\n\n{text}")
    elif body != issue.body:
        repo.edit_issue(issue.number, body=body)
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
