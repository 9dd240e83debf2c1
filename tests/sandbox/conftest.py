import shutil
import tempfile
from pathlib import Path

import pytest

from ocrew_guard.sandbox import folders
from tests.guard.conftest import pristine  # noqa: F401
from tests.guard.driver import Agent, need_sandbox
from tests.support import tools
from tests.support.projects import copy_project


@pytest.fixture
def disk():
    """A folder outside the temporary ones, which the sandbox treats differently."""
    tools.CACHE.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="disk-", dir=tools.CACHE)).resolve()
    yield folder
    folders.remove(str(folder))


@pytest.fixture
def home(disk, own_home, monkeypatch):
    (disk / "home").mkdir()
    shutil.copy(own_home / ".gitconfig", disk / "home")
    monkeypatch.setenv("HOME", str(disk / "home"))
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return disk / "home"


@pytest.fixture
def project(pristine, home):  # noqa: F811
    return copy_project(pristine, home / "code/app")


@pytest.fixture
def backend(project):
    need_sandbox()
    return Agent(project, "backend")
