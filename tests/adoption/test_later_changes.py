"""What an owner changes after the crew has come causes no conflict and costs no rule."""

import subprocess

import pytest

from tests.adoption.repos import adopted, lay_out, write_files
from tests.adoption.test_own_tools import path  # noqa: F401 (a fixture)
from tests.support.fleet import commit_all, replace, run, sync
from tests.support.projects import git
from tests.support.released import repo_adopted_by_0_1_0


def test_edited_ignore_lines_of_0_1_0_are_no_conflict_on_upgrade(tmp_path):
    repo = repo_adopted_by_0_1_0(tmp_path)
    replace(repo / ".gitignore", "dist/\n", "dist/*.tmp\n")
    commit_all(repo)
    status, report = sync(repo)
    assert (status, report["conflicts"]) == (0, [])
    assert git(repo, "check-ignore", "dist/a.tmp", "dist/a.js") == "dist/a.tmp"


@pytest.mark.slow
@pytest.mark.parametrize("project", [".", "web"])
def test_biome_set_up_later_or_above_formats_only_the_owners_part_of_opencode(tmp_path, path, project):  # noqa: F811
    repo = tmp_path / "repo"
    if project == ".":
        assert run("new", repo, "--defaults")[0] == 0
    else:
        adopted(lay_out(repo, {"web/index.js": ""}) / project)
    tool = f"{project}/.opencode/lib/ours.js"
    config = '{"javascript": {"formatter": {"quoteStyle": "single"}}}'
    write_files(repo, {"biome.json": config, tool: 'export const a = "x";\n'})
    commit_all(repo)
    subprocess.run(["biome", "check", "--write", "."], cwd=repo, env={"PATH": path}, check=True)
    assert git(repo / project, "diff", "--name-only", "--relative", ".opencode") == ".opencode/lib/ours.js"
    assert (repo / tool).read_text() == "export const a = 'x';\n"
    assert run("check", repo / project)[0] == 0
