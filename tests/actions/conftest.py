import shutil

import pytest

from tests.support.projects import make_project


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("actions") / "project")
    shutil.rmtree(project / ".git/hooks")  # CI judges what was committed anywhere, with hooks or without
    return project


@pytest.fixture
def project(rendered, tmp_path):
    return shutil.copytree(rendered, tmp_path / "project")
