"""Each test that uses `host` runs twice: on Gitea, in place of Forgejo, and on the GitHub stand-in."""

import shutil
from functools import cache

import pytest

from ocrew.forge.backends import github_api
from tests.forge.clones import Clone
from tests.support.gitea import running_gitea, running_proxy
from tests.support.github.driver import running_github
from tests.support.projects import make_original


def pytest_collection_modifyitems(items):
    for item in items:
        if {"host", "gitea", "github", "enterprise"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(scope="session")
def github(tmp_path_factory):
    with running_github(tmp_path_factory.mktemp("github")) as server:
        yield server


@pytest.fixture(scope="session")
def enterprise(tmp_path_factory):
    with running_github(tmp_path_factory.mktemp("enterprise"), is_enterprise=True) as server:
        yield server


@pytest.fixture(params=["gitea", "github"])
def host(request, monkeypatch):
    server = request.getfixturevalue(request.param)
    monkeypatch.setenv(server.token_variable, server.token)
    monkeypatch.setattr(github_api, "SECONDS_BETWEEN_WRITES", 0)
    yield server
    if server.kind == "github":
        breaches, server.hub.breaches = server.hub.breaches, []
        assert not breaches, breaches[0]


@pytest.fixture(scope="session")
def relay():
    with running_proxy("") as server:
        yield server


@pytest.fixture
def proxy(relay, host):
    """The address by which ocrew knows the host."""
    relay.target = host.url
    relay.requests.clear()
    yield relay
    relay.fault = lambda *_: None


@pytest.fixture(scope="session")
def blueprints(relay, own_home, tmp_path_factory):
    @cache
    def blueprint(kind):
        folder = tmp_path_factory.mktemp("blueprint") / "shop"
        return make_original(
            folder, project_name="shop", forge=kind, forge_url=relay.url, test_command="true"
        )

    return blueprint


@pytest.fixture
def project(blueprints, host, proxy, tmp_path):
    """A project that has never met its forge."""
    return shutil.copytree(blueprints(host.kind), tmp_path / "shop", symlinks=True)


@pytest.fixture
def clone(project, host, proxy):
    return Clone.pushed(project, host, proxy)
