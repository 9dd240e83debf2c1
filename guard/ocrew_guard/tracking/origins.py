"""Where the files that git does not show came from, for the gates, which must test without the crew's."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ocrew_guard.core import generated, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import covers
from ocrew_guard.tracking import file_records, git_status, losses, memory, saves
from ocrew_guard.tracking.calls import OpenCall


def written_in_builds(project: Project, call: OpenCall) -> dict[str, str]:
    """The digests of the files that a call named and wrote in installed or built folders."""
    installed_part = generated.installed_under(project.root)
    written = []
    for path in (*call.intent.written, *call.intent.removed):
        # For a command only the folders' names count, since a name such as out.log is just its log.
        names = path if call.is_edit else os.path.dirname(path)
        is_in_a_build = installed_part(path) or any(map(generated.has_build_name, names.split("/")))
        full = project.absolute(path)
        if not (is_in_a_build and covers(".", path) and os.path.isfile(full)):
            continue
        if path in call.intent.written or call.began_before(os.stat(full).st_ctime):
            written.append(path)
    return changes.digests(project, written)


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
