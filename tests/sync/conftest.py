import shutil

import pytest

from tests.support.fleet import make_fork
from tests.support.projects import make_project


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("fresh") / "shop", stack="node")


@pytest.fixture
def project(fresh, tmp_path):
    return shutil.copytree(fresh, tmp_path / "my šhop", symlinks=True)


@pytest.fixture
def fork(tmp_path):
    return make_fork(tmp_path / "fork")
