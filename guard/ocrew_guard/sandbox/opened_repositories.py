"""Whoever opens another repository to the crew means its code, and not the secret files in it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from ocrew_guard.core import generated
from ocrew_guard.core.files import change_time
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import Secrets
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import covers, named_secret


class Listing(NamedTuple):
    stamp: int
    rules: Secrets
    subfolders: list[str]
    secret_files: list[str]


# By repository and folder. Only a folder that has changed is read again.
_listings: dict[tuple[str, str], Listing] = {}


def secret_files(project: Project, opened_paths: Iterable[str]) -> list[str]:
    found = []
    for repository in opened_paths:
        if covers(project.top, repository) or not os.path.exists(os.path.join(repository, ".git")):
            continue
        pending = [repository]
        while pending:
            listing = _listing(project, repository, pending.pop())
            found += listing.secret_files
            pending += [folder for folder in listing.subfolders if folder != project.top]
    return found


def _listing(project: Project, repository: str, folder: str) -> Listing:
    listing = Listing(change_time(folder), project.settings.secrets, [], [])
    known = _listings.get((repository, folder))
    if known and known.stamp == listing.stamp and known.rules == listing.rules:
        return known
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if generated.is_installed(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                listing.subfolders.append(entry.path)
            elif entry.is_file() and named_secret(project, os.path.relpath(entry.path, repository)):
                listing.secret_files.append(entry.path)
    if scan.settled(listing.stamp):
        _listings[repository, folder] = listing
    return listing
