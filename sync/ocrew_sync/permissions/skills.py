"""OpenCode 1 lets agents into the folder of each skill, where it would otherwise ask."""

import os
from pathlib import Path

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import OUTSIDE
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.permissions.layers import Setup, setting
from ocrew_sync.permissions.sources import global_folder

OF_OTHER_PROGRAMS = ("~/.claude/skills", "~/.agents/skills")


def allow_for_skill(setup: Setup, outside: str) -> Rule | None:
    """`outside` is a text that is checked as `external_directory`."""
    places = _skill_places(setup)
    for folder in Path(outside).parents:
        if any(map(folder.is_relative_to, places)) and os.path.isfile(folder / "SKILL.md"):
            return Rule(OUTSIDE, f"{folder}/*", "allow")
    return None


def _skill_places(setup: Setup) -> list[str]:
    places: list[str] = []
    named = value_at(setting("skills", setup.configs), ["paths"])
    if isinstance(named, list):
        places += map(str, named)
    if setup.sources.personal:
        places += OF_OTHER_PROGRAMS
        for folder in (global_folder(), "~/.opencode/"):
            places += [f"{folder}skill", f"{folder}skills"]
    return [os.path.normpath(setup.sources.root / os.path.expanduser(place)) for place in places]
