"""Which repositories of a forge a run covers."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from ocrew.forge.interface import Forge
from ocrew.forge.records import Details
from ocrew_sync.core.errors import OcrewError


class Shard(NamedTuple):
    number: int = 1
    total: int = 1

    def holds(self, repository: Details) -> bool:
        """By the forge's id, so that neither a rename nor another repository moves it to another shard."""
        digest = hashlib.sha256(str(repository.id).encode()).digest()
        return int.from_bytes(digest[:8]) % self.total == self.number - 1


def repositories(forge: Forge, owners: Sequence[str], topic: str) -> list[Details]:
    """Sorted by name. Finding none is an error, since the cause is usually a typing slip or a weak token."""
    topic = topic.strip().lower()
    found = set(forge.repositories(owners, topic))
    if not found:
        wanted = "that it can push to"
        if owners:
            wanted = f"of {' or '.join(owners)}"
        if topic:
            wanted += f" with the topic {topic!r}"
        raise OcrewError(f"On {forge.url}, {forge.token.source} sees no repository {wanted}.")
    return sorted(found, key=lambda repository: repository.name.lower())


def why_skipped(repository: Details) -> str:
    if repository.archived:
        return "archived"
    if repository.is_mirror:
        return "a mirror"
    if not repository.takes_pulls:
        return "pull requests are turned off"
    return ""
