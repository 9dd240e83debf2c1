"""Keep git from running the programs that a clone's own configuration names, such as hooks and filters."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ocrew.git_settings import git_settings_as_variables
from ocrew_guard.core import trust
from ocrew_guard.core.project import Project


@contextmanager
def without_foreign_programs(project: Project) -> Iterator[None]:
    """Holds for every git that this process starts. A filter that the person has worked with still runs."""
    settings = {"core.hooksPath": os.devnull}
    settings["core.fsmonitor"] = "false"  # a submodule may have its own
    for code in trust.unknown(project, trust.git_programs(project)):
        settings[code.name] = trust.harmless_value(code.name) or ""
    earlier = dict(os.environ)
    # A partial clone would fetch missing objects with a command from its config, so no protocol is allowed.
    os.environ.update(git_settings_as_variables(settings.items()), GIT_ALLOW_PROTOCOL="")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(earlier)
