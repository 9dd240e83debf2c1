"""A project's files name its router, so the person's key goes there only once they have agreed."""

from contextlib import suppress
from pathlib import Path

from ocrew_guard.core import trust
from ocrew_guard.core.project import Project
from ocrew_guard.models.router import KEY_VARIABLE, inference_key, is_loopback
from ocrew_sync.core.errors import OcrewError


def remember_router(root: Path, url: str) -> None:
    """For an address that the person has typed."""
    if not is_loopback(url):
        with suppress(OSError):  # With a read-only home folder, they have to name it each time.
            trust.add(Project(str(root), require_git=False), [trust.router_at(url)])


def require_trusted_router(root: Path, url: str) -> None:
    if is_loopback(url) or not inference_key():
        return
    if trust.unknown(Project(str(root), require_git=False), [trust.router_at(url)]):
        raise OcrewError(
            f"{KEY_VARIABLE} was not sent to {url}, because you have not used that router in this clone.\n"
            "If it is yours, run `ocrew doctor --trust`"
        )
