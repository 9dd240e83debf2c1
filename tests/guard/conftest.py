import pytest

from tests.guard.driver import ORDINARY_FILES, configure, put
from tests.support.projects import copy_project, git, make_original


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    project = make_original(
        tmp_path_factory.mktemp("crew") / "app", stack=["python", "node"], test_command="true"
    )
    put(project, ORDINARY_FILES)
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Start the app")
    return project


@pytest.fixture
def project(pristine, tmp_path):
    return copy_project(pristine, tmp_path / "app")


@pytest.fixture
def routed(project, opencode):
    """A project whose crew reaches the scripted model."""
    configure(project, router_url=opencode.model.url)
    return project
