"""The manual's first feature shows what real OpenCode prints."""

import re

from benchmarks.cost import replay
from tests.manual.pages import blocks
from tests.support.projects import git, ocrew


def test_the_first_feature_goes_as_shown(warm_opencodes, tmp_path, monkeypatch):
    opencode, project = warm_opencodes(1), tmp_path / "spans"
    runs, start = [], opencode.run
    monkeypatch.setattr(opencode, "run", lambda *arguments: runs.append(start(*arguments)))
    replay(opencode, project, "feature", with_crew=True)
    outputs = [
        runs[0].stderr,
        git(project, "log", "-1"),
        git(project, "status", "--short"),
        ocrew("status", project).stdout,
    ]
    opencode.reset()
    for shown, real in zip(blocks("first-feature.md", "text"), outputs, strict=True):
        assert plain_lines(shown) <= plain_lines(real), real


def plain_lines(text):
    """Without colours, and without the numbers of tasks, since parallel ones start in any order."""
    return {line.strip() for line in re.sub(r"\x1b\[[\d;]*m|\+\d", "", text).split("\n") if line.strip()}
