"""The skills and commands that a person made, as entries of `house_files`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.house.file import read_files
from ocrew_sync.promotion.edit import Addition, Edit
from ocrew_sync.promotion.project import Project

FOLDERS = (".opencode/skills", ".opencode/skill", ".opencode/commands", ".opencode/command")
# A skill is a folder, and a command is a file.
UNIT = re.compile(r"\.opencode/(?:(?P<skill>skills?/[^/]+)|commands?/.+\.md)")
LITTER = re.compile(r"/(__pycache__|node_modules|\.git|\.DS_Store)(/|$)")


def own_files(project: Project) -> Iterator[Edit]:
    files: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path in project.own_files(*FOLDERS):
        unit = UNIT.match(path)
        if unit and not LITTER.search(path):
            files[unit[0], "new skill" if unit["skill"] else "new command"].append(path)
    for (place, summary), paths in files.items():
        yield _as_entries(project, Edit((), place, 1, summary), paths)


def _as_entries(project: Project, edit: Edit, paths: list[str]) -> Edit:
    additions: list[Addition] = []
    for path in paths:
        try:
            [entry] = read_files(project.root / path, path, project.root)
        except OcrewError as error:
            return edit.blocked(f"{path}: {error.cause}")
        additions.append(Addition("house_files", entry))
    if refusal := project.refusal(additions):
        return edit.blocked(refusal)
    return edit._replace(additions=tuple(additions))
