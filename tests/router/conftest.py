import pytest

from tests.router.teammate import Teammate
from tests.support.model import Model
from tests.support.projects import make_original
from tests.support.tools import free_port


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """A project to be copied. Its router is a closed port, so that no test can reach the person's own."""
    folder = tmp_path_factory.mktemp("pristine") / "project"
    return make_original(folder, router_url=f"http://127.0.0.1:{free_port()}")


@pytest.fixture(params=[1, 2], ids=["opencode1", "opencode2"])
def teammate(request, tmp_path):
    with Model(request.param) as model, Teammate(request.param, tmp_path / "home", model) as opencode:
        yield opencode
