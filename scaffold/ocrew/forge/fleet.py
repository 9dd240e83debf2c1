"""Which repositories of a forge a run covers."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from ocrew.forge.client import Forge, ForgeError, Json
from ocrew_sync.core.errors import OcrewError


class Shard(NamedTuple):
    number: int = 1
    total: int = 1

    def holds(self, repository: Json) -> bool:
        """By the forge's id, so that neither a rename nor another repository moves it to another shard."""
        digest = hashlib.sha256(str(repository["id"]).encode()).digest()
        return int.from_bytes(digest[:8]) % self.total == self.number - 1


def repositories(forge: Forge, owners: Sequence[str], topic: str) -> list[Json]:
    """Those of the owners that have the topic. Without owners: every one with it that takes our pushes."""
    topic = topic.strip().lower()
    found = [repository for owner in owners for repository in _owned(forge, owner)]
    if topic:
        # In the order of their ids, repositories that are created meanwhile do not shift the pages.
        tagged = list(forge.each("/repos/search", q=topic, topic="true", sort="id", order="asc"))
        ids = {repository["id"] for repository in found}
        found = [
            entry for entry in tagged if (entry["id"] in ids if owners else entry["permissions"]["push"])
        ]
    if not found:
        wanted = [f"of {' or '.join(owners)}" if owners else "that takes its pushes"]
        wanted += [f"with the topic {topic!r}"] if topic else []
        raise OcrewError(f"On {forge.url}, FORGEJO_TOKEN sees no repository {' '.join(wanted)}.")
    return sorted(
        {entry["id"]: entry for entry in found}.values(), key=lambda entry: entry["full_name"].lower()
    )


def _owned(forge: Forge, owner: str) -> list[Json]:
    """A token's scopes may cover the list of an organisation, that of a user, or both."""
    name = quote(owner, safe="")
    try:
        return list(forge.each(f"/orgs/{name}/repos"))
    except ForgeError as error:
        if error.status not in (403, 404):
            raise
    return list(forge.each(f"/users/{name}/repos"))


def why_skipped(repository: Json) -> str:
    reasons = {
        "archived": repository["archived"],
        "empty": repository["empty"],
        "a mirror": repository["mirror"],
        "pull requests are turned off": not repository["has_pull_requests"],
    }
    return next((reason for reason, applies in reasons.items() if applies), "")
