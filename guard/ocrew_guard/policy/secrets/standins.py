"""What a role's commands get in place of the person's secrets."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy.secrets import files, private_keys, refreshing
from ocrew_guard.policy.secrets.knowledge import known
from ocrew_guard.rules.wildcard import matches_path

CERTIFICATE_ENDINGS = (".crt", ".cert", ".cer", ".pub")


class StandIns(NamedTuple):
    """Paths count from the project's root."""

    blanked_files: dict[str, str]  # a file, and the whole path of its copy with blanks for the secrets
    hidden_files: list[str]  # secret by their name, in a format whose secrets cannot be told from the rest
    open_files: list[str]  # secret by their name, but tracked, harmless or needed by this role
    blanked_variables: dict[str, str]
    dropped_variables: list[str]


def for_role(project: Project, role: str, named: Sequence[str]) -> StandIns:
    """`named` are the files that are secret by their name."""
    needs = project.settings.needs_of(role)
    listed = refreshing.before_a_command(project, named)
    contents = {}
    for path in listed.private:
        # A program must be able to go on writing its log. The log's secrets are masked in the output.
        if not matches_path(path, needs.files) and not files.is_log(path):
            contents[path] = files.examine(project.absolute(path))
    with_keys = [content.text for content in contents.values() if "PRIVATE KEY" in content.text]
    if with_keys:
        for path in listed.harmless:
            if path.endswith(CERTIFICATE_ENDINGS) and not matches_path(path, needs.files):
                contents[path] = files.examine(project.absolute(path))
    blanked, hidden = {}, []
    for path, content in contents.items():
        if path in named and not content.is_understood:
            hidden.append(path)
            continue
        shown = private_keys.paired(content.blanked, with_keys)
        if shown != content.text:
            blanked[path] = _stored(project, shown, os.access(project.absolute(path), os.X_OK))
    environment = known(project).environment
    return StandIns(
        blanked,
        hidden,
        [path for path in named if path not in blanked and path not in hidden],
        {name: value for name, value in environment.blanked.items() if not matches_path(name, needs.env)},
        environment.dropped,
    )


def _stored(project: Project, text: str, is_executable: bool) -> str:
    mode = 0o755 if is_executable else 0o644
    name = f"{hashlib.sha256(os.fsencode(text)).hexdigest()[:24]}-{mode:o}"
    path = os.path.join(project.cache("blanked"), name)
    if not os.path.exists(path):
        write_atomically(path, text, mode)
    return path
