"""The package as people install it: from a wheel and from a git URL, outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.fleet import commit_all, snapshot
from tests.support.projects import CHECKOUT, git, make_project


def call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_an_installed_ocrew_makes_the_same_project(tmp_path, source):
    repo = tmp_path / "repo"
    for path in git(CHECKOUT, "ls-files", "-z", "-co", "--exclude-standard").split("\0")[:-1]:
        (repo / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / path, repo / path)
    git(repo, "init", "-q")
    commit_all(repo)
    package = f"git+{repo.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", repo)
        [package] = tmp_path.glob("dist/*.whl")
    installed = tmp_path / "installed"
    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        installed,
        package,
    )
    shutil.rmtree(repo)

    # With -S, no editable install of the checkout can stand in for a file that the package lacks.
    libraries = [str(installed), str(Path(yaml.__file__).parents[1])]
    program = f"import sys; sys.path[:0] = {libraries}; from ocrew.cli import main; sys.exit(main())"
    for arguments in (["new", "p"], ["sync", "p", "--check"], ["check", "p"]):
        call(sys.executable, "-I", "-S", "-c", program, *arguments, cwd=tmp_path)
    assert snapshot(tmp_path / "p") == snapshot(make_project(tmp_path / "reference/p"))
