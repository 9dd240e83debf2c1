"""Plans and decisions as files under docs/, which are committed and so outlive this clone."""

from __future__ import annotations

import os
import re

from ocrew_guard import ledger
from ocrew_guard.core import files
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import slug
from ocrew_guard.policy import changes, paths
from ocrew_guard.workflow.notes import decode

LARGEST_FILE = 1_000_000


def checked_path(project: Project, path: str) -> str:
    """A file or folder that an agent named, relative to the project."""
    relative = project.relative(re.sub(r"(/\*+)+$", "", path.strip()) or ".")
    if relative.split("/")[0] == ".." or re.search(r"[*`\x00-\x1f]", relative):
        raise Refusal(f"{path!r} is not a file or folder of this project. Name it without wildcards.")
    return relative


def _location(project: Project, path: str) -> str:
    relative = checked_path(project, path)
    if paths.is_secret(project, relative) or paths.is_protected(project, relative):
        raise Refusal(f"{path} leads to {relative}, which is protected. Plans and decisions belong in docs/.")
    return project.absolute(relative)


def read(project: Project, path: str) -> str:
    """The text of a file, or "" if there is none."""
    content = files.read_bytes(_location(project, path), LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise Refusal(f"{path}: a plan may be up to {LARGEST_FILE:,} bytes. Split it.")
    return decode(content).replace("\r\n", "\n")


def unused_name(project: Project, folder: str, title: str) -> str:
    name, copy = f"{folder}/{slug(title)}.md", 1
    while os.path.lexists(project.absolute(name)):
        copy += 1
        name = f"{folder}/{slug(title)}-{copy}.md"
    return name


def write(tx: ledger.Transaction, role: str, path: str, text: str) -> None:
    location = _location(tx.project, path)
    if b"\r\n" in files.read_bytes(location):
        text = text.replace("\n", "\r\n")
    files.write_atomically(location, text)
    changes.record(tx, role, [tx.project.relative(location)])
