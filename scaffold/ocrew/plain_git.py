"""Having git pass over the programs that a clone's own configuration names."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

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
    # A partial clone fetches what it lacks, with a command of its choice. This allows no way of fetching.
    os.environ.update(_as_variables(settings), GIT_ALLOW_PROTOCOL="")
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(earlier)


def _as_variables(settings: Mapping[str, str]) -> dict[str, str]:
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables[f"GIT_CONFIG_KEY_{number}"] = key
        variables[f"GIT_CONFIG_VALUE_{number}"] = value
    return variables
