"""Where the files that git does not show came from, for the gates, which must test without the crew's."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ocrew_guard.core import generated, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.tracking import file_records, git_status, losses, memory, saves


def ignored_by_crew(project: Project) -> list[str]:
    """The ignored or installed files that the crew changed last, by an edit or a command that names them."""
    written = memory.load(project).written_builds
    paths = [path for path, digest in written.items() if changes.digest(project, path) == digest]
    installed = list(filter(generated.installed_under(project.root), paths))
    if installed:
        installed = git.git(project, "ls-files", "-z", "--others", "--", *installed).split("\0")
    for path, record in file_records.load(project).items():
        if record.kind == "data" and (record.last_role or not record.may_be_persons):
            paths.append(path)
    # `git check-ignore` would stop at the first path in a submodule.
    paths = [path for path in paths if not git_status.is_overlooked(project, path)]
    existing = git.nul_separated(path for path in paths if os.path.isfile(project.absolute(path)))
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    ignored = git.git(project, "check-ignore", "-z", "--stdin", stdin=existing, env=env, check=False)
    return sorted({*ignored.split("\0"), *installed} - {""})


def persons_versions(project: Project, paths: Sequence[str]) -> dict[str, bytes]:
    """For those of these files that were the person's, the last version of theirs that was saved."""
    records = file_records.load(project, paths)
    lost = {loss.path: loss.digest for loss in losses.load(project) if loss.certain}
    versions = {}
    for path in paths:
        record = records.get(path)
        if record and record.is_persons and (digest := record.persons_version or lost.get(path)):
            versions[path] = saves.read(project, digest)
    return versions
