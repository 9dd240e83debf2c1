"""Where a template comes from: this package, a folder, or a git repository."""

import os
import re
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ocrew_sync import __version__
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import GitError, ask_git, commit_id, git

BUILTIN = "builtin"
SHORTCUTS = {"gh:": "https://github.com/", "gl:": "https://gitlab.com/", "git+": ""}
# A URL, or the short form HOST:PATH.
REMOTE = re.compile(r"[a-z][a-z0-9+]*://|[^/]+:")
# A password in any URL, or a lone name or token in a web address.
LOGIN = re.compile(r"(?<=://)[^/@]*:[^/@]*@|(?<=https://)[^/@]*@|(?<=http://)[^/@]*@")


class Source(NamedTuple):
    """`location` and `commit` are what the answers file records. `commit` is as `git describe` gives it."""

    folder: Path
    location: str
    commit: str | None
    # The full id of the commit, if `folder` is a clone that this run made.
    cloned_commit: str | None = None


@cache
def lacks_commit(source: Source, recorded: str, recorded_location: str) -> bool:
    """Whether the template may lack rules that a project got from that commit, at that location."""
    is_same_place = source.location == recorded_location
    if source.commit is None or source.commit == recorded:
        return False
    if BUILTIN in (source.location, recorded_location):
        return is_same_place and _version(source.commit) < _version(recorded)
    is_ancestor = ("merge-base", "--is-ancestor", "--end-of-options", recorded, "HEAD")
    if ask_git(source.folder, *is_ancestor) is not None:
        return False
    if commit_id(source.folder, recorded):
        return True
    # A shallow clone has no old commits, and another template never had this one. Only the tags can tell.
    available, needed = _version(source.commit), _version(recorded)
    if is_same_place:
        return not needed or available <= needed
    return bool(available) and available <= needed


def _version(described: str) -> list[int]:
    """The numbers of the tag in what `git describe` says. Empty for a bare commit id."""
    tag = re.match(r"\D*(\d{1,9}(?:\.\d{1,9})+)", described)
    return [int(number) for number in tag[1].split(".")] if tag else []


def builtin_source() -> Source:
    package = Path(__file__).parents[1]
    checkout = package.parents[1]
    # In an editable install the packaged copy goes stale, so the checkout's own template comes first.
    in_checkout = package.parent.name == "sync" and (checkout / "copier.yml").exists()
    folder = checkout if in_checkout else package / "builtin"
    return Source(folder, BUILTIN, f"v{__version__}")


def absolute_location(location: str, relative_to: Path) -> str:
    if location == BUILTIN or REMOTE.match(location):
        return location
    return os.path.abspath(relative_to / os.path.expanduser(location))


class Sources:
    """Opens templates, and keeps their clones until it is closed."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        self.clones: Path | None = None

    def make_clones_folder(self) -> Path:
        """Call this before workers are forked, so that `close` deletes their clones too."""
        if self.clones is None:
            from tempfile import TemporaryDirectory  # slow to import, and most runs clone nothing

            self.clones = Path(self.cleanup.enter_context(TemporaryDirectory(prefix="ocrew-templates-")))
        return self.clones

    def close(self) -> None:
        self.cleanup.close()

    def open(self, location: str, ref: str | None) -> Source:
        """Without a ref: a folder as it is now, or a repository's newest version tag, else its HEAD."""
        if location == BUILTIN:
            if ref not in (None, f"v{__version__}"):
                raise OcrewError(f"the built-in template has no ref {ref}; name a repository with --template")
            return builtin_source()
        folder = Path(location)
        is_local = not REMOTE.match(location)
        if is_local and not folder.exists():
            raise OcrewError(
                "no template here; name one with --template, or use --template builtin", location
            )
        if is_local and ref is None and _is_working_folder(folder):
            commit = _describe(folder) if (folder / ".git").exists() else None
            return Source(folder, location, commit)
        folder = self.clone(location, ref)
        return Source(folder, LOGIN.sub("", location), _describe(folder), commit_id(folder, "HEAD"))

    def clone(self, location: str, ref: str | None) -> Path:
        folder = self.make_clones_folder() / os.urandom(8).hex()
        folder.mkdir()
        try:
            git(folder, "clone", "--quiet", "--no-checkout", "--", _url_of(location), ".")
        except GitError as error:
            raise OcrewError(LOGIN.sub("", error.cause), LOGIN.sub("", location)) from None
        ref = ref or _newest_tag(git(folder, "tag").split()) or "HEAD"
        commit = commit_id(folder, ref) or commit_id(folder, f"origin/{ref}")
        if commit is None:
            raise OcrewError(f"the repository has no branch, tag or commit {ref}", LOGIN.sub("", location))
        git(folder, "checkout", "--quiet", "--detach", commit, settings=["core.autocrlf=false"])
        return folder


def _is_working_folder(path: Path) -> bool:
    """A bare repository or a bundle has to be cloned."""
    return path.is_dir() and not (path / "objects").is_dir()


def _url_of(location: str) -> str:
    for shortcut, address in SHORTCUTS.items():
        if location.startswith(shortcut):
            return address + location.removeprefix(shortcut)
    return location


def _describe(folder: Path) -> str | None:
    return ask_git(folder, "describe", "--tags", "--always")


def _newest_tag(tags: list[str]) -> str | None:
    from packaging.version import VERSION_PATTERN, Version  # slow to import, and only a clone needs it

    releases = []
    for tag in tags:
        if re.fullmatch(VERSION_PATTERN, tag, re.VERBOSE | re.IGNORECASE) and not Version(tag).is_prerelease:
            releases.append(tag)
    return max(releases, key=Version, default=None)
