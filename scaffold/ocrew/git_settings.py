"""Give git settings through its environment, where they reach every git below it and no process list."""

import os
from collections.abc import Iterable


def git_settings_as_variables(settings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The settings are numbered after any that the environment has already."""
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {}
    for key, value in settings:
        variables[f"GIT_CONFIG_KEY_{count}"] = key
        variables[f"GIT_CONFIG_VALUE_{count}"] = value
        count += 1
    return variables | {"GIT_CONFIG_COUNT": str(count)}
