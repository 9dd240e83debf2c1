import pytest

from tests.support.projects import make_original
from tests.support.tools import free_port


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """A project to be copied. Its router is a closed port, so that no test can reach the person's own."""
    folder = tmp_path_factory.mktemp("pristine") / "project"
    return make_original(folder, router_url=f"http://127.0.0.1:{free_port()}")
