"""The build folders that the private copy of a tree keeps between runs.

These tools decide by file times what to rebuild. The person's folder was built from other files, so the
copy never shares it.
"""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from collections.abc import Iterable
from typing import NamedTuple

from ocrew_guard.core.files import read_bytes

FOLDERS_BY_BUILD_FILE = {
    "Cargo.toml": ("target",),
    "pom.xml": ("target",),
    "build.sbt": ("target",),
    "build.gradle": ("build", ".gradle"),
    "build.gradle.kts": ("build", ".gradle"),
}
PATHSPECS = [f":(glob)**/{name}" for name in FOLDERS_BY_BUILD_FILE]
# Where Cargo keeps compiled dependencies, and its record of what they were built from.
CARGO_DEPENDENCIES = ("debug/deps", "debug/build", "debug/.fingerprint")


class BuildCache(NamedTuple):
    build_file: str  # its name alone
    folder: str  # from the top of the repository


def of(build_files: Iterable[str]) -> list[BuildCache]:
    caches = []
    for path in build_files:
        package, name = os.path.split(path)
        for folder in FOLDERS_BY_BUILD_FILE[name]:
            caches.append(BuildCache(name, os.path.join(package, folder)))
    return caches


def is_outdated(cache: BuildCache, removed: list[str]) -> bool:
    """Maven leaves a removed resource in its folder, where the tests would still find it."""
    package = os.path.dirname(cache.folder)
    sources = os.path.join(package, "src", "")
    return cache.build_file == "pom.xml" and any(path.startswith(sources) for path in removed)


def configured_like_the_persons(original: str, copy: str) -> list[str]:
    """CMake's folders in the copy. Once the person configures theirs differently, it is lent anew."""
    folders = []
    for path in glob.glob(f"{glob.escape(copy)}/*/CMakeCache.txt"):
        name = os.path.relpath(path, copy)
        persons = os.path.join(original, name)
        if os.path.isfile(path) and os.path.isfile(persons) and read_bytes(path) == read_bytes(persons):
            folders.append(os.path.dirname(name))
    return folders


def start_from_the_persons(cache: BuildCache, original: str, copy: str) -> None:
    """Give a new copy the dependencies that Cargo has compiled for the person.

    Every source file in a new copy is newer than these, so Cargo still compiles the project's own code.
    Maven, Gradle and sbt download their dependencies already compiled, and keep them elsewhere.
    """
    target = os.path.join(copy, cache.folder)
    if cache.build_file != "Cargo.toml" or os.path.lexists(target):
        return
    for part in CARGO_DEPENDENCIES:
        with contextlib.suppress(FileNotFoundError):
            shutil.copytree(os.path.join(original, cache.folder, part), f"{target}/{part}", symlinks=True)
