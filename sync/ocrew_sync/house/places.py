"""Where a project's house file is: a path from the project, or a git URL as URL[#REF][:FILE]."""

import os
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git, commit_id
from ocrew_sync.core.once import once_each
from ocrew_sync.house.file import House, read_house
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.rendering.source import REMOTE, Sources, absolute_location

USUAL_NAME = "house.yml"


def as_seen_from(root: Path, place: str) -> str:
    """A relative path is typed from the current folder, and remembered from the project's."""
    if not place or REMOTE.match(place) or place.startswith(("/", "~")):
        return place
    return os.path.relpath(os.path.realpath(place), os.path.realpath(root))


class Houses:
    """Opens each house once, for any number of projects."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.read_once = once_each(self.read)
        self.repositories: dict[str, Path] = {}

    def open(self, place: str, root: Path) -> House:
        return self.read_once(absolute_location(place, root))

    def lacks(self, commit: str, place: str, root: Path) -> bool:
        """Whether an opened house is in a repository of its own that has not reached this commit."""
        repository = self.repositories.get(absolute_location(place, root))
        if repository is None or root.is_relative_to(repository):
            return False
        return ask_git(repository, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD") is None

    def read(self, location: str) -> House:
        path = self.fetch(location) if REMOTE.match(location) else Path(location)
        if path.is_dir():
            path /= USUAL_NAME
        if not path.is_file():
            cause = 'no house file here; name another with --house, or none with --house ""'
            raise OcrewError(cause, location)
        house = read_house(path, by_caller=False, shown=location)
        if not house.answers:
            # An editor that fails to save can leave the file empty, and that must not withdraw every rule.
            cause = "the house file is empty; to withdraw all of it, write house_rules: []"
            raise OcrewError(cause, location)
        repository = repository_top(path.parent)
        if repository is None:
            return house
        self.repositories[location] = repository
        return house._replace(commit=commit_id(repository, "HEAD"))

    def fetch(self, location: str) -> Path:
        url, _, fragment = location.partition("#")
        ref, _, name = fragment.partition(":")
        clone = self.sources.clone(url, ref or "HEAD").resolve()
        path = (clone / (name or USUAL_NAME)).resolve()
        if not path.is_relative_to(clone):
            raise OcrewError("the house file lies outside its repository", location)
        return path
