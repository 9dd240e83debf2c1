import shutil

import pytest

from tests.forge.clones import Clone
from tests.support.gitea import running_gitea, running_proxy
from tests.support.projects import make_original


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(scope="session")
def relay(gitea):
    with running_proxy(gitea.url) as server:
        yield server


@pytest.fixture
def proxy(relay):
    relay.requests.clear()
    yield relay
    relay.fault = lambda *_: None


@pytest.fixture(scope="session")
def blueprint(relay, own_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blueprint") / "shop"
    return make_original(folder, project_name="shop", forge_url=relay.url, test_command="true")


@pytest.fixture
def project(blueprint, gitea, proxy, tmp_path, monkeypatch):
    """A project that has never met its forge, which is Gitea behind the proxy."""
    monkeypatch.setenv("FORGEJO_TOKEN", gitea.token)
    return shutil.copytree(blueprint, tmp_path / "shop", symlinks=True)


@pytest.fixture
def clone(project, gitea, proxy):
    return Clone.pushed(project, gitea, proxy)
