import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.opencode import opencode, warm_opencodes  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The fixtures that start a real program: OpenCode, Gitea, act and OmniRoute.
SLOW_FIXTURES = {"warm_opencodes", "logged_in", "gitea", "actions", "running"}


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def own_home(tmp_path_factory):
    """Keep the person's git configuration, caches and keys out of every test."""
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = Owner\nemail = owner@example.test\n[init]\ndefaultBranch = main\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(
                ("GIT_", "XDG_", "OPENCODE_", "OMNIROUTE_", "OPENAI_", "FORGEJO_", "GH_", "GITHUB_")
            ):
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
        yield home


@pytest.fixture(autouse=True)
def end_gateways():
    """Where a test plays OpenCode's part, the sandbox's gateways would last as long as pytest."""
    yield
    for socket in Path("/tmp").glob(f"ocrew-{os.getuid()}/*/gateway-{os.getpid()}/socket"):
        socket.unlink(missing_ok=True)
