import shutil

import pytest

from tests.support.projects import make_original


@pytest.fixture(scope="session")
def plain_original(tmp_path_factory):
    return make_original(tmp_path_factory.mktemp("house") / "shop")


@pytest.fixture
def project(plain_original, tmp_path):
    return shutil.copytree(plain_original, tmp_path / "fleet/shop", symlinks=True)
