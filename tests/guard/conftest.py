import os
import shutil

import pytest

from tests.guard.driver import ORDINARY_FILES, configure, put
from tests.support import tools
from tests.support.projects import git, make_project


def path_with_bubblewrap(path):
    if shutil.which("bwrap", path=path):
        return path
    return f"{path}{os.pathsep}{tools.conda('bubblewrap', 'bubblewrap')}"


@pytest.fixture(autouse=True)
def with_bubblewrap(monkeypatch):
    monkeypatch.setenv("PATH", path_with_bubblewrap(os.environ["PATH"]))


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    project = make_project(
        tmp_path_factory.mktemp("crew") / "app", stack=["python", "node"], test_command="true"
    )
    put(project, ORDINARY_FILES)
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Start the app")
    return project


@pytest.fixture
def project(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "app", symlinks=True)


@pytest.fixture
def routed(project, opencode):
    """A project whose crew reaches the scripted model."""
    if not shutil.which("bwrap", path=opencode.env["PATH"]):
        opencode.env["PATH"] = path_with_bubblewrap(opencode.env["PATH"])
        opencode.kill()
    configure(project, router_url=opencode.model.url)
    return project
