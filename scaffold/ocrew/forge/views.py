"""Issues, pull requests and checks as short text for a model, cut into pages."""

from collections.abc import Iterable, Iterator
from itertools import islice

from ocrew.forge import sections
from ocrew.forge.client import ForgeError, Json
from ocrew.forge.repository import Repository, label_names

PAGE_CHARACTERS = 16_000
PAGE_ROWS = 30


def pages(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > PAGE_CHARACTERS:
        limit = start + PAGE_CHARACTERS
        end = text.rfind("\n", start + PAGE_CHARACTERS // 2, limit) + 1 or limit
        yield text[start:end]
        start = end
    yield text[start:]


def paged(text: str, page: int) -> str:
    parts = list(pages(text))
    if page > len(parts):
        raise ForgeError(f"There is no page {page}; the last one is {len(parts)}.")
    if len(parts) == 1:
        return text
    more = f"; ask for page {page + 1} for more" if page < len(parts) else ""
    return f"{parts[page - 1]}\n[page {page} of {len(parts)}{more}]"


def listing(items: Iterable[Json], page: int) -> str:
    shown = list(islice(items, (page - 1) * PAGE_ROWS, page * PAGE_ROWS + 1))
    rows = [headline(item) for item in shown[:PAGE_ROWS]]
    if len(shown) > PAGE_ROWS:
        rows.append(f"[ask for page {page + 1} for more]")
    return "\n".join(rows) or "None."


def headline(item: Json, repository: str = "") -> str:
    labels = f" ({', '.join(label_names(item))})" if item.get("labels") else ""
    branch = f" from {item['head']['label']}" if "head" in item else ""
    state = "merged" if item.get("merged") else item["state"]
    return f"{repository}#{item['number']} {state}: {item['title']}{labels}{branch}"


def author(item: Json) -> str:
    return str((item.get("user") or {}).get("login", "a deleted user"))


def _comments(repo: Repository, number: int) -> Iterator[str]:
    for comment in repo.comments(number):
        yield f"\n--- comment by {author(comment)}, {comment['created_at']}"
        yield sections.visible(comment["body"])


def issue(repo: Repository, number: int) -> str:
    found = repo.issue(number)
    lines = [headline(found), f"By {author(found)}: {found['html_url']}"]
    for relation, words in (("dependencies", "Waits for"), ("blocks", "Blocks")):
        for other in repo.related(number, relation):
            lines.append(
                f"{words} {headline(other, '' if repo.owns(other) else other['repository']['full_name'])}"
            )
    return "\n".join([*lines, "", sections.visible(found["body"] or ""), *_comments(repo, number)])


def pull(repo: Repository, number: int) -> str:
    found = repo.pull(number)
    lines = [
        f"{headline(found)} into {found['base']['ref']}",
        f"By {author(found)}, at commit {found['head']['sha'][:10]}: {found['html_url']}",
        "",
        sections.visible(found["body"] or ""),
    ]
    reviews = f"{repo.path}/pulls/{number}/reviews"
    for review in repo.forge.each(reviews):
        if review["state"] in ("PENDING", "REQUEST_REVIEW"):
            continue
        age = " (of an earlier commit)" if review["stale"] else ""
        lines += [f"\n--- review by {author(review)}: {review['state']}{age}", review["body"]]
        for note in repo.forge.get(f"{reviews}/{review['id']}/comments") if review["comments_count"] else []:
            lines.append(f"{note['path']}:{note['position'] or note['original_position']}: {note['body']}")
    return "\n".join([*lines, *_comments(repo, number)])


def checks(repo: Repository, commit: str) -> str:
    latest: dict[str, Json] = {}
    for status in sorted(repo.forge.each(f"{repo.path}/commits/{commit}/statuses"), key=lambda s: s["id"]):
        latest[status["context"]] = status
    if not latest:
        return f"No check has reported on {commit[:10]}. That is not a pass."
    states = {status["status"] for status in latest.values()}
    verdict = next(
        (state for state in ("error", "failure", "pending", "warning") if state in states), "success"
    )
    rows = (
        f"{status['status']}: {context}. {status['description']} {status['target_url']}".rstrip()
        for context, status in sorted(latest.items())
    )
    return "\n".join([f"{commit[:10]}: {verdict}", *rows])
