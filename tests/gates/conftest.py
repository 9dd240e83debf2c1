import pytest

from tests.guard.conftest import pristine, project  # noqa: F401
from tests.guard.driver import configure


@pytest.fixture(params=["required", "off"])
def mode(request, project):  # noqa: F811
    """With the sandbox, commands see the copy at the worktree's path. Without, as on macOS, at its own."""
    configure(project, sandbox={"mode": request.param})
    return request.param
