"""pnpm writes the path of its store into node_modules, and refuses to work there with another store.

So commands find the crew's store at the path of the person's, and both can use the same node_modules.
"""

from __future__ import annotations

import os
import re

from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.tool_folders import locate
from ocrew_guard.sandbox import home
from ocrew_guard.sandbox.confinement import Confinement

RECORDED_STORE = re.compile(r'(?m)^\W*storeDir"?: "?(/.*store)/v\d+')


def with_store(project: Project, confinement: Confinement, crews_home: str) -> Confinement:
    if not os.path.exists(os.path.join(project.top, "pnpm-lock.yaml")):
        return confinement
    recorded = RECORDED_STORE.search(read_text(os.path.join(project.top, "node_modules", ".modules.yaml")))
    usual = os.path.join(os.environ.get("PNPM_HOME") or locate("~/.local/share/pnpm"), "store")
    persons = recorded[1] if recorded else usual
    crews = os.path.join(crews_home, ".local/share/pnpm/store")
    is_open = any(covers(folder, persons) for folder in confinement.writable + confinement.disposable)
    if is_open or not os.path.isdir(persons) or not home.is_inside(crews_home, crews):
        return confinement
    os.makedirs(crews, exist_ok=True)
    variables = {"npm_config_store_dir": persons, "pnpm_config_store_dir": persons}
    return confinement._replace(
        redirected={**confinement.redirected, persons: crews},
        variables={**confinement.variables, **variables},
    )
